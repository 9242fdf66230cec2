"""Compares rendered objects by what they mean to Kubernetes, and repeats a change on another version of an object."""

import json
import re
from typing import Any

from hookrace.core.tree_diff import FieldPath, differences

_LISTS_WITHOUT_ORDER = ("dnsNames", "usages", "topologySpreadConstraints")
_CHECKSUM = re.compile(r"[0-9a-f]{32,}")


def changed_fields(before: Any, after: Any) -> set[FieldPath]:
    """Return the paths of the scalars that differ. A list item with a name is identified by that name.

    An empty mapping or list equals a missing one. Checksum annotations are ignored, since they only follow other
    fields. Given two mappings from references to objects, each path starts with the object's reference.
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
    """Return nested mappings that are equal whenever two values mean the same. None stands for nothing."""
    if isinstance(value, list):
        value = _list_as_mapping(value, field_name=path[-1] if path else "")
    if isinstance(value, dict):
        entries = {key: _comparable(inner, (*path, key)) for key, inner in value.items()}
        return {key: inner for key, inner in entries.items() if inner is not None} or None
    if value is None or ("annotations" in path and _CHECKSUM.fullmatch(str(value))):
        return None
    return repr(value)  # so that 1 differs from True


def _list_as_mapping(items: list[Any], field_name: object) -> dict[Any, Any]:
    if field_name == "matchExpressions":
        return {requirement: True for expression in items for requirement in _requirements_of(expression)}
    if field_name in _LISTS_WITHOUT_ORDER:
        return {json.dumps(item, sort_keys=True): True for item in items}
    # Under its name, a container stays the same one when another is put before it.
    names = [str(item.get("name") or item.get("port") or "") if isinstance(item, dict) else "" for item in items]
    if all(names) and len(set(names)) == len(names):
        return dict(zip(names, items, strict=True))
    return dict(enumerate(items))


def _requirements_of(expression: Any) -> list[str]:
    """Split a NotIn by its values, since two NotIn expressions on one key equal one with the values of both."""
    if isinstance(expression, dict) and expression.get("operator") == "NotIn":
        return [f"{expression.get('key')} is not {value}" for value in expression.get("values") or []]
    return [json.dumps(expression, sort_keys=True)]
