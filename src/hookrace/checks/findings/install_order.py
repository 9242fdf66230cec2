"""The `install-fails` findings for an object that is written before its Namespace exists or its kind is served."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from textwrap import shorten

from hookrace.analysis.timeline import indexes
from hookrace.checks.findings import common_patches
from hookrace.checks.findings.common_patches import NOTHING, Fix
from hookrace.checks.findings.evidence import Case, about, key_of, listed
from hookrace.checks.findings.stalled import what_it_prevents
from hookrace.core import events
from hookrace.core.kube import ObjectRef, describe, dig, group_of
from hookrace.core.result import Finding
from hookrace.manifests.conversion_bundles import has_placeholder_bundle
from hookrace.manifests.kinds import INITIAL_NAMESPACES
from hookrace.manifests.manifest import Document
from hookrace.manifests.strategic_merge import patch_for

_Failure = events.ToolFailed | events.ObjectRejected | events.SyncStalled


class _Cause(Enum):
    NAMESPACE_COMES_LATER = auto()
    CRD_IN_THE_SAME_APPLY = auto()
    CRD_IN_THE_TEMPLATES = auto()
    CRD_HAS_A_PLACEHOLDER = auto()
    HELM_DOES_NOT_WAIT = auto()


# What happened, and the fix. `needed` is the Namespace or the CRDs, and `early` the objects that need them.
_WORDS = {
    _Cause.NAMESPACE_COMES_LATER: (
        "kubectl applies objects in the order of the files, and {needed} comes after {early}. So the install fails.",
        "Move {needed} ahead of the objects in it. In a folder, files are read in the order of their names.",
    ),
    _Cause.CRD_IN_THE_SAME_APPLY: (
        "kubectl looks up every kind before it creates anything, so one `kubectl apply` cannot create both "
        '{needed} and {early}. It fails with "no matches for kind".',
        "Apply {early} in a later step than {needed}, and give that step with --then.",
    ),
    _Cause.CRD_IN_THE_TEMPLATES: (
        "Helm looks up the kind of {early} before it creates {needed}, which is among the templates. "
        "So the install fails.",
        "Move {needed} to the chart's crds/ folder, or to a release that is installed first.",
    ),
    _Cause.CRD_HAS_A_PLACEHOLDER: (
        "The API server does not serve {needed} while the caBundle of its conversion webhook is a placeholder. "
        "So the install fails at {early}.",
        "Leave caBundle out of {needed}, so that only the program that fills it writes it.",
    ),
    _Cause.HELM_DOES_NOT_WAIT: (
        "Helm used {early} before the API server served {needed}, so the install failed. This is a race in Helm: "
        "without --wait, Helm 4 does not wait for a chart's CRDs (helm/helm#32671). It is lost more often with many "
        "or large CRDs, or a busy API server. hookrace tried again, to test the rest.",
        "Install with `helm install --wait` and accept this finding, or install the CRDs in an earlier release.",
    ),
}


@dataclass(frozen=True)
class _TooEarly:
    cause: _Cause
    early: Document
    needed: Document
    failure: _Failure | None = None  # None if it was read from the input


def failures(case: Case) -> Iterator[Finding]:
    """One for each cause in a release, however many objects it stops."""
    if case.written.is_a_snapshot:
        return
    documents = {
        (document.origin.release, document.ref[1:]): document for batch in case.batches for document in batch.documents
    }
    crds = {
        _kind_defined_by(document): document
        for document in case.documents
        if document.ref.kind == "CustomResourceDefinition"
    }
    found = [] if case.timeline.action("earlier") else list(_out_of_order_for_kubectl(case))
    foreseen = {(document.early.ref, document.needed.ref.kind): document for document in found}
    for failure in _observed_failures(case):
        if not (document := documents.get((failure.release, failure.ref[1:]))):
            continue
        crd = crds.get((group_of(document.obj), document.ref.kind))
        needed_kind = "CustomResourceDefinition" if _is_about_its_kind(failure) else "Namespace"
        if isinstance(failure, events.ToolFailed) and (same := foreseen.get((document.ref, needed_kind))):
            found.append(_TooEarly(same.cause, document, same.needed, failure))
        elif isinstance(failure, events.SyncStalled) and has_placeholder_bundle(document.obj):
            found.append(_TooEarly(_Cause.CRD_HAS_A_PLACEHOLDER, document, document, failure))
        elif crd and _is_about_its_kind(failure) and (cause := _why_not_served(document, crd, failure)):
            found.append(_TooEarly(cause, document, crd, failure))
        elif isinstance(failure, events.ToolFailed) and not _needs_a_rejected_object(case, document, crd):
            yield _needs_a_second_try(failure)
    by_cause: dict[tuple[str, _Cause], list[_TooEarly]] = defaultdict(list)
    for too_early in found:
        by_cause[too_early.early.origin.release, too_early.cause].append(too_early)
    yield from (_finding(case, same) for same in by_cause.values())


def _observed_failures(case: Case) -> Iterator[_Failure]:
    timeline = case.timeline
    # What follows one of these is not the user's first install. In a restore, no release waits for another.
    verbs = ("earlier", "restore", "upgrade", "uninstall")
    actions = [action for verb in verbs if (action := timeline.action(verb))]
    first_install_ended = min((action.index for action in actions), default=math.inf)
    rejected = {rejection.ref for rejection in timeline.of(events.ObjectRejected)}
    for failure in timeline.of(events.ToolFailed):
        # A failed webhook call is an install-race, and an object that no later try gets in is reported as rejected.
        if failure.index < first_install_ended and failure.reason != "webhook-call" and failure.ref not in rejected:
            yield failure
    yield from filter(case.is_this_releases, timeline.of(events.ObjectRejected))
    if not timeline.action("earlier") and not timeline.action("upgrade"):
        yield from timeline.of(events.SyncStalled)


def _out_of_order_for_kubectl(case: Case) -> Iterator[_TooEarly]:
    """Read from the input, since kubectl always fails on these and hookrace's own steps can hide that.

    hookrace splits a kubectl run at each configuration, and creates a Namespace early to supply an object in it.
    """
    written: set[ObjectRef] = set()
    for batch in case.batches:
        new = [document for document in batch.documents if document.ref not in written]
        written |= {document.ref for document in batch.documents}
        if not batch.is_one_kubectl_apply:
            continue
        present = (*INITIAL_NAMESPACES, batch.release.namespace)
        to_come = {
            document.ref.name: document
            for document in new
            if document.ref.kind == "Namespace" and document.ref.name not in present
        }
        crds = {
            _kind_defined_by(document): document for document in new if document.ref.kind == "CustomResourceDefinition"
        }
        for document in batch.documents:
            if document.ref.kind == "Namespace":
                to_come.pop(document.ref.name, None)
            elif namespace := to_come.get(document.ref.namespace):
                yield _TooEarly(_Cause.NAMESPACE_COMES_LATER, document, namespace)
            if crd := crds.get((document.ref.group, document.ref.kind)):
                yield _TooEarly(_Cause.CRD_IN_THE_SAME_APPLY, document, crd)


def _why_not_served(document: Document, crd: Document, failure: _Failure) -> _Cause | None:
    is_one_chart = document.origin.by_helm and (crd.origin.release, crd.stage) == (failure.release, document.stage)
    is_looked_up_first = not document.hooks or ("pre-install" in document.hooks and not crd.hooks)
    if is_one_chart and not crd.origin.in_crds and is_looked_up_first:
        return _Cause.CRD_IN_THE_TEMPLATES
    if has_placeholder_bundle(crd.obj):
        return _Cause.CRD_HAS_A_PLACEHOLDER
    return _Cause.HELM_DOES_NOT_WAIT if is_one_chart and isinstance(failure, events.ToolFailed) else None


def _finding(case: Case, same: Sequence[_TooEarly]) -> Finding:
    cause, release = same[0].cause, same[0].early.origin.release
    seen = [too_early.failure for too_early in same if too_early.failure]
    needed = [too_early.needed for too_early in same]
    patch = Fix(why_none="only you can say in which step each object belongs")
    if cause is _Cause.CRD_HAS_A_PLACEHOLDER:  # the tool stops at the first, and the others would fail next
        needed += [
            document
            for document in case.documents
            if document.origin.release == release and has_placeholder_bundle(document.obj)
        ]
        change = {"spec": {"conversion": {"webhook": {"clientConfig": {"caBundle": None}}}}}
        patch = Fix([patch_for(crd.obj, change) for crd in needed], NOTHING)
    names = {
        "needed": listed(describe(document.obj) for document in needed),
        "early": listed(describe(too_early.early.obj) for too_early in same),
    }
    summary, fix = (words.format(**names) for words in _WORDS[cause])
    # Helm's race is lost at any of the CRDs, and a key must be the same in every run.
    subject = "the CRDs" if cause is _Cause.HELM_DOES_NOT_WAIT else describe(needed[0].obj)
    is_stalled = any(isinstance(failure, events.SyncStalled) for failure in seen)
    finding = Finding(
        id="install-fails",
        severity="error",
        webhook=subject,
        webhooks=[subject],
        release=release,
        key=cause.name.lower().replace("_", "-"),
        earlier_keys=[_key_as_a_rejection(failure) for failure in seen if isinstance(failure, events.ObjectRejected)],
        untested=what_it_prevents(case) if is_stalled else "",
        variant="",
        summary=summary,
        fix=fix,
        file=needed[0].file,
        line=needed[0].line,
        evidence=indexes([*seen, case.timeline.first(events.DeadlineMissed) if is_stalled else None]),
    )
    return common_patches.with_fix(case, finding, patch)


def _needs_a_rejected_object(case: Case, document: Document, crd: Document | None) -> bool:
    """True if its Namespace or its CRD was rejected. That has its own finding, and this failure only follows."""
    needed = {f"Namespace/{document.ref.namespace}", *([describe(crd.obj)] if crd else [])}
    return any(rejection.subject in needed for rejection in case.timeline.of(events.ObjectRejected))


def _needs_a_second_try(failure: events.ToolFailed) -> Finding:
    summary = f"{failure.tool} fails, and only a second try gets this object in: {shorten(failure.error, 600)}"
    fix = "Create what the error names first, or apply this object in a later step."
    finding = about(failure, "install-fails", "error", [failure.subject], summary, fix)
    return finding.model_copy(update={"key": failure.namespace})


def _key_as_a_rejection(rejection: events.ObjectRejected) -> str:
    return key_of(about(rejection, "install-fails", "error", [rejection.subject], "", ""), rejection.namespace)


def _is_about_its_kind(failure: _Failure) -> bool:
    if isinstance(failure, events.ToolFailed):
        return failure.reason == "kind-not-served"
    return "no matches for kind" in failure.error


def _kind_defined_by(crd: Document) -> tuple[str, str]:
    return dig(crd.obj, "spec", "group"), dig(crd.obj, "spec", "names", "kind")
