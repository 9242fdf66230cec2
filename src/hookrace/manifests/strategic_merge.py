"""Builds and applies strategic merge patches. Only the features that hookrace's fixes need are supported."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from hookrace.core.kube import Object, ObjectRef, name_of, namespace_of
from hookrace.manifests.manifest import Manifest, Webhook

# The lists whose items are merged, and the field that identifies an item. A patch replaces any other list.
_MERGE_KEYS = {"webhooks": "name", "containers": "name", "matchConditions": "name", "ports": "port"}
_TYPE_FIELDS = ("apiVersion", "kind")


def patch_for(obj: Object, change: Object) -> Object:
    """Return the patch that makes `change` to the object. It includes the object's kind and name."""
    metadata = {"name": name_of(obj)}
    if namespace_of(obj):
        metadata["namespace"] = namespace_of(obj)
    patch = {field: obj[field] for field in _TYPE_FIELDS} | {"metadata": metadata | change.get("metadata", {})}
    return patch | {field: value for field, value in change.items() if field != "metadata"}


def patch_for_webhook(webhook: Webhook, change: Object) -> Object:
    """Return the patch of the configuration that makes `change` to one of its webhooks."""
    return patch_for(webhook.configuration.obj, {"webhooks": [{"name": webhook.name, **change}]})


def combine_patches(patches: Sequence[Object]) -> list[Object]:
    """Return one patch for each target object. If two patches set the same list, their items are joined."""
    by_target: dict[ObjectRef, Object] = {}
    for patch in patches:
        target = ObjectRef.of(patch)
        by_target[target] = _merge(by_target.get(target, {}), patch, "", both_are_patches=True)
    return list(by_target.values())


def as_single_document(patches: Sequence[Object]) -> Object:
    """Return the patches as a single document, which is a List if they have several targets."""
    items = combine_patches(patches)
    return items[0] if len(items) == 1 else {"apiVersion": "v1", "kind": "List", "items": items}


def parts_of(patch: Object | None) -> list[Object]:
    """Return the patches in a single document, which may be a List."""
    if patch is None:
        return []
    return list(patch["items"]) if patch["kind"] == "List" else [patch]


def patched_object(obj: Object, patch: Object) -> Object:
    """Return the object with the patch applied. A null in the patch removes the field."""
    change = {field: value for field, value in patch.items() if field not in _TYPE_FIELDS}
    return dict(_merge(obj, change, "", both_are_patches=False))


def patched_manifest(manifest: Manifest, patches: Sequence[Object]) -> Manifest:
    """Return the manifest with each patch applied to the object that it names."""
    documents = {document.ref: document for document in manifest.documents}
    for patch in combine_patches(patches):
        if target := documents.get(ObjectRef.of(patch)):
            documents[target.ref] = target.with_obj(patched_object(target.obj, patch))
    # Copying also points each webhook at its entry in the patched configuration.
    return replace(manifest, documents=list(documents.values())).copy()


def _merge(old: Any, new: Any, field: str, *, both_are_patches: bool) -> Any:
    """Merge `new` into `old`, which are the values of `field`."""
    if isinstance(new, dict):
        result = dict(old) if isinstance(old, dict) else {}
        for key, value in new.items():
            if value is None and not both_are_patches:
                result.pop(key, None)
            else:
                result[key] = _merge(result.get(key), value, key, both_are_patches=both_are_patches)
        return result
    if not isinstance(new, list) or not isinstance(old, list):
        return new
    merge_key = _MERGE_KEYS.get(field)
    # A container's `ports` have no `port` key, unlike a Service's, so that list is not merged by key.
    if merge_key and all(merge_key in item for item in new):
        changes = {item[merge_key]: item for item in new}
        kept = [
            _merge(item, changes.pop(item.get(merge_key), {}), "", both_are_patches=both_are_patches) for item in old
        ]
        return [*kept, *changes.values()]
    if both_are_patches:
        return [*old, *(item for item in new if item not in old)]
    return new
