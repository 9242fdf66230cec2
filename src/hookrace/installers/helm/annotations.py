"""The annotations by which a chart tells Helm how to treat an object."""

from hookrace.core.kube import Object, annotations_of

HOOK = "helm.sh/hook"
HOOK_WEIGHT = "helm.sh/hook-weight"
HOOK_DELETE_POLICY = "helm.sh/hook-delete-policy"
_RESOURCE_POLICY = "helm.sh/resource-policy"


def annotation_list(obj: Object, key: str) -> list[str]:
    """Return the items of an annotation that holds a comma-separated list."""
    return str(annotations_of(obj).get(key, "")).replace(",", " ").split()


def has_keep_policy(obj: Object) -> bool:
    """Return True if the object is annotated so that `helm uninstall` does not delete it."""
    return annotations_of(obj).get(_RESOURCE_POLICY) == "keep"
