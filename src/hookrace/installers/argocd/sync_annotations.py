"""Reads an object's Argo CD annotations. Like Argo CD, it falls back to the equivalent Helm annotations."""

from contextlib import suppress

from hookrace.core.kube import Object, annotations_of
from hookrace.installers.helm import annotations as helm
from hookrace.installers.helm.annotations import annotation_list

WAVE = "argocd.argoproj.io/sync-wave"
HOOK = "argocd.argoproj.io/hook"
_HOOK_DELETE_POLICY = "argocd.argoproj.io/hook-delete-policy"
SYNC_OPTIONS = "argocd.argoproj.io/sync-options"

# The Helm hook events that match each of Argo CD's types of hook. A sync is both an install and an upgrade.
_HELM_EVENTS_BY_SYNC_HOOK = {
    "PreSync": ("pre-install", "pre-upgrade"),
    "Sync": ("sync",),
    "PostSync": ("post-install", "post-upgrade"),
    "SyncFail": (),
    "Skip": (),
}
_HELM_EVENT_BY_DELETION_HOOK = {"PreDelete": "pre-delete", "PostDelete": "post-delete"}
_DELETE_POLICIES_BY_HELM_NAME = {
    "hook-succeeded": "HookSucceeded",
    "hook-failed": "HookFailed",
    "before-hook-creation": "BeforeHookCreation",
}


def hooks_of(obj: Object) -> list[str]:
    """Return the events at which the object runs as a hook, under Helm's names.

    An ordinary object has no events. A hook that Argo CD runs in none of its phases has the single event `never`.
    """
    annotations = annotations_of(obj)
    if HOOK not in annotations and annotations.get(helm.HOOK, "crd-install") == "crd-install":
        return []
    own_types, helm_events = annotation_list(obj, HOOK), annotation_list(obj, helm.HOOK)
    # Only a valid sync hook of Argo CD's own hides Helm's hooks, and it never hides those of a deletion.
    sync_hooks = [name for name in own_types if name in _HELM_EVENTS_BY_SYNC_HOOK] or [
        name for name in ("PreSync", "PostSync") if set(_HELM_EVENTS_BY_SYNC_HOOK[name]) & set(helm_events)
    ]
    hook_events = [event for name in sync_hooks for event in _HELM_EVENTS_BY_SYNC_HOOK[name]]
    for name, event in _HELM_EVENT_BY_DELETION_HOOK.items():
        if name in own_types or event in helm_events:
            hook_events.append(event)
    return hook_events or ["never"]


def wave_of(obj: Object) -> int:
    """Return the object's sync wave, or else its Helm hook weight, or else 0."""
    for key in (WAVE, helm.HOOK_WEIGHT):
        with suppress(KeyError, ValueError):
            return int(annotations_of(obj)[key])
    return 0


def delete_policies_of(hook: Object) -> set[str]:
    """Return the hook's delete policies, under Argo CD's names."""
    policies = set(annotation_list(hook, _HOOK_DELETE_POLICY)) & set(_DELETE_POLICIES_BY_HELM_NAME.values())
    for helm_name in annotation_list(hook, helm.HOOK_DELETE_POLICY):
        if helm_name in _DELETE_POLICIES_BY_HELM_NAME:
            policies.add(_DELETE_POLICIES_BY_HELM_NAME[helm_name])
    return policies or {"BeforeHookCreation"}


def options_of(obj: Object) -> list[str]:
    """Return the object's own sync options, such as `Prune=false`."""
    return annotation_list(obj, SYNC_OPTIONS)
