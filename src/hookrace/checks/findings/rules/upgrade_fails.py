"""The finding `upgrade-fails`."""

import re
from collections.abc import Iterator
from textwrap import shorten

from hookrace.analysis import common_advice
from hookrace.analysis.deadlocks import own_refusals
from hookrace.checks.findings import common_patches
from hookrace.checks.findings.evidence import Case, about, key_of, listed, short
from hookrace.checks.findings.meaning import Meaning
from hookrace.checks.findings.real_servers import KEEP_REGISTERED, UNREGISTERED
from hookrace.checks.findings.rules import install_fails
from hookrace.core import events
from hookrace.core.events import AboutDocument
from hookrace.core.kube import CONFIGURATION_KINDS, annotations_of, describe
from hookrace.core.result import Finding
from hookrace.manifests.manifest import Webhook

MEANING = Meaning(
    "upgrade interrupted",
    "The upgrade is refused, or never completes.",
    "The earlier release is installed, and upgraded by Helm or kubectl.",
    "Correct what the error names. Keep immutable fields and stored versions as they were.",
)
_ROLLBACK = "The rollback of an upgrade that stopped before its last hooks"
_FIXES_OF_THE_ORDER: dict[events.FailureReason, str] = {
    "webhook-call": (
        "Apply what the webhook must admit in a later step than the webhook's own changes, and give that with --then."
    ),
    "kind-not-served": "Apply the new CustomResourceDefinitions in an earlier step, and give the rest with --then.",
    "object-not-found": "Move the object that the error names ahead of the objects that need it.",
}
_FIXES = {
    r"storedVersions": (
        "Keep the old version in spec.versions until its objects are migrated and it is out of status.storedVersions."
    ),
    r"field is immutable|updates to statefulset spec": "Keep that field as it was, or give the object a new name.",
    r"conflict.*caBundle": common_advice.LEAVE_OUT_THE_BUNDLE,
    r"failed calling webhook|conversion webhook": _FIXES_OF_THE_ORDER["webhook-call"],
    r"webhooks\[\d+\]\.sideEffects: Required value": (
        "This release removes or renames a webhook. The injector of its caBundle (cert-manager since 1.21) co-owns the "
        "entry, so a server-side apply leaves an invalid stub of it. Keep the entry with rules: [], or give the "
        "configuration a new name."
    ),
    r"": "Correct what the error names.",
}


def find(case: Case) -> Iterator[Finding]:
    timeline = case.timeline
    failures = [each for each in timeline.of(events.ReleaseFailed) if each.verb in ("upgrade", "rollback")]
    for failed in failures:
        fix = next(fix for pattern, fix in _FIXES.items() if re.search(pattern, failed.error))
        which = "The upgrade" if failed.verb == "upgrade" else _ROLLBACK
        summary = f"{which} is refused: {shorten(failed.error, 600)}"
        finding = about(failed, "upgrade-fails", "error", [failed.subject or "the release"], summary, fix)
        if fix == common_advice.LEAVE_OUT_THE_BUNDLE:  # in every configuration, since the tool stops at the first
            filled = [each for each in case.webhooks if _is_filled_by_another(each, failed)]
            finding = common_patches.with_fix(case, finding, common_patches.without_placeholders(filled))
        yield _keyed(finding, "refused" if failed.verb == "upgrade" else "rollback", failed.namespace)
    if not failures:
        yield from _needs_a_second_try(case)
    missed = timeline.first(events.DeadlineMissed)
    if not missed or failures or (missed.reason == "rejected" and any(install_fails.find(case))):
        return
    if missed.reason in ("broken", "no-room") and timeline.action("upgrade"):  # another rule says why
        return
    at = next((each for each in case.documents if each.file and each.ref[1:] == missed.ref[1:]), case.documents[-1])
    located = AboutDocument(index=missed.index, file=at.file, line=at.line, release=timeline.focus or at.origin.release)
    if not timeline.action("upgrade"):
        why = next(
            (each.text for each in timeline.of(events.ObjectRejected) if missed.reason == "rejected"), missed.text
        )
        summary = f"The earlier release did not come up, so the upgrade was not tested: {shorten(why, 600)}."
        fix = "Check that release by itself, and correct what that finds."
        finding = about(located, "not-exercised", "error", ["the upgrade"], summary, fix)
        yield finding.model_copy(update={"untested": "upgrade"})
        return
    which = _ROLLBACK if timeline.action("roll-back") else "The upgrade"
    summary, fix = f"{which} never completes: {missed.text}.", "Read the saved logs and events."
    if refusals := own_refusals(timeline):
        summary += f" {refusals[-1].webhook} refuses the {refusals[-1].resource} of its own server."
        fix = common_advice.exclude_namespaces([refusals[-1].namespace], which=refusals[-1].webhook)
    elif missed.ref.kind in CONFIGURATION_KINDS and missed.reason == "answer":
        summary, fix = f"After the upgrade, {UNREGISTERED}", KEEP_REGISTERED
    elif calls := [each for each in timeline.of(events.Admission) if each.call_failed and each.error]:
        summary += f" The last call failed: {short(calls[-1].error)}"
    finding = about(located, "upgrade-fails", "error", [missed.subject or "the release"], summary, fix)
    yield _keyed(finding, "incomplete", missed.namespace)


def _needs_a_second_try(case: Case) -> Iterator[Finding]:
    """The user's tool ended in failure, and the upgrade went through only because hookrace tried again."""
    began = case.timeline.action("upgrade")
    failures = case.timeline.of(events.ToolFailed, after=began.t) if began else []
    for reason, fix in _FIXES_OF_THE_ORDER.items():
        if same := [failure for failure in failures if failure.reason == reason]:
            first = same[0]
            summary = (
                f"The upgrade needs a second try: {first.tool} fails at {listed(failure.subject for failure in same)}: "
                f"{shorten(first.error, 600)}"
            )
            finding = about(first, "upgrade-fails", "error", [first.subject], summary, fix)
            yield finding.model_copy(update={"key": f"{reason}/{first.namespace}".rstrip("/")})


def _is_filled_by_another(webhook: Webhook, failed: events.ReleaseFailed) -> bool:
    holder = webhook.configuration
    is_injected = any("/inject-" in each for each in annotations_of(holder.obj))
    return is_injected or describe(holder.obj) == failed.subject or holder.ref.name in failed.error


def _keyed(finding: Finding, how: str, namespace: str) -> Finding:
    """The first release's key had neither, so accepting one failure hid the next."""
    return finding.model_copy(update={"key": f"{how}/{namespace}".rstrip("/"), "earlier_keys": [key_of(finding, "")]})
