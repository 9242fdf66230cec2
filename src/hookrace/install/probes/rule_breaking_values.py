"""Searches for values that an old schema accepts and that a new CEL rule rejects."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

from hookrace.core.kube import Object
from hookrace.install.probes.boundary_values import (
    LARGEST_SIZE,
    MOST_ENUM_VALUES,
    ODD_STRINGS,
    boundary_objects,
    distinct_items,
    minimal_value,
)
from hookrace.install.probes.expressions import ABSENT, holds, string_literals
from hookrace.install.probes.schema_examples import with_defaults

_VALUES_PER_RULE = 4
_VALUES_PER_UNKNOWN_RULE = 12  # The rule cannot be evaluated here, so the API server must judge more candidates.
_MOST_TRANSITION_VALUES = 25
_MOST_COMBINATIONS = 600
_MOST_ITEM_VARIATIONS = 12
_MOST_UNREAD_FIELDS = 4
_DEEPEST = 3


def rules_of(schema: Object) -> list[str]:
    return [validation["rule"] for validation in schema.get("x-kubernetes-validations", [])]


def values_that_may_break(rule: str, old: Object) -> Iterator[tuple[Any, tuple[Any, ...]]]:
    """Yield each value to store, with the value to update it to if the rule is a transition rule."""
    # A rule sees a value with its defaults, so two values that differ only in those count as one.
    distinct = {repr(with_defaults(old, value)): value for value in _variations(old, rule)}
    valid = [value for value in distinct.values() if _passes_own_rules(old, value)]
    by_result: dict[bool | None, list[tuple[Any, tuple[Any, ...]]]] = {True: [], False: [], None: []}
    if "oldSelf" in rule:
        for before, after in itertools.permutations(valid[:_MOST_TRANSITION_VALUES], 2):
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
    """Return values that differ in what the rule reads, and that use the literals which the rule names."""
    usual = minimal_value(schema)
    numbers = [int(digits) + offset for digits in re.findall(r"\b\d{1,9}\b", rule) for offset in (0, 1, -1)]
    sizes = [size for size in dict.fromkeys([0, 2, *numbers]) if 0 <= size <= LARGEST_SIZE]
    if "enum" in schema:
        return list(schema["enum"][:MOST_ENUM_VALUES])
    if isinstance(usual, bool):
        return [False, True]
    if isinstance(usual, int | float):
        return list(dict.fromkeys([usual, usual + 1, 0, *numbers]))
    if isinstance(usual, str):
        of_each_size = ["a" * size for size in sizes]
        return list(dict.fromkeys([usual, f"{usual}2", *string_literals(rule), *ODD_STRINGS, *of_each_size]))
    if depth > _DEEPEST:
        return [usual]
    if isinstance(usual, list):
        items = _variations(schema.get("items", {}), rule, depth + 1)[:_MOST_ITEM_VARIATIONS]
        with_a_duplicate = distinct_items(schema, 1) * 2
        return [*([item] for item in items), *(distinct_items(schema, size) for size in sizes), with_a_duplicate]
    return _object_variations(schema, usual, rule, depth)


def _object_variations(schema: Object, usual: Object, rule: str, depth: int) -> list[Object]:
    properties = schema.get("properties", {})
    read_by_the_rule = [name for name in properties if re.search(rf"\.\??{re.escape(name)}\b", rule)]
    if not read_by_the_rule:
        variations = list(boundary_objects(schema, schema))
        if "oldSelf" in rule:  # It may be `self == oldSelf`, which a change to any field breaks.
            for name in list(properties)[:_MOST_UNREAD_FIELDS]:
                values = _variations(properties[name], rule, depth + 1)[:_VALUES_PER_RULE]
                variations += [usual | {name: value} for value in values]
        return variations

    values_per_field = max(2, int(_MOST_COMBINATIONS ** (1 / len(read_by_the_rule))))
    choices = []
    for name in read_by_the_rule:
        omitted = [] if name in schema.get("required", []) else [ABSENT]
        choices.append([*omitted, *_variations(properties[name], rule, depth + 1)][:values_per_field])
    variations = []
    for combination in itertools.islice(itertools.product(*choices), _MOST_COMBINATIONS):
        obj = usual | dict(zip(read_by_the_rule, combination, strict=True))
        variations.append({name: value for name, value in obj.items() if value is not ABSENT})
    return variations
