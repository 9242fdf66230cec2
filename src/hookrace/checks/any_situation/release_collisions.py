"""Describes Helm releases that define the same object, such as two releases of one chart under one name."""

from collections.abc import Sequence

from hookrace.checks.common.phrases import join_names
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Affected, Patch, Problem
from hookrace.core import events
from hookrace.core.kube import describe
from hookrace.manifests.manifest import Document


def objects_that_collide(evidence: Evidence) -> list[Document]:
    """Return the objects that one Helm release owns, and that a later release defines too.

    Helm skips an existing CRD in crds/, and recreates a hook, so those do not collide.
    """
    return [
        document
        for document in evidence.documents
        if any(_is_owned_by_helm(later) for later in document.origin.later_copies) and _is_owned_by_helm(document)
    ]


def is_refused_as_owned(rejection: events.ObjectRejected, colliding: Sequence[Document]) -> bool:
    """Return True if the rejected object is a later release's copy of one of these objects."""
    return any(document.ref == rejection.ref and document.origin.release != rejection.release for document in colliding)


def collision_problem(rejection: events.ObjectRejected, colliding: Sequence[Document]) -> Problem:
    """Return one problem for all the objects, although Helm stops at the first."""
    first = next(document for document in colliding if document.ref == rejection.ref)
    later_release = first.origin.later_copies[0].origin.release
    return Problem(
        Affected.from_event(rejection),
        f"Helm cannot install the release {later_release}, because the release {first.origin.release} already owns "
        f"objects of the same names: {join_names(describe(document.obj) for document in colliding)}.",
        "Put the release's namespace into the name of each cluster-scoped object, or install each release under its "
        "own Helm release name, if the objects' names contain that.",
        [rejection],
        Patch(no_patch_reason="renaming an object also affects the upgrades of existing releases"),
        key_detail=rejection.namespace,
    )


def _is_owned_by_helm(document: Document) -> bool:
    origin = document.origin
    return origin.deploy_tool.installs_chart and not origin.is_in_crds_folder and not document.hooks
