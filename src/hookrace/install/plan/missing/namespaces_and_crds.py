"""Finds the Namespaces and the CustomResourceDefinitions that an install lacks."""

from collections.abc import Iterator

from hookrace.install.plan.certificates.cert_manager_objects import CERT_MANAGER_GROUP
from hookrace.install.plan.model import MissingObject
from hookrace.install.plan.similar_names import differ_by_a_typo, nearest_name
from hookrace.manifests.kinds import BUILT_IN_GROUPS, INITIAL_NAMESPACES
from hookrace.manifests.manifest import Manifest
from hookrace.manifests.reading.required_kinds import defined_kinds

_REJECTED = "the API server rejects that object"


def missing_namespaces(manifest: Manifest) -> Iterator[MissingObject]:
    namespaces_in_input = {document.ref.name for document in manifest.of_kind("Namespace")}
    expected = _namespaces_the_user_creates(manifest, ships_namespaces=bool(namespaces_in_input))
    present = {"", *INITIAL_NAMESPACES, *namespaces_in_input, *expected}
    for document in manifest.documents:
        name = document.ref.namespace
        if name not in present:
            nearest = nearest_name(name, namespaces_in_input | (expected - set(INITIAL_NAMESPACES)))
            nearest_title = f"Namespace {nearest}" if nearest else ""
            yield MissingObject(f"Namespace {name}", document, "metadata.namespace", _REJECTED, nearest_title)


def missing_crds(manifest: Manifest) -> Iterator[MissingObject]:
    """Yield a missing CRD for each undefined kind whose API group is, or nearly matches, a group of the install.

    A kind in any other API group belongs to another product, which is assumed to be installed.
    """
    known = {*defined_kinds(manifest), (CERT_MANAGER_GROUP, "CertificateRequest")}
    custom = sorted((group, kind) for group, kind in known if group not in BUILT_IN_GROUPS)
    for document in manifest.documents:
        group, kind = document.ref.group, document.ref.kind
        if group in BUILT_IN_GROUPS or (group, kind) in known:
            continue
        title = f"CustomResourceDefinition for {kind}.{group}"
        kinds_in_same_group = [other_kind for other_group, other_kind in custom if other_group == group]
        groups_with_same_kind = [other_group for other_group, other_kind in custom if other_kind == kind]
        similar_groups = [other_group for other_group in groups_with_same_kind if differ_by_a_typo(other_group, group)]
        if kinds_in_same_group:
            yield MissingObject(
                title, document, "kind", _REJECTED, f"{nearest_name(kind, kinds_in_same_group)}.{group}"
            )
        elif similar_groups:
            yield MissingObject(title, document, "apiVersion", _REJECTED, f"{kind}.{similar_groups[0]}")


def _namespaces_the_user_creates(manifest: Manifest, *, ships_namespaces: bool) -> set[str]:
    """Return the namespaces that the user is expected to create before installing.

    These are the releases' target namespaces. If the input has no Namespace object, and a release uses exactly one
    namespace that does not exist, that namespace is included too.
    """
    by_release = manifest.release_namespaces or {"": manifest.namespace}
    expected = set(by_release.values())
    if ships_namespaces:
        return expected
    for release, target_namespace in by_release.items():
        used = {document.ref.namespace for document in manifest.of_releases(release).documents}
        of_other_releases = set(by_release.values()) - {target_namespace}
        lacking = used - {"", *INITIAL_NAMESPACES} - of_other_releases
        if len(lacking) == 1:
            expected |= lacking
    return expected
