"""Searches for values that an old schema accepts and that a new CEL rule rejects."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

from hookrace.core.kube import Object
from hookrace.install.probes.boundary_values import (
    MAX_ENUM_VALUES,
    MAX_SIZE,
    UNUSUAL_STRINGS,
    boundary_objects,
    distinct_items,
    minimal_value,
)
from hookrace.install.probes.expressions import ABSENT, holds, string_literals
from hookrace.install.probes.schema_examples import with_defaults

_VALUES_PER_RULE = 4
# For a rule that cannot be evaluated locally, more candidates are sent to the API server.
_VALUES_PER_UNKNOWN_RULE = 12
_MAX_TRANSITION_VALUES = 25
_MAX_COMBINATIONS = 600
_MAX_ITEM_VARIATIONS = 12
_MAX_UNREFERENCED_FIELDS = 4
_MAX_DEPTH = 3


def rules_of(schema: Object) -> list[str]:
    return [validation["rule"] for validation in schema.get("x-kubernetes-validations", [])]


def values_that_may_break(rule: str, old: Object) -> Iterator[tuple[Any, tuple[Any, ...]]]:
    """Yield (value, updates) pairs that the `old` schema accepts and the CEL rule may reject.

    For a transition rule (a rule that uses oldSelf), `updates` holds the value to update to. Otherwise it is empty.
    """
    # CEL rules run after defaulting, so values that are equal after defaulting are duplicates.
    distinct = {repr(with_defaults(old, value)): value for value in _variations(old, rule)}
    valid = [value for value in distinct.values() if _passes_own_rules(old, value)]
    by_result: dict[bool | None, list[tuple[Any, tuple[Any, ...]]]] = {True: [], False: [], None: []}
    if "oldSelf" in rule:
        for before, after in itertools.permutations(valid[:_MAX_TRANSITION_VALUES], 2):
            by_result[_evaluate(rule, old, oldSelf=before, self=after)].append((before, (after,)))
    else:
        for value in valid:
            by_result[_evaluate(rule, old, self=value)].append((value, ()))
    for result, wanted in ((False, _VALUES_PER_RULE), (None, _VALUES_PER_UNKNOWN_RULE)):
        stride = max(1, len(by_result[result]) // wanted)
        yield from by_result[result][::stride]


def _passes_own_rules(schema: Object, value: Any) -> bool:
    return all(_evaluate(rule, schema, self=value) is not False for rule in rules_of(schema))


def _evaluate(rule: str, schema: Object, **variables: Any) -> bool | None:
    return holds(rule, {name: with_defaults(schema, value) for name, value in variables.items()})


def _variations(schema: Object, rule: str, depth: int = 0) -> list[Any]:
    """Return values that vary the fields that the rule reads, using the literals that appear in the rule."""
    baseline = minimal_value(schema)
    numbers = [int(digits) + offset for digits in re.findall(r"\b\d{1,9}\b", rule) for offset in (0, 1, -1)]
    sizes = [size for size in dict.fromkeys([0, 2, *numbers]) if 0 <= size <= MAX_SIZE]
    if "enum" in schema:
        return list(schema["enum"][:MAX_ENUM_VALUES])
    if isinstance(baseline, bool):
        return [False, True]
    if isinstance(baseline, int | float):
        return list(dict.fromkeys([baseline, baseline + 1, 0, *numbers]))
    if isinstance(baseline, str):
        of_each_size = ["a" * size for size in sizes]
        return list(dict.fromkeys([baseline, f"{baseline}2", *string_literals(rule), *UNUSUAL_STRINGS, *of_each_size]))
    if depth > _MAX_DEPTH:
        return [baseline]
    if isinstance(baseline, list):
        items = _variations(schema.get("items", {}), rule, depth + 1)[:_MAX_ITEM_VARIATIONS]
        with_a_duplicate = distinct_items(schema, 1) * 2
        return [*([item] for item in items), *(distinct_items(schema, size) for size in sizes), with_a_duplicate]
    return _object_variations(schema, baseline, rule, depth)


def _object_variations(schema: Object, baseline: Object, rule: str, depth: int) -> list[Object]:
    properties = schema.get("properties", {})
    read_by_the_rule = [name for name in properties if re.search(rf"\.\??{re.escape(name)}\b", rule)]
    if not read_by_the_rule:
        variations = list(boundary_objects(schema, schema))
        if "oldSelf" in rule:  # The rule may be `self == oldSelf`, which a change to any field violates.
            for name in list(properties)[:_MAX_UNREFERENCED_FIELDS]:
                values = _variations(properties[name], rule, depth + 1)[:_VALUES_PER_RULE]
                variations += [baseline | {name: value} for value in values]
        return variations

    values_per_field = max(2, int(_MAX_COMBINATIONS ** (1 / len(read_by_the_rule))))
    choices = []
    for name in read_by_the_rule:
        omitted = [] if name in schema.get("required", []) else [ABSENT]
        choices.append([*omitted, *_variations(properties[name], rule, depth + 1)][:values_per_field])
    variations = []
    for combination in itertools.islice(itertools.product(*choices), _MAX_COMBINATIONS):
        obj = baseline | dict(zip(read_by_the_rule, combination, strict=True))
        variations.append({name: value for name, value in obj.items() if value is not ABSENT})
    return variations
