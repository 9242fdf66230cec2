"""Compares rendered objects semantically, and applies the change between two objects to a third object."""

import json
import re
from typing import Any

from hookrace.core.tree_diff import FieldPath, differences

_LISTS_WITHOUT_ORDER = ("dnsNames", "usages", "topologySpreadConstraints")
_CHECKSUM = re.compile(r"[0-9a-f]{32,}")


def changed_fields(before: Any, after: Any) -> set[FieldPath]:
    """Return the paths of the scalars that differ. A list item that has a name is identified by that name.

    An empty mapping or list is equal to a missing field. Checksum annotations are ignored, because they change only
    when other fields change. If the arguments map ObjectRefs to objects, each path starts with an ObjectRef.
    """
    comparable_before = _comparable(before, ())
    comparable_after = _comparable(after, ())
    return {difference.path for difference in differences(comparable_before, comparable_after)}


def repeat_change(before: Any, after: Any, target: Any) -> Any:
    """Return `target` with the change that leads from `before` to `after`, as a three-way merge does."""
    if before == after:
        return target
    if isinstance(after, dict) and isinstance(target, dict):
        return _repeat_in_mapping(before if isinstance(before, dict) else {}, after, target)
    if isinstance(after, list) and isinstance(target, list):
        return _repeat_in_list(before or [], after, target)
    return after


def _repeat_in_mapping(before: dict[str, Any], after: dict[str, Any], target: dict[str, Any]) -> dict[str, Any]:
    removed_keys = before.keys() - after.keys()
    merged = {key: value for key, value in target.items() if key not in removed_keys}
    for key, value in after.items():
        if before.get(key) != value:
            merged[key] = repeat_change(before.get(key), value, target.get(key))
    return merged


def _repeat_in_list(before: list[Any], after: list[Any], target: list[Any]) -> list[Any]:
    only_adds_items = all(item in after for item in before)
    if only_adds_items:
        return [*target, *(item for item in after if item not in before and item not in target)]
    if len(before) > min(len(after), len(target)):
        return after
    changed_items = [repeat_change(*versions) for versions in zip(before, after, target, strict=False)]
    added_items = [item for item in after[len(before) :] if item not in target]
    return [*changed_items, *target[len(before) :], *added_items]


def _comparable(value: Any, path: FieldPath) -> Any:
    """Normalize a value into nested mappings, so that equivalent values compare equal. An empty value becomes None."""
    if isinstance(value, list):
        value = _list_as_mapping(value, field_name=path[-1] if path else "")
    if isinstance(value, dict):
        entries = {key: _comparable(inner, (*path, key)) for key, inner in value.items()}
        return {key: inner for key, inner in entries.items() if inner is not None} or None
    if value is None or ("annotations" in path and _CHECKSUM.fullmatch(str(value))):
        return None
    return repr(value)  # Compare the repr, because 1 == True in Python.


def _list_as_mapping(items: list[Any], field_name: object) -> dict[Any, Any]:
    if field_name == "matchExpressions":
        return {requirement: True for expression in items for requirement in _requirements_of(expression)}
    if field_name in _LISTS_WITHOUT_ORDER:
        return {json.dumps(item, sort_keys=True): True for item in items}
    # Key the items by name, so that inserting a container does not make all the later containers look changed.
    names = [str(item.get("name") or item.get("port") or "") if isinstance(item, dict) else "" for item in items]
    if all(names) and len(set(names)) == len(names):
        return dict(zip(names, items, strict=True))
    return dict(enumerate(items))


def _requirements_of(expression: Any) -> list[str]:
    """Split a NotIn expression into one requirement per value, so that it does not matter how values are grouped."""
    if isinstance(expression, dict) and expression.get("operator") == "NotIn":
        return [f"{expression.get('key')} is not {value}" for value in expression.get("values") or []]
    return [json.dumps(expression, sort_keys=True)]
