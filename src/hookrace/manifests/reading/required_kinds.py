"""Finds the kinds that an install uses without defining them, and makes permissive CRDs for those kinds."""

from collections.abc import Iterable

from hookrace.core.kube import Object, group_of, namespace_of, version_of
from hookrace.manifests.kinds import BUILT_IN, CERT_MANAGER, Kind, kind_of_crd, plural_of
from hookrace.manifests.manifest import Manifest

KindsByName = dict[tuple[str, str], Kind]  # by group and kind


def defined_kinds(manifest: Manifest) -> KindsByName:
    """Return the kinds that the cluster serves once the manifest is installed, the built-in ones first."""
    return BUILT_IN | CERT_MANAGER | {key: kind_of_crd(crd) for key, crd in manifest.crds.items()}


def undefined_kinds(objects: Iterable[Object], defined: KindsByName) -> KindsByName:
    """Return the objects' kinds that are not `defined`, with the versions and the scope that the objects imply."""
    undefined: KindsByName = {}
    for obj in objects:
        group, kind = group_of(obj), obj["kind"]
        if (group, kind) in defined:
            continue
        versions = undefined[group, kind].versions if (group, kind) in undefined else ()
        if version_of(obj) not in versions:
            versions += (version_of(obj),)
        undefined[group, kind] = Kind(group, versions, kind, plural_of(kind), bool(namespace_of(obj)))
    return undefined


def permissive_crd(kind: Kind) -> Object:
    """Return a CustomResourceDefinition of the kind that accepts any content."""
    metadata: Object = {"name": f"{kind.plural}.{kind.group}"}
    # The API server refuses a CRD in one of Kubernetes' own groups unless it has this annotation.
    if f".{kind.group}".endswith((".k8s.io", ".kubernetes.io")):
        metadata["annotations"] = {"api-approved.kubernetes.io": "unapproved, a stand-in made by hookrace"}
    versions = [
        {
            "name": version,
            "served": True,
            "storage": version == kind.versions[0],
            "subresources": {"status": {}},
            "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
        }
        for version in kind.versions
    ]
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": metadata,
        "spec": {
            "group": kind.group,
            "names": {"kind": kind.kind, "plural": kind.plural},
            "scope": "Namespaced" if kind.namespaced else "Cluster",
            "versions": versions,
        },
    }
