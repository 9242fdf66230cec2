"""Decides whether a user could plausibly have written a value that a tightened CRD schema rejects."""

import re
from collections.abc import Sequence
from typing import Any

from hookrace.core.kube import Object, dig, version_of

_LARGEST_USUAL_NUMBER = 100
_LONGEST_USUAL_STRING = 63  # The length of a DNS label.
_LARGEST_USUAL_ITEM_COUNT = 16
_PATH_SEGMENT = re.compile(r"[^.\[\]]+")  # A field's name, a map's key, or the * of an array item.
_ABSENT = object()


def has_plausible_value(obj: Object, field: str, old_crd: Object, new_crd: Object) -> bool:
    """Return False only if the custom object's value of that field is one that a user is unlikely to write."""
    path = _PATH_SEGMENT.findall(field)
    old, new, value = _schema_at(old_crd, obj, path), _schema_at(new_crd, obj, path), _value_at(obj, path)
    # A field that became required, was removed, or changed its type affects every user of the field.
    if value is _ABSENT or not old or not new or old.get("type") != new.get("type"):
        return True
    return "enum" in old or _is_usual_value(value, old, new)


def _is_usual_value(value: Any, old: Object, new: Object) -> bool:
    if isinstance(value, str):
        # hookrace made this string up, so a new pattern may reject it and still accept every string that users write.
        # The rejection counts only if it is about the length, or if the string was made to fit the earlier pattern.
        is_too_long = len(value) > new.get("maxLength", len(value))
        return 0 < len(value) <= _LONGEST_USUAL_STRING and (is_too_long or "pattern" in old)
    if isinstance(value, int | float):
        return 0 <= value <= max(_LARGEST_USUAL_NUMBER, old.get("maximum", 0))
    if isinstance(value, list):
        has_duplicates = any(value.count(item) > 1 for item in value)
        is_a_set = new.get("x-kubernetes-list-type") in ("set", "map")
        return 0 < len(value) <= _LARGEST_USUAL_ITEM_COUNT and not (has_duplicates and is_a_set)
    if isinstance(value, dict):
        return "properties" in old or 0 < len(value) <= _LARGEST_USUAL_ITEM_COUNT
    return value is not None


def _schema_at(crd: Object, obj: Object, path: Sequence[str]) -> Object:
    """Return the schema of the field in the object's version of the CRD, or {} if there is no such field."""
    versions = [version for version in dig(crd, "spec", "versions", default=[]) if version["name"] == version_of(obj)]
    schema: Object = dig(versions[0], "schema", "openAPIV3Schema", default={}) if versions else {}
    for segment in path:
        child = dig(schema, "properties", segment) or schema.get("items" if segment == "*" else "additionalProperties")
        schema = child if isinstance(child, dict) else {}
    return schema


def _value_at(value: Any, path: Sequence[str]) -> Any:
    for segment in path:
        if segment == "*" and isinstance(value, list) and value:
            value = value[0]
        elif isinstance(value, dict) and segment in value:
            value = value[segment]
        else:
            return _ABSENT
    return value
