"""The finding `not-exercised`: reports what was not tested, so that it is not mistaken for a pass."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from textwrap import shorten

from hookrace.analysis.coverage import NEVER_READY_REASON
from hookrace.checks.common.failed_starts import StartFailure, failed_start
from hookrace.checks.common.patches import correct_the_rules
from hookrace.checks.common.phrases import READ_THE_LOGS, join_names
from hookrace.checks.common.timeouts import locate_at_awaited_object, selector_changes_if_enforcer_timed_out
from hookrace.checks.common.uninstall_failures import uninstall_failures
from hookrace.checks.framework.caveats import stalled_sync
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Affected, Problem, Symptom, workload_title
from hookrace.checks.framework.rules import Reads, Rule
from hookrace.core import events, migration, phases
from hookrace.core.migration import LegacyKey
from hookrace.core.result import DRY_RUN_SKIP_REASON
from hookrace.install.probes import GIVE_A_PROBE, Obstacle
from hookrace.install.unstarted_servers import unstarted_servers
from hookrace.manifests.manifest import Webhook

RULE = Rule(
    "not-exercised",
    "error",
    description=(
        "A webhook, a webhook server or a part of a situation was not tested, so hookrace cannot say whether it works."
    ),
    how_detected=(
        "The API server's metrics show no call to the webhook, the webhook server did not run, or a situation timed "
        "out."
    ),
    how_to_fix=(
        "If no request reached a webhook, pass an object that it matches with --probe. If a server did not run, "
        "supply its image with --image. If a situation timed out, read the saved events."
    ),
    caveats=[],
    cancelled_if_webhook_called=True,
)

# For these values of `DeadlineMissed.reason`, an unfinished situation has a second, more specific symptom.
_SYMPTOMS_OF_A_TIMEOUT = {"rejected": Symptom.REJECTED_INSTALL, events.ALL_WEBHOOK_CALLS_FAIL: Symptom.FAILING_CALLS}


# Situations that could not finish.


@RULE.detects(Reads.INSTALL | Reads.UNTIL_SERVER_GIVEN_UP, phase=phases.RESTORE, caveats=[stalled_sync])
def restored_configuration_not_updated(evidence: Evidence) -> Iterator[Problem]:
    if not (start := failed_start(evidence, StartFailure.RESTORED_CONFIGURATION)):
        return
    affected = evidence.locate_at_configuration(start.webhooks[:1])
    yield Problem(
        affected,
        "hookrace restored the webhook configuration without its caBundle, to imitate a restore from a backup. The "
        "webhook server did not update the restored configuration, so the install did not come up: "
        f"{start.missed_deadline.text}. {start.container_failure.description}".strip(),
        "Make the server update an existing webhook configuration when it starts, and not only create a missing one.",
        start.events,
        what_is_untested="restore",
        key_detail="restore",
        makes_redundant=[*_symptoms_explained(affected), Symptom.SERVER_DOWN],
    )


@RULE.detects(phase=phases.UNINSTALL, caveats=[stalled_sync])
def uninstall_stuck_without_webhook_refusal(evidence: Evidence) -> Iterator[Problem]:
    failures = uninstall_failures(evidence)
    if not failures.left_behind or failures.blocking_refusals or failures.tool_failure:
        return
    affected = evidence.locate_at_configuration(evidence.webhooks[:1])
    left_behind = join_names(event.subject for event in failures.left_behind)
    yield Problem(
        affected,
        "The uninstall did not finish, although no webhook blocked it. These objects were not deleted: "
        f"{left_behind}. The steps after the uninstall were not tested.",
        "Look in the saved events for the finalizer that blocks the deletion. Make sure that the controller for that "
        "finalizer is removed last.",
        failures.left_behind[:4],
        what_is_untested="uninstall",
        key_detail="uninstall",
        legacy_keys=[migration.LEGACY_KEY_STUCK_UNINSTALL] if failures.refusals else [],
        makes_redundant=_symptoms_explained(affected),
    )


@RULE.detects(Reads.UPGRADE_FROM_EARLIER, caveats=[stalled_sync])
def earlier_version_did_not_start(evidence: Evidence) -> Iterator[Problem]:
    timeout = evidence.missed_deadline
    if not timeout or evidence.has_phase(phases.UPGRADE):
        return
    was_rejected = timeout.reason == "rejected"
    rejection = evidence.timeline.first(events.ObjectRejected) if was_rejected else None
    reason = shorten((rejection or timeout).text, 600)
    affected = locate_at_awaited_object(evidence, timeout, "the upgrade")
    yield Problem(
        affected,
        f"The upgrade was not tested, because the earlier version (--from) did not start: {reason}.",
        "Run `hookrace check` on the earlier version alone, and fix the findings that it reports.",
        [timeout],
        what_is_untested="upgrade",
        symptoms=[Symptom.REJECTED_INSTALL] if was_rejected else [],
        makes_redundant=_symptoms_explained(affected),
    )


@RULE.detects(Reads.ANY_TIMELINE)
def unfinished_situation(evidence: Evidence) -> Iterator[Problem]:
    """Report any timeout. This fallback problem is dropped if another problem explains the timeout."""
    timeout, situation = evidence.missed_deadline, evidence.situation
    if not timeout or selector_changes_if_enforcer_timed_out(evidence):
        return
    symptoms = [Symptom.UNFINISHED_SITUATION]
    if timeout.reason in _SYMPTOMS_OF_A_TIMEOUT:
        symptoms.append(_SYMPTOMS_OF_A_TIMEOUT[timeout.reason])
    targeted_release = evidence.timeline.targeted_release
    document = next(
        document
        for document in evidence.documents
        if document.file and targeted_release in ("", document.origin.release)
    )
    yield Problem(
        Affected.in_document(document, f"the {situation}"),
        f"The situation {situation} could not finish, so its remaining steps were not tested: {timeout.text}.",
        READ_THE_LOGS,
        [timeout],
        what_is_untested=situation,
        symptoms=symptoms,
        makes_redundant=[Symptom.NOTHING_PROBED],
    )


def _symptoms_explained(affected: Affected) -> list[Symptom]:
    """Return the symptoms that a problem about `affected` explains, so that they are not reported separately.

    A problem that names no server concerns the whole install. It therefore also explains why no webhook was tested.
    """
    return [Symptom.UNFINISHED_SITUATION] if affected.server else [Symptom.UNFINISHED_SITUATION, Symptom.NOTHING_PROBED]


# Webhooks that no request reached.


@RULE.detects(Reads.ANY_TIMELINE)
def webhooks_not_reached(evidence: Evidence) -> Iterator[Problem]:
    """Report each webhook as not reached, even a webhook that was called.

    This rule sees one timeline, so it cannot know whether another situation called the webhook. `checks/merging.py`
    sees all situations, and drops the problem of each webhook that any of them called.
    """
    timeline = evidence.timeline
    explained_by_other_rules = ("rejected", events.ALL_WEBHOOK_CALLS_FAIL, events.GITOPS_SYNC_STALLED)
    if any(timeout.reason in explained_by_other_rules for timeout in timeline.events(events.DeadlineMissed)):
        return
    broken = {key for event in timeline.events(events.ReleaseUp) for key in event.broken}
    misses = {miss.key: miss for miss in timeline.events(events.WebhookNotReached)}
    for webhook in evidence.webhooks:
        if webhook.key in broken or webhook.key in evidence.install.probe_plan.obstacle_by_webhook:
            continue
        if miss := misses.get(webhook.key):
            yield _not_reached(evidence, webhook, miss.message, GIVE_A_PROBE, [miss])
        else:
            yield _not_reached(
                evidence, webhook, NEVER_READY_REASON, "Fix the problem that kept the install from starting."
            )


@RULE.detects(Reads.INPUT)
def webhooks_without_a_probe(evidence: Evidence) -> Iterator[Problem]:
    """Report webhooks that some request could match, but for which hookrace cannot build a test request."""
    for webhook in evidence.webhooks:
        obstacle = evidence.install.probe_plan.obstacle_by_webhook.get(webhook.key)
        if obstacle and not obstacle.matches_nothing:
            yield _not_reached(evidence, webhook, obstacle.why, obstacle.fix)


def _not_reached(
    evidence: Evidence, webhook: Webhook, reason: str, advice: str, shown_by: Sequence[events.TimelineEvent] = ()
) -> Problem:
    return Problem(
        evidence.locate_at_configuration([webhook]),
        f"The webhook {webhook.name} was not tested, because no request reached it: {reason}.",
        advice,
        shown_by,
        what_is_untested=f"the webhook {webhook.name}",
        key_detail=webhook.key,
        legacy_keys=[_legacy_key_for_nothing_reached(evidence)],
        symptoms=[Symptom.NOTHING_PROBED, Symptom.SERVER_DOWN],
    )


def _legacy_key_for_nothing_reached(evidence: Evidence) -> LegacyKey:
    return migration.legacy_key_for_nothing_reached(
        evidence.locate_at_configuration(evidence.webhooks[:1]).object_part_of_key(release="")
    )


# Checks that tested nothing, and servers that did not run.


@RULE.detects(Reads.INPUT)
def no_webhook_can_match(evidence: Evidence) -> Iterator[Problem]:
    obstacles = _obstacles(evidence)
    matching_nothing = [obstacle for obstacle in obstacles if obstacle.matches_nothing]
    if not evidence.webhooks or len(matching_nothing) < len(evidence.webhooks):
        return
    summary = f"No request can match any webhook, so nothing was tested: {obstacles[0].why}."
    problem = _nothing_tested(evidence, summary, obstacles[0].fix)
    # This problem names only one cause. If there are several, `matches-nothing` reports each of them.
    if len({obstacle.why for obstacle in obstacles}) == 1:
        patch = correct_the_rules(evidence, evidence.webhooks)
        problem = replace(problem, patch=patch, makes_redundant=["matches-nothing"])
    yield problem


@RULE.detects(Reads.INPUT)
def every_situation_skipped(evidence: Evidence) -> Iterator[Problem]:
    some_webhook_has_a_probe = len(_obstacles(evidence)) < len(evidence.webhooks)
    if some_webhook_has_a_probe and not any(
        outcome.timeline or outcome.skipped == DRY_RUN_SKIP_REASON for outcome in evidence.outcomes
    ):
        reasons = "; ".join(
            f"{outcome.params.get('situation')} was skipped, because {outcome.skipped}" for outcome in evidence.outcomes
        )
        advice = "Select a different situation with --only, or omit --only to run all situations."
        yield _nothing_tested(evidence, f"Nothing was tested: {reasons}.", advice)


def _obstacles(evidence: Evidence) -> list[Obstacle]:
    """Return what keeps test requests from each webhook that has no probe."""
    obstacles = evidence.install.probe_plan.obstacle_by_webhook
    return [obstacles[webhook.key] for webhook in evidence.webhooks if webhook.key in obstacles]


def _nothing_tested(evidence: Evidence, summary: str, advice: str) -> Problem:
    return Problem(
        evidence.locate_at_configuration(evidence.webhooks),
        summary,
        advice,
        what_is_untested="any webhook",
        key_detail="nothing",
        legacy_keys=[_legacy_key_for_nothing_reached(evidence)],
    )


@RULE.detects(Reads.INPUT)
def servers_that_did_not_run(evidence: Evidence) -> Iterator[Problem]:
    for server in unstarted_servers(evidence.install):
        yield Problem(
            Affected.in_document(server.workload, "the webhooks", server=server.workload.ref),
            f"{workload_title(server.workload.ref)} did not run in this test, so its webhooks were not tested: "
            f"{server.why_considered_a_server}.",
            server.advice,
            what_is_untested=workload_title(server.workload.ref),
            key_detail="parked",  # Means "not started". Users accept findings by key, so the word cannot change.
        )


@RULE.detects(Reads.NOTHING_REGISTERED)
def no_webhook_registered(evidence: Evidence) -> Iterator[Problem]:
    if evidence.missed_deadline:
        return
    document = next(document for document in evidence.documents if document.file)
    yield Problem(
        Affected(["the install"], document.file, document.line, keyed_by_name=False),
        "Nothing was tested: your manifests declare no webhook, and the real images did not register one.",
        "Include the webhook configuration in the input. If the server registers its webhook at run time, include "
        "what it needs to do so, such as an RBAC permission, or a policy object with --then.",
        basis="observed",
        what_is_untested="any webhook",
        key_detail="all",
    )
