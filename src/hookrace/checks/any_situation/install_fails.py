"""The finding `install-fails`: an object is rejected, or is applied before an object that it depends on."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from textwrap import shorten

from hookrace.checks.any_situation.release_collisions import (
    collision_problem,
    is_refused_as_owned,
    objects_that_collide,
)
from hookrace.checks.common.install_order import (
    OrderMistake,
    WrittenTooEarly,
    objects_written_too_early,
    unexplained_tool_failures,
)
from hookrace.checks.common.patches import NO_PATCH_FOR_ORDERING, remove_ca_bundles, remove_conversion_ca_bundle
from hookrace.checks.common.phrases import CORRECT_THE_ERROR, join_names
from hookrace.checks.common.stalled_syncs import move_secrets_into_wave, unexplained_stalled_sync
from hookrace.checks.common.timeouts import describe_what_is_untested
from hookrace.checks.framework.caveats import DEPLOY_TOOL_CAVEATS
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Affected, Patch, Problem, Symptom
from hookrace.checks.framework.rules import Reads, Rule
from hookrace.core import events
from hookrace.core.error_classifier import WriteError
from hookrace.core.kube import describe, version_of
from hookrace.core.migration import LegacyKey
from hookrace.installers.apply_status import rejection_of
from hookrace.manifests.conversion_bundles import has_placeholder_bundle

RULE = Rule(
    "install-fails",
    "error",
    description=(
        "The install fails, because the API server rejects an object, or because an object is applied before "
        "something that it depends on."
    ),
    how_detected=(
        "An object is rejected and your deploy tool does not retry it successfully, or a GitOps sync makes no "
        "progress for 35 s."
    ),
    how_to_fix=CORRECT_THE_ERROR,
    makes_redundant=[Symptom.REJECTED_INSTALL],
    caveats=DEPLOY_TOOL_CAVEATS,
    listed_first=True,
)

# The summary and the advice for each mistake. {needed} is the Namespace or the CRDs, and {early} is the objects that
# depend on them. {how_to_order} is the deploy tool's ordering advice.
_ORDER_MISTAKES = {
    OrderMistake.NAMESPACE_COMES_LATER: (
        "The install fails because kubectl applies objects in file order, and {needed} comes after {early}.",
        "Move {needed} before the objects that belong to it. kubectl reads the files of a folder in alphabetical "
        "order.",
    ),
    OrderMistake.CRD_IN_THE_SAME_APPLY: (
        "kubectl looks up every kind before it creates anything, so one `kubectl apply` cannot create both "
        '{needed} and {early}. It fails with "no matches for kind".',
        "Apply {early} in a later step than {needed}. {how_to_order}",
    ),
    OrderMistake.CRD_IN_THE_TEMPLATES: (
        "The install fails because Helm looks up the kind of {early} before it creates {needed}, which is in the "
        "chart's templates/ folder.",
        "Move {needed} to the chart's crds/ folder, or to a release that is installed first.",
    ),
    OrderMistake.CRD_HAS_A_PLACEHOLDER: (
        "The API server does not serve {needed} while the caBundle of its conversion webhook is a placeholder. "
        "So the install fails at {early}.",
        "Remove caBundle from {needed}, so that only the CA injector writes that field.",
    ),
    OrderMistake.HELM_DOES_NOT_WAIT: (
        "The install failed because Helm applied {early} before the API server served {needed}. This is a race "
        "condition in Helm: without --wait, Helm 4 does not wait for a chart's CRDs (helm/helm#32671). The failure "
        "is more likely with many or large CRDs, or with a busy API server. hookrace retried the install so that the "
        "remaining tests could run.",
        "Install with `helm install --wait` and accept this finding, or move the CRDs to a separate release that is "
        "installed first.",
    ),
}


@RULE.detects(Reads.ANY_TIMELINE)
def writes_that_need_a_second_try(evidence: Evidence) -> Iterator[Problem]:
    for failure in unexplained_tool_failures(evidence):
        yield Problem(
            Affected.from_event(failure),
            f"{failure.tool} fails to apply {failure.subject}, and succeeds only when it is run a second time: "
            f"{shorten(failure.error, 600)}",
            f"First create the object that the error message mentions, or apply {failure.subject} in a later step.",
            [failure],
            key_detail=failure.namespace,
        )


@RULE.detects(Reads.ANY_TIMELINE)
def mistakes_in_the_order(evidence: Evidence) -> Iterator[Problem]:
    """Yield one problem for each ordering mistake in each release, however many objects the mistake affects."""
    by_mistake: dict[tuple[str, OrderMistake], list[WrittenTooEarly]] = defaultdict(list)
    for too_early in objects_written_too_early(evidence):
        by_mistake[too_early.document.origin.release, too_early.mistake].append(too_early)
    for (release, mistake), objects in by_mistake.items():
        yield _order_mistake(evidence, release, mistake, objects)


@RULE.detects(Reads.ANY_TIMELINE)
def sync_that_stalls(evidence: Evidence) -> Iterator[Problem]:
    sync = unexplained_stalled_sync(evidence)
    if sync and not sync.is_refused_after_restore:
        # Whether an unserved version stalls a sync or is rejected depends on timing, so both get one key.
        version_advice = _unserved_version_advice(evidence, sync.stall)
        stall_key = f"sync/{sync.stall.namespace}".rstrip("/")
        yield Problem(
            Affected.from_event(sync.stall),
            sync.description,
            version_advice or sync.advice,
            [sync.stall, sync.missed_deadline, *sync.failed_mounts[-1:]],
            move_secrets_into_wave(evidence, sync),
            what_is_untested=describe_what_is_untested(evidence),
            key_detail=sync.stall.namespace if version_advice else stall_key,
            legacy_keys=[LegacyKey(detail_part=stall_key)] if version_advice else [],
        )


@RULE.detects(Reads.ANY_TIMELINE)
def rejected_objects(evidence: Evidence) -> Iterator[Problem]:
    if not (rejections := evidence.timeline.events(events.ObjectRejected)):
        return
    explained = {early.failure.index for early in objects_written_too_early(evidence) if early.failure}
    of_unknown_kinds: dict[tuple[str, str], list[events.ObjectRejected]] = defaultdict(list)
    colliding = objects_that_collide(evidence)
    if collisions := [rejection for rejection in rejections if is_refused_as_owned(rejection, colliding)]:
        explained |= {rejection.index for rejection in collisions}
        yield collision_problem(collisions[0], colliding)
    for rejection in rejections:
        if rejection.index in explained or not evidence.concerns_current_version(rejection):
            continue
        if _unknown_kind_advice(evidence, rejection):
            of_unknown_kinds[rejection.release, rejection.ref.group].append(rejection)
        else:
            yield Problem(
                Affected.from_event(rejection),
                _describe_rejection(rejection),
                CORRECT_THE_ERROR,
                [rejection],
                _patch_for_rejection(evidence, rejection),
                key_detail=rejection.namespace,
            )
    for first, *others in of_unknown_kinds.values():
        other_names = join_names(other.subject for other in others if other.ref != first.ref)
        yield Problem(
            Affected.from_event(first),
            _describe_rejection(first) + (f". The same holds for {other_names}." if other_names else ""),
            _unknown_kind_advice(evidence, first),
            [first, *others[:5]],
            NO_PATCH_FOR_ORDERING,
            key_detail=first.namespace,
        )


def _unknown_kind_advice(evidence: Evidence, rejection: events.ObjectRejected) -> str:
    """Return the deploy tool's own advice, if it has any and the object was rejected for its unknown kind."""
    if WriteError.UNKNOWN_KIND not in rejection.classified.write_errors:
        return ""
    documents = (document for document in evidence.documents if document.ref == rejection.ref)
    tools_advice = next((document.origin.deploy_tool.unknown_kind_advice for document in documents), "")
    return _unserved_version_advice(evidence, rejection) or tools_advice


def _unserved_version_advice(evidence: Evidence, failure: events.EventWithError) -> str:
    """Return advice if the input has the CRD of the failed object, and that CRD does not serve the object's version."""
    ref = failure.ref
    crd, document = (
        evidence.manifest.crds.get((ref.group, ref.kind)),
        evidence.manifest.find(ref.kind, ref.name, ref.namespace, ref.group),
    )
    if not crd or not document:
        return ""
    served = [version["name"] for version in crd["spec"]["versions"] if version.get("served")]
    if version_of(document.obj) in served:
        return ""
    return (
        f"{describe(crd)} does not serve the version {version_of(document.obj)}. Use one that it serves "
        f"({', '.join(served) or 'it has none'}), or install a CRD that serves this version."
    )


@RULE.detects(Reads.INPUT)
def bundles_that_olm_refuses(evidence: Evidence) -> Iterator[Problem]:
    """Report OLM's refusals without a cluster too, so that a dry run of such a bundle fails."""
    for document in evidence.manifest.documents:
        if reason := document.origin.tool_rejection_reason:
            rejection = rejection_of(document, reason, by="OLM")
            yield Problem(
                Affected.from_event(rejection),
                _describe_rejection(rejection),
                CORRECT_THE_ERROR,
                patch=_patch_for_rejection(evidence, rejection),
                key_detail=rejection.namespace,
            )


def _order_mistake(
    evidence: Evidence, release: str, mistake: OrderMistake, objects: Sequence[WrittenTooEarly]
) -> Problem:
    """Return a single problem for all the objects of a release that fail because of the same mistake."""
    needed, patch = [too_early.prerequisite for too_early in objects], NO_PATCH_FOR_ORDERING
    if mistake is OrderMistake.CRD_HAS_A_PLACEHOLDER:
        # The tool stops at the first CRD with a placeholder. Patch all such CRDs, or the next one would fail instead.
        in_release = [document for document in evidence.documents if document.origin.release == release]
        needed += [document for document in in_release if has_placeholder_bundle(document.obj)]
        patch = Patch([remove_conversion_ca_bundle(crd.obj) for crd in needed])
    needed_names = join_names(describe(document.obj) for document in needed)
    early_names = join_names(describe(too_early.document.obj) for too_early in objects)
    how_to_order = objects[0].document.origin.deploy_tool.ordering_advice
    summary, advice = (
        text.format(needed=needed_names, early=early_names, how_to_order=how_to_order)
        for text in _ORDER_MISTAKES[mistake]
    )
    # Helm's race can hit any of the CRDs, so the key names none of them. A key must be the same in every run.
    name = "the CRDs" if mistake is OrderMistake.HELM_DOES_NOT_WAIT else describe(needed[0].obj)
    failures = [too_early.failure for too_early in objects if too_early.failure]
    has_stalled = any(isinstance(failure, events.SyncStalled) for failure in failures)
    return Problem(
        Affected([name], needed[0].file, needed[0].line, release=release),
        summary,
        advice,
        [*failures, evidence.missed_deadline] if has_stalled and evidence.missed_deadline else failures,
        patch,
        what_is_untested=describe_what_is_untested(evidence) if has_stalled else "",
        key_detail=mistake.value,
        # Older hookrace versions reported a separate finding for each rejected object.
        legacy_keys=[
            LegacyKey(
                detail_part=failure.namespace,
                object_part=Affected.from_event(failure).object_part_of_key(failure.release),
            )
            for failure in failures
            if isinstance(failure, events.ObjectRejected)
        ],
    )


def _describe_rejection(rejection: events.ObjectRejected) -> str:
    error = shorten(rejection.error, 600)
    if rejection.by == "its own container":
        return f"The install fails because the container of {rejection.subject} keeps failing: {error}"
    return f"The install fails because {rejection.by} rejects {rejection.subject}: {error}"


def _patch_for_rejection(evidence: Evidence, rejection: events.ObjectRejected) -> Patch:
    webhooks = [webhook for webhook in evidence.webhooks if rejection.ref == webhook.configuration.ref]
    patch = remove_ca_bundles(webhooks)
    if patch.objects and WriteError.CA_BUNDLE in rejection.classified.write_errors:
        return patch
    return Patch(no_patch_reason="only you know the correct value for the rejected object")
