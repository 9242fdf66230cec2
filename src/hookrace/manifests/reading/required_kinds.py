"""The kinds that an install needs, and permissive definitions for those that nobody defines."""

from collections.abc import Iterable

from hookrace.core.kube import Object, group_of, namespace_of, version_of
from hookrace.manifests.kinds import BUILT_IN, CERT_MANAGER, Kind, kind_of_crd, plural_of
from hookrace.manifests.manifest import Manifest

Catalog = dict[tuple[str, str], Kind]


def defined_kinds(manifest: Manifest) -> Catalog:
    """By group and kind, the built-in ones first."""
    return BUILT_IN | CERT_MANAGER | {key: kind_of_crd(crd) for key, crd in manifest.crds.items()}


def undefined_kinds(objects: Iterable[Object], defined: Catalog) -> Catalog:
    found: Catalog = {}
    for obj in objects:
        group, kind = key = group_of(obj), obj["kind"]
        if key not in defined:
            versions = dict.fromkeys((*(found[key].versions if key in found else ()), version_of(obj)))
            found[key] = Kind(group, tuple(versions), kind, plural_of(kind), bool(namespace_of(obj)))
    return found


def permissive_crd(kind: Kind) -> Object:
    metadata: Object = {"name": f"{kind.plural}.{kind.group}"}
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
