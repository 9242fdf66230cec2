"""Gives each object the namespace that an install would give it."""

from collections.abc import Sequence

from hookrace.core.kube import Object, group_of, namespace_of
from hookrace.manifests.kinds import BUILT_IN, CERT_MANAGER, kind_of_crd

_CRD = ("apiextensions.k8s.io", "CustomResourceDefinition")


def fill_namespaces(objects: Sequence[Object], namespace: str, other_crds: Sequence[Object] = ()) -> None:
    """Set `namespace` on namespaced objects that have none, and remove the namespace from cluster-scoped objects.

    The objects are changed in place. The scope of a custom kind comes from the CRDs in `objects` and `other_crds`. A
    kind without a CRD is assumed to be cluster-scoped only if its name starts with `Cluster` and none of its objects
    has a namespace.
    """
    custom_kinds = [kind_of_crd(obj) for obj in (*other_crds, *objects) if _group_and_kind(obj) == _CRD]
    known = CERT_MANAGER | {(kind.group, kind.kind): kind for kind in custom_kinds} | BUILT_IN
    seen_with_namespace = {_group_and_kind(obj) for obj in objects if namespace_of(obj)}
    for obj in objects:
        key = _group_and_kind(obj)
        if key in known:
            is_namespaced = known[key].namespaced
        else:
            is_namespaced = key in seen_with_namespace or not obj["kind"].startswith("Cluster")
        if is_namespaced:
            obj["metadata"]["namespace"] = namespace_of(obj) or namespace
        else:
            obj["metadata"].pop("namespace", None)


def _group_and_kind(obj: Object) -> tuple[str, str]:
    return group_of(obj), obj["kind"]
