"""What Argo CD reads from an object's annotations. docs/platforms.md names the sources."""

from contextlib import suppress

from hookrace.core.kube import Object, annotations_of

WAVE, HOOK = "argocd.argoproj.io/sync-wave", "argocd.argoproj.io/hook"
# Each phase by the Helm hooks that run at the same point. A sync is an install and an upgrade alike.
_AS_HELM_HOOKS = {
    "PreSync": ("pre-install", "pre-upgrade"),
    "Sync": ("sync",),
    "PostSync": ("post-install", "post-upgrade"),
    "PreDelete": ("pre-delete",),
    "PostDelete": ("post-delete",),
}
_POLICIES = {
    "hook-succeeded": "HookSucceeded",
    "hook-failed": "HookFailed",
    "before-hook-creation": "BeforeHookCreation",
}


def hooks_of(obj: Object) -> list[str]:
    """Under Helm's names. One that no phase runs is `never`, and an ordinary object has none."""
    own, helms = _listed(obj, HOOK), _listed(obj, "helm.sh/hook")
    if not own and helms in ([], ["crd-install"]):
        return []
    phases = own or [phase for phase, names in _AS_HELM_HOOKS.items() if set(names) & set(helms)]
    return [name for each in phases for name in _AS_HELM_HOOKS.get(each, ())] or ["never"]


def wave_of(obj: Object) -> int:
    for key in (WAVE, "helm.sh/hook-weight"):
        with suppress(KeyError, ValueError):
            return int(annotations_of(obj)[key])
    return 0


def delete_policies_of(hook: Object) -> set[str]:
    helms = (_POLICIES.get(each, "") for each in _listed(hook, "helm.sh/hook-delete-policy"))
    return {*_listed(hook, f"{HOOK}-delete-policy"), *filter(None, helms)} or {"BeforeHookCreation"}


def options_of(obj: Object) -> list[str]:
    return _listed(obj, "argocd.argoproj.io/sync-options")


def _listed(obj: Object, key: str) -> list[str]:
    return str(annotations_of(obj).get(key, "")).replace(",", " ").split()
