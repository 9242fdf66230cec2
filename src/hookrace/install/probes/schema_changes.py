"""Compares two versions of a CRD's schema, and finds values that the old schema accepts but the new may reject."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from hookrace.core.kube import Object
from hookrace.install.probes.boundary_values import boundary_values, minimal_value
from hookrace.install.probes.expressions import PropertyPath
from hookrace.install.probes.rule_breaking_values import rules_of, values_that_may_break
from hookrace.install.probes.schema_examples import defaults_of, example

# A malformed schema raises these errors. They are ignored, because the API server rejects such a CRD anyway.
MALFORMED_SCHEMA_ERRORS = (TypeError, AttributeError, ValueError, OverflowError, KeyError, IndexError)
_ARRAY_ITEM, _MAP_ENTRY = "[*]", "{*}"  # The path segments for an array item and for a map entry.
_DOCUMENTATION_KEYWORDS = ("description", "title", "example", "externalDocs")


class TrialValue(NamedTuple):
    """A value to store at a path of a custom object."""

    path: PropertyPath
    value: Any
    updates: Sequence[Any] = ()  # For a CEL rule that uses oldSelf: the value to update the field to.


class SchemaChange(NamedTuple):
    """A field where the new schema may accept less than the old."""

    path: PropertyPath
    aspect: str  # "removal", "new rule" or "pattern". It is empty for any other constraint.
    trials: Sequence[TrialValue]  # The values that test the change. Empty if none could be generated.


def schema_changes(old: Object, new: Object | None, path: PropertyPath = ()) -> Iterator[SchemaChange]:
    """Yield the changes at this path and below. `new` is None if the field has been removed."""
    if old == new:
        return
    if new is None:
        yield SchemaChange(path, "removal", _unless_malformed(lambda: [TrialValue(path, example(old))]))
        return
    for rule in rules_of(new):
        if rule not in rules_of(old):
            yield SchemaChange(path, "new rule", _unless_malformed(partial(_trials_for_rule, rule, old, path)))
    if _own_constraints(old) != _own_constraints(new):
        trials = _unless_malformed(lambda: [TrialValue(path, value) for value in boundary_values(old, new)])
        if new.get("pattern") not in (None, old.get("pattern")):
            yield SchemaChange(
                path, "pattern", [trial for trial in trials if _matches_only_old_pattern(old, new, trial.value)]
            )
        yield SchemaChange(path, "", trials)

    keeps_unknown_fields = new.get("x-kubernetes-preserve-unknown-fields") or new.get("additionalProperties")
    for name, old_property in old.get("properties", {}).items():
        new_property = new.get("properties", {}).get(name)
        if new_property is not None or not keeps_unknown_fields:
            yield from schema_changes(old_property, new_property, (*path, name))
    for keyword, step in (("items", _ARRAY_ITEM), ("additionalProperties", _MAP_ENTRY)):
        if isinstance(old.get(keyword), dict) and isinstance(new.get(keyword), dict):
            yield from schema_changes(old[keyword], new[keyword], (*path, step))


def minimal_value_with(schema: Object, path: PropertyPath, value: Any) -> Any:
    """Return a minimal value for the schema, with `value` placed at `path`."""
    if not path:
        return value
    step, rest, minimal = path[0], path[1:], minimal_value(schema)
    if step == _ARRAY_ITEM:
        return [minimal_value_with(schema["items"], rest, value), *minimal[1:]]
    if step == _MAP_ENTRY:
        return minimal | {"probe0": minimal_value_with(schema["additionalProperties"], rest, value)}
    return minimal | {step: minimal_value_with(schema["properties"][step], rest, value)}


def _trials_for_rule(rule: str, old: Object, path: PropertyPath) -> list[TrialValue]:
    return [TrialValue(path, value, updates) for value, updates in values_that_may_break(rule, old)]


def _unless_malformed(make_trials: Callable[[], Iterable[TrialValue]]) -> list[TrialValue]:
    try:
        return list(make_trials())
    except MALFORMED_SCHEMA_ERRORS:
        return []


def _matches_only_old_pattern(old: Object, new: Object, value: object) -> bool:
    """Return True if the value matches the old pattern and not the new."""
    try:
        return bool(re.search(old.get("pattern", ""), str(value)) and not re.search(new["pattern"], str(value)))
    except (re.error, TypeError):  # The pattern is in Go syntax, which Python may be unable to compile.
        return False


def _own_constraints(schema: Object) -> Object:
    """Return the schema's constraints on the value itself, without the schemas of its fields and items."""
    ignored = (*_DOCUMENTATION_KEYWORDS, "properties", "items")
    own = {keyword: value for keyword, value in schema.items() if keyword not in ignored}
    return own | {"additionalProperties": bool(own.get("additionalProperties")), "defaults": defaults_of(schema)}
