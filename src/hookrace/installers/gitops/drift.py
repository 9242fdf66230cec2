"""Finds drift: fields in which a live object differs from the manifest that a GitOps controller applies."""

import base64
from collections.abc import Iterator
from copy import deepcopy
from typing import Any, NamedTuple

from hookrace.core.kube import Object, dig
from hookrace.core.tree_diff import Difference, FieldPath, differences
from hookrace.installers.gitops.managed_fields import managers_of
from hookrace.installers.gitops.sync_policy import SyncPolicy
from hookrace.manifests.manifest import Document


class Drift(NamedTuple):
    """One field whose live value differs from its document."""

    document: Document
    field: str  # such as `webhooks[NAME].clientConfig.caBundle`
    managers: list[str]  # the field managers that currently own the field


def drift_of(document: Document, live: Object, policy: SyncPolicy) -> Iterator[Drift]:
    """Yield each field whose live value differs from the document's value, unless the policy ignores the field."""
    desired = _with_string_data_encoded(document.obj)
    for difference in _differences_in_desired_fields(desired, live):
        if not policy.ignores(live, difference.right_path):
            yield Drift(document, _field_name(desired, difference.path), managers_of(live, difference.right_path))


def is_in_sync(document: Document, live: Object, last_applied: Object, policy: SyncPolicy) -> bool:
    """Return True if an apply would change only fields that the policy ignores.

    An apply also removes the fields that the last apply had and that the document no longer has.
    """
    desired = _with_string_data_encoded(document.obj)
    removed = (
        difference
        for difference in _differences_in_desired_fields(_with_string_data_encoded(last_applied), desired)
        if difference.right is None or isinstance(difference.left, list)
    )
    return not any(drift_of(document, live, policy)) and all(policy.ignores(live, field.path) for field in removed)


def with_ignored_fields_from(live: Object, desired: Object, policy: SyncPolicy) -> Object:
    """Return a copy of the desired object in which each field that the policy ignores has its live value."""
    desired = _with_string_data_encoded(desired)
    merged = deepcopy(desired)
    for difference in _differences_in_desired_fields(desired, live):
        if policy.ignores(live, difference.right_path):
            *parent_path, last_step = difference.path
            parent: Any = merged
            for step in parent_path:
                parent = parent[step]
            parent[last_step] = difference.right
    return merged


def _differences_in_desired_fields(desired: Object, live: Object) -> Iterator[Difference]:
    for difference in differences(desired, live, pair_items=_pair_list_items):
        is_only_live = difference.left is None
        both_are_empty = not difference.left and not difference.right  # The API server drops empty values.
        if not is_only_live and not both_are_empty:
            yield difference


def _pair_list_items(desired: list[Any], live: list[Any]) -> list[tuple[int, int]] | None:
    """Return pairs of indexes that match desired items to live items, by name if possible and otherwise by position.

    Return None if the items cannot be paired. The two lists then count as a single difference.
    """
    desired_names = [dig(item, "name") for item in desired]
    live_names = [dig(item, "name") for item in live]
    if desired_names and all(name and live_names.count(name) == 1 for name in desired_names):
        return [(index, live_names.index(name)) for index, name in enumerate(desired_names)]
    if len(desired) == len(live):
        return [(index, index) for index in range(len(desired))]
    return None


def _with_string_data_encoded(obj: Object) -> Object:
    """Move a Secret's `stringData` into its `data`, as the API server does."""
    if obj["kind"] != "Secret" or "stringData" not in obj:
        return obj
    secret = dict(obj)
    encoded = {key: base64.b64encode(str(text).encode()).decode() for key, text in secret.pop("stringData").items()}
    return secret | {"data": secret.get("data", {}) | encoded}


def _field_name(value: Any, path: FieldPath) -> str:
    """Format the path, using each list item's name instead of its index if the item has a name."""
    name = ""
    for step in path:
        value = value[step]
        name += f".{step}" if isinstance(step, str) else f"[{dig(value, 'name', default=step)}]"
    return name.removeprefix(".")
