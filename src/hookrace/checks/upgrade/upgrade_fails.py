"""The finding `upgrade-fails`: the upgrade is rejected, or never completes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from textwrap import shorten

from hookrace.analysis import common_advice
from hookrace.analysis.blocked_servers import namespace_of_request, refusals_by_own_webhook
from hookrace.checks.common.patches import remove_ca_bundles
from hookrace.checks.common.phrases import (
    CORRECT_THE_ERROR,
    KEEP_WEBHOOK_REGISTERED,
    NO_LONGER_REGISTERED,
    READ_THE_LOGS,
    join_names,
    quote_call_error,
)
from hookrace.checks.common.rule_assumptions import certificate_assumption
from hookrace.checks.common.timeouts import locate_at_awaited_object
from hookrace.checks.common.unrun_jobs import UnrunJobs
from hookrace.checks.framework.caveats import DEPLOY_TOOL_CAVEATS
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Affected, Problem, Symptom
from hookrace.checks.framework.rules import Reads, Rule
from hookrace.core import events, migration, phases
from hookrace.core.error_classifier import WriteError
from hookrace.core.kube import CONFIGURATION_KINDS, Object, annotations_of
from hookrace.manifests.manifest import Webhook

_ROLLBACK = "The rollback of an upgrade that was interrupted before its post-upgrade hooks"
# In this advice, {how_to_order} is the deploy tool's ordering advice.
_ADVICE_FOR_A_SECOND_TRY: dict[events.FailureReason, str] = {
    "webhook-call": (
        "Apply the objects that the webhook intercepts in a later step than the changes to the webhook itself. "
        "{how_to_order}"
    ),
    "kind-not-served": (
        "Apply the new CustomResourceDefinitions first, and the other objects in a later step. {how_to_order}"
    ),
    "object-not-found": "Move the object that the error message mentions before the objects that depend on it.",
}
_ADVICE_FOR_A_REJECTION = {
    WriteError.STORED_VERSION: (
        "Keep the old API version in spec.versions until its objects are migrated and it is removed from "
        "status.storedVersions."
    ),
    WriteError.STORED_OBJECT: (
        "One such object blocks the upgrade until someone changes or deletes it. Keep accepting the values that the "
        "earlier schema allowed, or make the change in a new API version."
    ),
    WriteError.IMMUTABLE_FIELD: (
        "Do not change the immutable field, or give the object a new name so that it is recreated."
    ),
    WriteError.CA_BUNDLE_CONFLICT: common_advice.LEAVE_OUT_THE_BUNDLE,
    WriteError.WEBHOOK_CALL: _ADVICE_FOR_A_SECOND_TRY["webhook-call"],
    WriteError.WEBHOOK_STUB: (
        "This version removes or renames a webhook. The CA injector (cert-manager since 1.21) co-owns that webhook's "
        "entry, so a server-side apply leaves an incomplete, invalid entry behind. Keep the entry with rules: [], or "
        "give the webhook configuration a new name."
    ),
}


def _rejected_objects(evidence: Evidence, problem: Problem) -> Iterator[Object]:
    for document in evidence.documents:
        if any(event.ref == document.ref for event in problem.events):
            yield document.obj


RULE = Rule(
    "upgrade-fails",
    "error",
    situations=["upgrade", "interrupted"],
    description="The API server rejects the upgrade, or the upgrade never completes.",
    how_detected=(
        "hookrace installs the earlier version that --from names, or else the current version, and then upgrades it "
        "with your deploy tool."
    ),
    how_to_fix=(
        "Fix the cause that the error message describes. Do not change immutable fields, and do not remove a CRD "
        "version that still has stored objects."
    ),
    makes_redundant=[Symptom.UNFINISHED_SITUATION, Symptom.NOTHING_PROBED],
    caveats=[*DEPLOY_TOOL_CAVEATS, UnrunJobs(_rejected_objects, hooks=["pre-upgrade"])],
)


@RULE.detects(Reads.UPGRADE)
def rejected_upgrades(evidence: Evidence) -> Iterator[Problem]:
    """Yield a problem for each rejected object. Conflicts over caBundles have one cause and one fix, so they merge."""
    failures = _tool_failures(evidence)
    conflicts = [failure for failure in failures if _known_error(failure) is WriteError.CA_BUNDLE_CONFLICT]
    for failure in failures:
        if failure not in conflicts:
            yield _rejection(evidence, failure)
    if conflicts:
        yield _ca_bundle_conflict(evidence, sorted(conflicts, key=lambda failure: failure.subject))


def _known_error(failure: events.ReleaseFailed) -> WriteError | None:
    return next((error for error in failure.classified.write_errors if error in _ADVICE_FOR_A_REJECTION), None)


def _rejection(evidence: Evidence, failure: events.ReleaseFailed) -> Problem:
    is_rollback, error = failure.verb == "rollback", _known_error(failure)
    advice = _for_the_tool(evidence, _ADVICE_FOR_A_REJECTION[error], failure) if error else CORRECT_THE_ERROR
    if not error and failure.classified.conflict:
        _, field = failure.classified.conflict
        advice = f"Leave {field} and any other conflicting field out of the manifest, because a program writes them."
        if failure.ref and failure.ref.kind == "Secret":  # A TLS Secret is invalid without its keys.
            advice = (
                "A program fills this Secret at run time, so the manifest must not set its data back. Let the program "
                "create the Secret, or render its live data with `lookup` if it is in a chart."
            )
    return Problem(
        Affected.from_event(failure, failure.subject or "the release"),
        f"{_ROLLBACK if is_rollback else 'The upgrade'} is rejected: {shorten(failure.error, 600)}",
        advice,
        [failure],
        key_detail=_key_detail("rollback" if is_rollback else "refused", failure),
        legacy_keys=[migration.LEGACY_KEY_WITHOUT_DETAIL],
    )


def _ca_bundle_conflict(evidence: Evidence, failures: Sequence[events.ReleaseFailed]) -> Problem:
    first, *others = (_rejection(evidence, failure) for failure in failures)
    # The tool may stop at the first conflict. Patch every affected configuration, or the next one would fail instead.
    conflicting = [
        webhook for webhook in evidence.webhooks if any(_has_other_writer(webhook, failure) for failure in failures)
    ]
    assumptions = [certificate_assumption(evidence.server_of(webhook)) for webhook in conflicting]
    summary, legacy_keys = first.summary, list(first.legacy_keys)
    if others:
        names = join_names(other.affected.names[0] for other in others)
        summary = f"{summary.rstrip('.')}. The same happens to {names}."
    for other in others:
        owner = other.affected.object_part_of_key(other.affected.release)
        legacy_keys.append(migration.LegacyKey(detail_part=other.key_detail, object_part=owner))
    return replace(
        first,
        summary=summary,
        events=failures,
        patch=remove_ca_bundles(conflicting),
        assumption=next(filter(None, assumptions), None),
        legacy_keys=legacy_keys,
    )


@RULE.detects(Reads.UPGRADE, phase=phases.UPGRADE)
def upgrades_that_need_a_second_try(evidence: Evidence) -> Iterator[Problem]:
    """Report an upgrade in which the deploy tool failed, and that succeeded only because hookrace retried it."""
    if _tool_failures(evidence):
        return
    failed_tries = evidence.events_since(phases.UPGRADE, events.ToolFailed)
    for reason, advice in _ADVICE_FOR_A_SECOND_TRY.items():
        if failures := [failure for failure in failed_tries if failure.reason == reason]:
            first, objects = failures[0], join_names(failure.subject for failure in failures)
            yield Problem(
                Affected.from_event(first),
                f"The upgrade succeeds only when it is run a second time. {first.tool} first fails to apply "
                f"{objects}: {shorten(first.error, 600)}",
                _for_the_tool(evidence, advice, first),
                [first],
                key_detail=_key_detail(reason, first),
            )


@RULE.detects(Reads.UPGRADE, phase=phases.UPGRADE)
def upgrade_that_never_completes(evidence: Evidence) -> Iterator[Problem]:
    timeout = evidence.missed_deadline
    # `upgrade-gap` reports calls that always fail, and `rollout-stuck` an unschedulable pod ("no-room").
    if not timeout or timeout.reason in (events.ALL_WEBHOOK_CALLS_FAIL, "no-room") or _tool_failures(evidence):
        return
    summary, advice = _explain_timeout(evidence, timeout)
    yield Problem(
        locate_at_awaited_object(evidence, timeout, timeout.subject or "the release"),
        summary,
        advice,
        [timeout],
        key_detail=_key_detail("incomplete", timeout),
        legacy_keys=[migration.LEGACY_KEY_WITHOUT_DETAIL],
        symptoms=[Symptom.REJECTED_INSTALL] if timeout.reason == "rejected" else [],
    )


def _for_the_tool(evidence: Evidence, advice: str, failure: events.TimelineEvent) -> str:
    return advice.format(how_to_order=evidence.deploy_tool_of(failure.ref).ordering_advice)


def _explain_timeout(evidence: Evidence, timeout: events.DeadlineMissed) -> tuple[str, str]:
    """Return the summary and the advice."""
    summary = f"{_ROLLBACK if evidence.has_phase(phases.ROLL_BACK) else 'The upgrade'} never completes: {timeout.text}."
    if refusals := refusals_by_own_webhook(evidence.timeline):
        last = refusals[-1]
        advice = common_advice.exclude_namespaces([namespace_of_request(last)], which=last.webhook)
        return f"{summary} The webhook {last.webhook} blocks the {last.resource} that its own server needs.", advice
    if timeout.ref.kind in CONFIGURATION_KINDS and timeout.reason == "answer":
        return f"After the upgrade, {NO_LONGER_REGISTERED}", KEEP_WEBHOOK_REGISTERED
    if calls := [call for call in evidence.timeline.events(events.Admission) if call.call_failed and call.error]:
        summary += f" The last call failed: {quote_call_error(calls[-1].error)}"
    return summary, READ_THE_LOGS


def _tool_failures(evidence: Evidence) -> list[events.ReleaseFailed]:
    return [
        failure for failure in evidence.timeline.events(events.ReleaseFailed) if failure.verb in ("upgrade", "rollback")
    ]


def _has_other_writer(webhook: Webhook, failure: events.ReleaseFailed) -> bool:
    """Return True if a program other than the deploy tool writes the webhook's caBundle."""
    configuration = webhook.configuration
    is_injected = any("/inject-" in annotation for annotation in annotations_of(configuration.obj))
    return is_injected or failure.ref == configuration.ref or configuration.ref.name in failure.error


def _key_detail(kind_of_failure: str, event: events.TimelineEvent) -> str:
    return f"{kind_of_failure}/{event.namespace}".rstrip("/")
