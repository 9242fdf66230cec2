"""Strategic merge patches, as far as hookrace's fixes use them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from hookrace.core.kube import Object, ObjectRef, name_of, namespace_of
from hookrace.manifests.manifest import Manifest, Webhook

_MERGE_KEYS = {"webhooks": "name", "containers": "name", "matchConditions": "name", "ports": "port"}
_IDENTITY = ("apiVersion", "kind")


def patch_for(obj: Object, change: Object) -> Object:
    identity = {"name": name_of(obj)} | ({"namespace": namespace_of(obj)} if namespace_of(obj) else {})
    metadata = identity | change.get("metadata", {})
    return (
        {key: obj[key] for key in _IDENTITY}
        | {"metadata": metadata}
        | {k: change[k] for k in change if k != "metadata"}
    )


def patch_for_webhook(webhook: Webhook, change: Object) -> Object:
    return patch_for(webhook.configuration.obj, {"webhooks": [{"name": webhook.name, **change}]})


def combined(patches: Sequence[Object]) -> list[Object]:
    """One for each object. Where two replace the same list, it gets the items of both."""
    by_ref: dict[ObjectRef, Object] = {}
    for each in patches:
        by_ref[ObjectRef.of(each)] = _merge(by_ref.get(ObjectRef.of(each), {}), each, "", of_patches=True)
    return list(by_ref.values())


def as_one(patches: Sequence[Object]) -> Object:
    items = combined(patches)
    return items[0] if len(items) == 1 else {"apiVersion": "v1", "kind": "List", "items": items}


def parts_of(patch: Object | None) -> list[Object]:
    if patch is None:
        return []
    return list(patch["items"]) if patch["kind"] == "List" else [patch]


def merged(obj: Object, patch: Object) -> Object:
    return dict(_merge(obj, {key: each for key, each in patch.items() if key not in _IDENTITY}, "", of_patches=False))


def patched(manifest: Manifest, patches: Sequence[Object]) -> Manifest:
    by_ref = {ObjectRef.of(each): each for each in combined(patches)}
    documents = {
        each.ref: each.with_obj(merged(each.obj, by_ref[each.ref])) if each.ref in by_ref else each
        for each in manifest.documents
    }
    webhooks = [replace(each, configuration=documents[each.configuration.ref]) for each in manifest.webhooks]
    return replace(
        manifest, documents=list(documents.values()), webhooks=webhooks
    ).copy()  # which finds the new entries


def _merge(old: Any, new: Any, field: str, *, of_patches: bool) -> Any:
    if isinstance(new, dict):
        base = old if isinstance(old, dict) else {}
        both = base | {key: _merge(base.get(key), each, key, of_patches=of_patches) for key, each in new.items()}
        return {key: each for key, each in both.items() if of_patches or key not in new or each is not None}
    if not isinstance(new, list) or not isinstance(old, list):
        return new
    if (key := _MERGE_KEYS.get(field)) and all(key in each for each in new):  # a container's ports have no `port`
        changes = {each[key]: each for each in new}
        kept = [_merge(each, changes.pop(each.get(key), {}), "", of_patches=of_patches) for each in old]
        return [*kept, *changes.values()]
    return [*old, *(each for each in new if each not in old)] if of_patches else new
