"""Finds the field managers that own a field, from an object's `metadata.managedFields`."""

import json
from typing import Any

from hookrace.core.kube import Object, dig
from hookrace.core.tree_diff import FieldPath


def managers_of(live: Object, path: FieldPath) -> list[str]:
    """Return the names of the field managers that own this field of the live object."""
    entries = dig(live, "metadata", "managedFields", default=[])
    managers = [entry["manager"] for entry in entries if _includes(entry["fieldsV1"], live, path)]
    return list(dict.fromkeys(managers))


def _includes(field_set: Object, value: Any, path: FieldPath) -> bool:
    """Return True if a manager's set of fields, in the format FieldsV1, includes the path."""
    for step in path:
        if not field_set:
            return True  # An empty set at a parent field means that the manager owns all of its children.
        try:
            value = value[step]
        except (LookupError, TypeError):
            return False
        key = f"f:{step}" if isinstance(step, str) else _key_of_list_item(field_set, value)
        if key is None or key not in field_set:
            return False
        field_set = field_set[key]
    return True


def _key_of_list_item(field_set: Object, item: Any) -> str | None:
    """Return the FieldsV1 key that identifies the list item, such as `k:{"name":"a"}`."""
    if isinstance(item, dict):
        for key in field_set:
            if key.startswith("k:") and json.loads(key.removeprefix("k:")).items() <= item.items():
                return key
    return None
