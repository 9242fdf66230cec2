"""Cuts the versions of an install down to the fields in which they differ, with the parents of those fields."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from .manifest_objects import NOT_SET, FileObject, ObjectId

Version = Mapping[ObjectId, FileObject]


def excerpt(version: Version, others: Sequence[Version], context: Collection[str]) -> list[FileObject]:
    """Return the parts of `version` that differ from any of `others`, and the fields that `context` names.

    Each entry of `context` is "Kind.field", and names that field at any depth in the objects of that kind.
    """
    shown = []
    for object_id, (file, content) in version.items():
        if any(object_id not in other for other in others):
            shown.append(FileObject(file, content))
            continue
        context_fields = {entry.partition(".")[2] for entry in context if entry.startswith(f"{object_id.kind}.")}
        if fields := _cut_mapping(content, [other[object_id].content for other in others], context_fields):
            identity = {key: value for key, value in content["metadata"].items() if key in ("name", "namespace")}
            metadata = identity | fields.pop("metadata", {})
            shown.append(FileObject(file, {"kind": object_id.kind, "metadata": metadata} | fields))
    return shown


def _cut(value: Any, others: Sequence[Any], context_fields: Collection[str]) -> Any:
    """Return the part of a value to show, or None."""
    if all(isinstance(version, dict) for version in (value, *others)):
        return _cut_mapping(value, others, context_fields) or None
    if all(_is_list_of_named_items(version) for version in (value, *others)):
        return _cut_named_items(value, others, context_fields) or None
    # Other lists, such as a webhook's rules, make sense only as a whole.
    return value if any(value != other for other in others) else None


def _cut_mapping(
    mapping: Mapping[str, Any], others: Sequence[Mapping[str, Any]], context_fields: Collection[str]
) -> dict[str, Any]:
    shown = {}
    for key, value in mapping.items():
        if key in context_fields or any(key not in other for other in others):
            shown[key] = value
        elif (part := _cut(value, [other[key] for other in others], context_fields)) is not None:
            shown[key] = part
    return shown | {key: NOT_SET for other in others for key in other if key not in mapping}


def _cut_named_items(
    items: Sequence[dict[str, Any]], others: Sequence[Sequence[dict[str, Any]]], context_fields: Collection[str]
) -> list[dict[str, Any]]:
    """Cut a list such as `containers` or `webhooks`, whose items are matched by name."""
    names = [item["name"] for item in items]
    has_same_names = all([item["name"] for item in other] == names for other in others)
    shown = []
    for item in items:
        namesakes = [namesake for other in others for namesake in other if namesake["name"] == item["name"]]
        fields = _cut_mapping(item, namesakes, context_fields) if len(namesakes) == len(others) else item
        if fields or not has_same_names:
            shown.append({"name": item["name"]} | fields)
    return shown


def _is_list_of_named_items(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) and "name" in item for item in value)
