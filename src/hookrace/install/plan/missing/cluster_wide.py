"""The namespaces and the CustomResourceDefinitions that an install lacks."""

from collections.abc import Iterator

from hookrace.install.plan.cert_manager_validation import GROUP
from hookrace.install.plan.draft import Draft
from hookrace.install.plan.model import MissingObject
from hookrace.install.plan.names import differ_by_a_typo, nearest_name
from hookrace.manifests.kinds import BUILT_IN_GROUPS, INITIAL_NAMESPACES
from hookrace.manifests.manifest import Manifest
from hookrace.manifests.reading.required_kinds import defined_kinds

_REJECTED = "the API server rejects that object"


def missing(draft: Draft) -> Iterator[MissingObject]:
    yield from _namespaces(draft.manifest)
    yield from _definitions(draft.manifest)


def _namespaces(manifest: Manifest) -> Iterator[MissingObject]:
    defined = {document.ref.name for document in manifest.of_kind("Namespace")}
    of_releases = manifest.release_namespaces or {"": manifest.namespace}
    present = {"", *INITIAL_NAMESPACES, *defined}
    supplied = set(of_releases.values())
    if not defined:
        for release, own in of_releases.items():
            used = {document.ref.namespace for document in manifest.of_releases(release).documents}
            lacking = used - present - (set(of_releases.values()) - {own})
            if len(lacking) == 1:  # its author expects the user to create that one
                supplied |= lacking
    for document in manifest.documents:
        if (name := document.ref.namespace) not in present and name not in supplied:
            nearest = nearest_name(name, defined | supplied - set(INITIAL_NAMESPACES))
            title = f"Namespace {name}"
            yield MissingObject(title, document, "metadata.namespace", _REJECTED, nearest and f"Namespace {nearest}")


def _definitions(manifest: Manifest) -> Iterator[MissingObject]:
    """A kind of a foreign API group is another product's, and the cluster is taken to have it."""
    known = {*defined_kinds(manifest), (GROUP, "CertificateRequest")}
    custom = sorted((group, kind) for group, kind in known if group not in BUILT_IN_GROUPS)
    for document in manifest.documents:
        group, kind = document.ref.group, document.ref.kind
        if group in BUILT_IN_GROUPS or (group, kind) in known:
            continue
        title = f"CustomResourceDefinition for {kind}.{group}"
        if siblings := [name for home, name in custom if home == group]:
            yield MissingObject(title, document, "kind", _REJECTED, f"{nearest_name(kind, siblings)}.{group}")
        elif homes := [home for home, name in custom if name == kind and differ_by_a_typo(home, group)]:
            yield MissingObject(title, document, "apiVersion", _REJECTED, f"{kind}.{homes[0]}")
