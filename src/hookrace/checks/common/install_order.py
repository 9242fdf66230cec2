"""Finds the objects that are written before their Namespace exists or before their kind is served."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from hookrace.checks.framework.evidence import Evidence
from hookrace.core import events, phases
from hookrace.core.error_classifier import WriteError
from hookrace.core.kube import ObjectRef, dig
from hookrace.manifests.conversion_bundles import has_placeholder_bundle
from hookrace.manifests.kinds import INITIAL_NAMESPACES
from hookrace.manifests.manifest import Document

WriteFailure = events.ToolFailed | events.ObjectRejected | events.SyncStalled
_CRD = "CustomResourceDefinition"


class OrderMistake(StrEnum):
    """The ways in which an object is applied too early. Finding keys use the values, so do not change them."""

    NAMESPACE_COMES_LATER = "namespace-comes-later"
    CRD_IN_THE_SAME_APPLY = "crd-in-the-same-apply"
    CRD_IN_THE_TEMPLATES = "crd-in-the-templates"
    CRD_HAS_A_PLACEHOLDER = "crd-has-a-placeholder"
    HELM_DOES_NOT_WAIT = "helm-does-not-wait"


@dataclass(frozen=True)
class WrittenTooEarly:
    """An object that the deploy tool writes before the API server can accept it."""

    mistake: OrderMistake
    document: Document
    prerequisite: Document  # The Namespace or the CRD that `document` needs.
    failure: WriteFailure | None = None  # None if the mistake was read from the input.


def objects_written_too_early(evidence: Evidence) -> list[WrittenTooEarly]:
    """Return the ordering mistakes predicted from the input, followed by those observed on the timeline."""
    if evidence.manifest.is_a_snapshot:
        return []
    predicted = [] if evidence.has_phase(phases.EARLIER_RELEASE) else list(_predicted_for_kubectl(evidence))
    predicted_by_need = {(early.document.ref, early.prerequisite.ref.kind): early for early in predicted}
    observed = []
    for failure, document in _failed_writes(evidence):
        kind_is_unknown, crd = _is_kind_unknown(failure), _crd_of(evidence, document)
        prediction = predicted_by_need.get((document.ref, _CRD if kind_is_unknown else "Namespace"))
        if isinstance(failure, events.ToolFailed) and prediction:
            observed.append(WrittenTooEarly(prediction.mistake, document, prediction.prerequisite, failure))
        elif isinstance(failure, events.SyncStalled) and has_placeholder_bundle(document.obj):
            observed.append(WrittenTooEarly(OrderMistake.CRD_HAS_A_PLACEHOLDER, document, document, failure))
        elif crd and kind_is_unknown and (mistake := _why_kind_is_not_served(document, crd, failure)):
            observed.append(WrittenTooEarly(mistake, document, crd, failure))
    return [*predicted, *observed]


def unexplained_tool_failures(evidence: Evidence) -> Iterator[events.ToolFailed]:
    """Yield the writes that succeeded only on a second try, and that no known mistake explains."""
    if evidence.manifest.is_a_snapshot:
        return
    explained = {early.failure.index for early in objects_written_too_early(evidence) if early.failure}
    for failure, document in _failed_writes(evidence):
        if not isinstance(failure, events.ToolFailed) or failure.index in explained:
            continue
        if not _needs_a_rejected_object(evidence, document):
            yield failure


def _failed_writes(evidence: Evidence) -> Iterator[tuple[WriteFailure, Document]]:
    """Yield each failed write of the user's first install, with the document that was being written."""
    failures = list(_write_failures(evidence))
    if not failures:
        return
    documents = [document for batch in evidence.install.batches for document in batch.documents]
    by_ref = {(document.origin.release, document.ref): document for document in documents}
    for failure in failures:
        if document := by_ref.get((failure.release, failure.ref)):
            yield failure, document


def _write_failures(evidence: Evidence) -> Iterator[WriteFailure]:
    timeline = evidence.timeline
    # The first install ends when one of these phases begins. A restore is excluded because it ignores the order of the
    # releases.
    later_phases = [
        timeline.phase(name) for name in (phases.EARLIER_RELEASE, phases.RESTORE, phases.UPGRADE, phases.UNINSTALL)
    ]
    first_install_ended = min((phase.index for phase in later_phases if phase), default=math.inf)
    rejections = timeline.events(events.ObjectRejected)
    rejected = {rejection.ref for rejection in rejections}
    for failure in timeline.events(events.ToolFailed):
        # A failed webhook call is reported as install-race. An object that every retry fails on is yielded below.
        if failure.index < first_install_ended and failure.reason != "webhook-call" and failure.ref not in rejected:
            yield failure
    yield from (rejection for rejection in rejections if evidence.concerns_current_version(rejection))
    if not evidence.has_phase(phases.EARLIER_RELEASE) and not evidence.has_phase(phases.UPGRADE):
        yield from timeline.events(events.SyncStalled)


def _predicted_for_kubectl(evidence: Evidence) -> Iterator[WrittenTooEarly]:
    """Predict from the input the ordering mistakes on which a plain `kubectl apply` always fails.

    The timeline may not show these mistakes, because hookrace splits a kubectl run at each webhook configuration, and
    creates a Namespace early if it has to add objects of its own there.
    """
    written: set[ObjectRef] = set()
    for batch in evidence.install.batches:
        new = [document for document in batch.documents if document.ref not in written]
        written |= {document.ref for document in batch.documents}
        if not batch.is_one_kubectl_apply:
            continue
        existing = (*INITIAL_NAMESPACES, batch.release.namespace)
        namespaces_to_come = {
            document.ref.name: document
            for document in new
            if document.ref.kind == "Namespace" and document.ref.name not in existing
        }
        crds = {_kind_defined_by(document): document for document in new if document.ref.kind == _CRD}
        for document in batch.documents:
            if document.ref.kind == "Namespace":
                namespaces_to_come.pop(document.ref.name, None)
            elif namespace := namespaces_to_come.get(document.ref.namespace):
                yield WrittenTooEarly(OrderMistake.NAMESPACE_COMES_LATER, document, namespace)
            if crd := crds.get((document.ref.group, document.ref.kind)):
                yield WrittenTooEarly(OrderMistake.CRD_IN_THE_SAME_APPLY, document, crd)


def _why_kind_is_not_served(document: Document, crd: Document, failure: WriteFailure) -> OrderMistake | None:
    is_same_step = (crd.origin.release, crd.stage) == (failure.release, document.stage)
    is_same_chart = document.origin.deploy_tool.installs_chart and is_same_step
    is_looked_up_first = not document.hooks or ("pre-install" in document.hooks and not crd.hooks)
    if is_same_chart and not crd.origin.is_in_crds_folder and is_looked_up_first:
        return OrderMistake.CRD_IN_THE_TEMPLATES
    if has_placeholder_bundle(crd.obj):
        return OrderMistake.CRD_HAS_A_PLACEHOLDER
    if is_same_chart and isinstance(failure, events.ToolFailed):
        return OrderMistake.HELM_DOES_NOT_WAIT
    return None


def _needs_a_rejected_object(evidence: Evidence, document: Document) -> bool:
    """Return True if the document's Namespace or CRD was rejected. That rejection is then the problem to report."""
    needed = [ObjectRef("", "Namespace", "", document.ref.namespace)]
    if crd := _crd_of(evidence, document):
        needed.append(crd.ref)
    return any(rejection.ref in needed for rejection in evidence.timeline.events(events.ObjectRejected))


def _is_kind_unknown(failure: WriteFailure) -> bool:
    if isinstance(failure, events.ToolFailed):
        return failure.reason == "kind-not-served"
    return WriteError.UNKNOWN_KIND in failure.classified.write_errors


def _crd_of(evidence: Evidence, document: Document) -> Document | None:
    kind = (document.ref.group, document.ref.kind)
    crds = (crd for crd in reversed(evidence.documents) if crd.ref.kind == _CRD)
    return next((crd for crd in crds if _kind_defined_by(crd) == kind), None)


def _kind_defined_by(crd: Document) -> tuple[str, str]:
    return dig(crd.obj, "spec", "group"), dig(crd.obj, "spec", "names", "kind")
