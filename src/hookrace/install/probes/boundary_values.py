"""Generates values just outside the limits of a new CRD schema, and exactly at the limits of the old schema.

The values are only candidates: the API server decides which of them are valid.
"""

import re
from collections.abc import Iterator
from typing import Any

from hookrace.core.kube import Object
from hookrace.install.probes.schema_examples import example

UNUSUAL_STRINGS = ("", "a", "Not Valid!", "A_b.c/1:2", "0")
MAX_SIZE = 4096  # The maximum length of a generated string, array or map.
MAX_ENUM_VALUES = 8


def boundary_values(old: Object, new: Object) -> Iterator[Any]:
    """Yield values that the `old` schema may accept and the `new` schema may reject."""
    yield minimal_value(old)
    if old.get("nullable") and not new.get("nullable"):
        yield None
    value_type = old.get("type")
    if "enum" in old:
        dropped = [value for value in old["enum"] if value not in new.get("enum", ())]
        yield from dropped[:MAX_ENUM_VALUES]
    elif value_type in ("integer", "number"):
        yield from _boundary_numbers(old, new)
    elif value_type == "string":
        yield from _boundary_strings(old, new)
    elif value_type == "array":
        for size in _boundary_sizes(old, new, "Items"):
            yield distinct_items(old, size)
        yield distinct_items(old, 1) * 2  # Duplicate items, in case the new schema makes the array a set.
    elif value_type == "boolean":
        yield True
    elif old.get("x-kubernetes-int-or-string"):
        yield "50%"
    else:
        yield from boundary_objects(old, new)


def minimal_value(schema: Object, optional_depth: int = 0) -> Any:
    """Return an example that is generated from the schema's constraints, and not taken from its default."""
    return example(schema | {"default": None}, optional_depth)


def distinct_items(schema: Object, size: int) -> list[Any]:
    """Return an array of that size whose items differ, as sets and maps require."""
    first = minimal_value(schema | {"minItems": 1, "maxItems": 1})[0]
    if allowed := schema.get("items", {}).get("enum"):
        return [allowed[index % len(allowed)] for index in range(size)]
    map_keys = schema.get("x-kubernetes-list-map-keys", [])
    return [_numbered(first, index, map_keys[:1]) for index in range(size)]


def boundary_objects(old: Object, new: Object) -> Iterator[Object]:
    minimal = minimal_value(old)
    yield minimal
    yield minimal_value(old, optional_depth=1)
    additional = old.get("additionalProperties")
    if additional or old.get("x-kubernetes-preserve-unknown-fields"):
        entry_schema = additional if isinstance(additional, dict) else {"type": "string"}
        for size in (1, *_boundary_sizes(old, new, "Properties")):
            yield minimal | {f"probe{index}": example(entry_schema) for index in range(size)}


def _numbered(value: Any, index: int, key_fields: list[str]) -> Any:
    """Return a variant of the value that differs for each index. An object differs in its key fields."""
    if isinstance(value, dict):
        return value | {field: _numbered(value[field], index, key_fields) for field in key_fields if field in value}
    if index == 0 or isinstance(value, bool | list):
        return value
    return value + (str(index) if isinstance(value, str) else index)


def _boundary_numbers(old: Object, new: Object) -> Iterator[float]:
    for keyword, direction in (("maximum", 1), ("minimum", -1)):
        if keyword in new:
            yield new[keyword] + direction * (old.get("multipleOf") or 1)
        for limit in (new.get(keyword), old.get(keyword)):
            if limit is not None:
                yield limit
    if old.get("type") == "number":
        yield minimal_value(old) + 0.5  # A fraction, in case the new type is integer.
    yield minimal_value(old) + 1
    yield 2**31  # Too large for int32, in case that is the new format.


def _boundary_strings(old: Object, new: Object) -> Iterator[str]:
    baseline = minimal_value(old)
    for size in _boundary_sizes(old, new, "Length"):
        yield baseline.ljust(size, baseline[-1:] or "a")[:size]
    yield from UNUSUAL_STRINGS
    # Try other strings that the old pattern may allow, including each word in a group such as (a|b).
    if old.get("pattern"):
        yield from (prefix + baseline for prefix in ("A", "0", "a-", "a.", "a_"))
        yield from re.findall(r"[(|]([\w.-]+)(?=[|)])", old["pattern"])[:MAX_ENUM_VALUES]


def _boundary_sizes(old: Object, new: Object, measure: str) -> list[int]:
    """`measure` is Length, Items or Properties, as in the keywords minLength and maxItems."""
    too_large, too_small = new.get(f"max{measure}", MAX_SIZE) + 1, new.get(f"min{measure}", 0) - 1
    sizes = dict.fromkeys([too_large, too_small, old.get(f"min{measure}", 0)])
    return [size for size in sizes if 0 <= size <= MAX_SIZE]
