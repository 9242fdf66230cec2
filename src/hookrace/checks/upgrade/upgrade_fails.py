"""The finding `upgrade-fails`: the upgrade is rejected, or never completes."""

from collections.abc import Iterator
from textwrap import shorten

from hookrace.analysis import common_advice
from hookrace.analysis.blocked_servers import self_refusals
from hookrace.checks.common.patches import remove_ca_bundles
from hookrace.checks.common.phrases import (
    CORRECT_THE_ERROR,
    KEEP_IT_REGISTERED,
    NO_LONGER_REGISTERED,
    READ_THE_LOGS,
    join_names,
    quote_call_error,
)
from hookrace.checks.common.timeouts import at_awaited_document
from hookrace.checks.common.unrun_jobs import UnrunJobs
from hookrace.checks.framework.caveats import DEPLOY_TOOL_CAVEATS
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Affected, Problem, Symptom
from hookrace.checks.framework.rules import Reads, Rule
from hookrace.core import events, migration, phases
from hookrace.core.error_classifier import WriteError
from hookrace.core.kube import CONFIGURATION_KINDS, Object, annotations_of
from hookrace.manifests.manifest import Webhook

_ROLLBACK = "The rollback of an upgrade that stopped before its last hooks"
_ADVICE_FOR_A_SECOND_TRY: dict[events.FailureReason, str] = {
    "webhook-call": (
        "Apply what the webhook must admit in a later step than the webhook's own changes, and give that with --then."
    ),
    "kind-not-served": "Apply the new CustomResourceDefinitions in an earlier step, and give the rest with --then.",
    "object-not-found": "Move the object that the error names ahead of the objects that need it.",
}
_ADVICE_FOR_A_REJECTION = {
    WriteError.STORED_VERSION: (
        "Keep the old version in spec.versions until its objects are migrated and it is out of status.storedVersions."
    ),
    WriteError.IMMUTABLE_FIELD: "Keep that field as it was, or give the object a new name.",
    WriteError.CA_BUNDLE_CONFLICT: common_advice.LEAVE_OUT_THE_BUNDLE,
    WriteError.WEBHOOK_CALL: _ADVICE_FOR_A_SECOND_TRY["webhook-call"],
    WriteError.WEBHOOK_STUB: (
        "This release removes or renames a webhook. The injector of its caBundle (cert-manager since 1.21) co-owns the "
        "entry, so a server-side apply leaves an invalid stub of it. Keep the entry with rules: [], or give the "
        "configuration a new name."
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
    means="The upgrade is refused, or never completes.",
    shown="The earlier release is installed, and upgraded by Helm or kubectl.",
    fix="Correct what the error names. Keep immutable fields and stored versions as they were.",
    makes_redundant=[Symptom.UNFINISHED_SITUATION, Symptom.NOTHING_PROBED],
    caveats=[*DEPLOY_TOOL_CAVEATS, UnrunJobs(_rejected_objects, hooks=["pre-upgrade"])],
)


@RULE.detects(Reads.UPGRADE)
def rejected_upgrades(evidence: Evidence) -> Iterator[Problem]:
    for failure in _tool_failures(evidence):
        is_rollback = failure.verb == "rollback"
        error = next((error for error in failure.classified.write_errors if error in _ADVICE_FOR_A_REJECTION), None)
        patch = None
        if error is WriteError.CA_BUNDLE_CONFLICT:
            # The tool stops at the first configuration, and the others would fail next.
            patch = remove_ca_bundles([webhook for webhook in evidence.webhooks if _has_other_writer(webhook, failure)])
        yield Problem(
            Affected.from_event(failure, failure.subject or "the release"),
            f"{_ROLLBACK if is_rollback else 'The upgrade'} is refused: {shorten(failure.error, 600)}",
            _ADVICE_FOR_A_REJECTION[error] if error else CORRECT_THE_ERROR,
            [failure],
            patch,
            key_detail=_key_detail("rollback" if is_rollback else "refused", failure),
            earlier_keys=[migration.WITHOUT_DETAIL],
        )


@RULE.detects(Reads.UPGRADE, phase=phases.UPGRADE)
def upgrades_that_need_a_second_try(evidence: Evidence) -> Iterator[Problem]:
    """The user's tool ended in failure, and the upgrade went through only because hookrace tried again."""
    if _tool_failures(evidence):
        return
    failed_tries = evidence.events_since(phases.UPGRADE, events.ToolFailed)
    for reason, advice in _ADVICE_FOR_A_SECOND_TRY.items():
        if failures := [failure for failure in failed_tries if failure.reason == reason]:
            first, objects = failures[0], join_names(failure.subject for failure in failures)
            yield Problem(
                Affected.from_event(first),
                f"The upgrade needs a second try: {first.tool} fails at {objects}: {shorten(first.error, 600)}",
                advice,
                [first],
                key_detail=_key_detail(reason, first),
            )


@RULE.detects(Reads.UPGRADE, phase=phases.UPGRADE)
def upgrade_that_never_completes(evidence: Evidence) -> Iterator[Problem]:
    timeout = evidence.timeout
    # Calls that always fail, and a pod that fits on no node, are problems of their own.
    if not timeout or timeout.reason in ("broken", "no-room") or _tool_failures(evidence):
        return
    summary, advice = _explain_timeout(evidence, timeout)
    yield Problem(
        at_awaited_document(evidence, timeout, timeout.subject or "the release"),
        summary,
        advice,
        [timeout],
        key_detail=_key_detail("incomplete", timeout),
        earlier_keys=[migration.WITHOUT_DETAIL],
        symptoms=[Symptom.REJECTED_INSTALL] if timeout.reason == "rejected" else [],
    )


def _explain_timeout(evidence: Evidence, timeout: events.DeadlineMissed) -> tuple[str, str]:
    """Return the summary and the advice."""
    summary = f"{_ROLLBACK if evidence.has_phase(phases.ROLL_BACK) else 'The upgrade'} never completes: {timeout.text}."
    if refusals := self_refusals(evidence.timeline):
        last = refusals[-1]
        advice = common_advice.exclude_namespaces([last.namespace], which=last.webhook)
        return f"{summary} {last.webhook} refuses the {last.resource} of its own server.", advice
    if timeout.ref.kind in CONFIGURATION_KINDS and timeout.reason == "answer":
        return f"After the upgrade, {NO_LONGER_REGISTERED}", KEEP_IT_REGISTERED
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


def _key_detail(kind_of_failure: str, event: events.Observed) -> str:
    return f"{kind_of_failure}/{event.namespace}".rstrip("/")
