"""The finding `not-exercised`: what was not tested must not read as passed."""

from collections.abc import Iterator, Sequence
from textwrap import shorten

from hookrace.analysis.coverage import NEVER_UP
from hookrace.checks.common.failed_starts import StartFailure, failed_start
from hookrace.checks.common.phrases import READ_THE_LOGS, join_names
from hookrace.checks.common.timeouts import at_awaited_document, selector_changes_against_enforcer
from hookrace.checks.common.uninstall_failures import uninstall_failures
from hookrace.checks.framework.caveats import stalled_sync
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Affected, Problem, Symptom, workload_title
from hookrace.checks.framework.rules import Reads, Rule
from hookrace.core import events, migration, phases
from hookrace.core.migration import EarlierKey
from hookrace.install.probes import GIVE_A_PROBE
from hookrace.install.unstarted_servers import unstarted_servers
from hookrace.manifests.manifest import Webhook

RULE = Rule(
    "not-exercised",
    "error",
    means="A webhook, a server or a part of a situation was not tested. So nothing is known of it.",
    shown="The API server's call counter for the webhook never rose, the server did not run, or a wait ran out.",
    fix="Give an object that the webhook takes with --probe, run the server with --image, or read the saved events.",
    caveats=[],
    disproved_by_a_call=True,
)

# The more specific symptom of a timeout that has one of these reasons.
_SYMPTOMS_OF_A_TIMEOUT = {"rejected": Symptom.REJECTED_INSTALL, "broken": Symptom.FAILING_CALLS}


# Situations that could not finish.


@RULE.detects(Reads.INSTALL | Reads.ABANDONED_START, phase=phases.RESTORE, caveats=[stalled_sync])
def restored_configuration_not_taken_over(evidence: Evidence) -> Iterator[Problem]:
    if not (start := failed_start(evidence, StartFailure.RESTORED_CONFIGURATION)):
        return
    affected = evidence.at_webhooks(start.webhooks[:1])
    yield Problem(
        affected,
        "Its server did not take over a restored configuration, which here has no caBundle: "
        f"{start.timeout.text}. {start.container.description}".strip(),
        "Have the server bring an existing configuration up to date as it starts.",
        start.events,
        untested="restore",
        key_detail="restore",
        makes_redundant=[*_explains_the_end(affected), Symptom.SERVER_DOWN],
    )


@RULE.detects(phase=phases.UNINSTALL, caveats=[stalled_sync])
def uninstall_held_by_something_else(evidence: Evidence) -> Iterator[Problem]:
    failures = uninstall_failures(evidence)
    if not failures.left_behind or failures.blocking_refusals or failures.tool_failure:
        return
    affected = evidence.at_webhooks(evidence.webhooks[:1])
    left_behind = join_names(event.subject for event in failures.left_behind)
    yield Problem(
        affected,
        f"The uninstall did not finish, though no webhook refused anything: {left_behind} stayed. "
        "What follows it was not tested.",
        "Read the saved events for the finalizer that holds it, and see that its controller goes last.",
        failures.left_behind[:4],
        untested="uninstall",
        key_detail="uninstall",
        earlier_keys=[migration.AS_STUCK_UNINSTALL] if failures.refusals else [],
        makes_redundant=_explains_the_end(affected),
    )


@RULE.detects(Reads.UPGRADE_FROM_EARLIER, caveats=[stalled_sync])
def earlier_release_did_not_come_up(evidence: Evidence) -> Iterator[Problem]:
    timeout = evidence.timeout
    if not timeout or evidence.has_phase(phases.UPGRADE):
        return
    was_rejected = timeout.reason == "rejected"
    rejection = evidence.timeline.first(events.ObjectRejected) if was_rejected else None
    reason = shorten((rejection or timeout).text, 600)
    affected = at_awaited_document(evidence, timeout, "the upgrade")
    yield Problem(
        affected,
        f"The earlier release did not come up, so the upgrade was not tested: {reason}.",
        "Check that release by itself, and correct what that finds.",
        [timeout],
        untested="upgrade",
        symptoms=[Symptom.REJECTED_INSTALL] if was_rejected else [],
        makes_redundant=_explains_the_end(affected),
    )


@RULE.detects(Reads.ANY_TIMELINE)
def unfinished_situation(evidence: Evidence) -> Iterator[Problem]:
    """This is the fallback: it is left out if any other problem says why the wait timed out."""
    timeout, situation = evidence.timeout, evidence.situation
    if not timeout or selector_changes_against_enforcer(evidence):
        return
    symptoms = [Symptom.UNFINISHED_SITUATION]
    if timeout.reason in _SYMPTOMS_OF_A_TIMEOUT:
        symptoms.append(_SYMPTOMS_OF_A_TIMEOUT[timeout.reason])
    focus = evidence.timeline.focus
    document = next(
        document for document in evidence.documents if document.file and focus in ("", document.origin.release)
    )
    yield Problem(
        Affected.in_document(document, f"the {situation}"),
        f"The situation {situation} could not finish, so what follows was not tested: {timeout.text}.",
        READ_THE_LOGS,
        [timeout],
        untested=situation,
        symptoms=symptoms,
        makes_redundant=[Symptom.NOTHING_PROBED],
    )


def _explains_the_end(affected: Affected) -> list[Symptom]:
    """A problem that is not one server's explains why no webhook at all was probed."""
    return [Symptom.UNFINISHED_SITUATION] if affected.server else [Symptom.UNFINISHED_SITUATION, Symptom.NOTHING_PROBED]


# Webhooks that no request reached.


@RULE.detects(Reads.ANY_TIMELINE)
def webhooks_not_reached(evidence: Evidence) -> Iterator[Problem]:
    """Yield a problem for every webhook. `merging` keeps it only if no situation at all saw a call to the webhook."""
    timeline = evidence.timeline
    if any(timeout.reason in ("rejected", "broken", "sync") for timeout in timeline.events(events.DeadlineMissed)):
        return
    broken = {key for event in timeline.events(events.ReleaseUp) for key in event.broken}
    misses = {miss.key: miss for miss in timeline.events(events.WebhookNotReached)}
    for webhook in evidence.webhooks:
        if webhook.key in broken or webhook.key in evidence.install.probes.unreachable:
            continue
        if miss := misses.get(webhook.key):
            yield _not_reached(evidence, webhook, miss.message, GIVE_A_PROBE, [miss])
        else:
            yield _not_reached(evidence, webhook, NEVER_UP, "Correct what kept the install from coming up.")


@RULE.detects(Reads.INPUT)
def webhooks_without_a_probe(evidence: Evidence) -> Iterator[Problem]:
    """Some request could match these webhooks, but hookrace cannot build one."""
    for webhook in evidence.webhooks:
        obstacle = evidence.install.probes.unreachable.get(webhook.key)
        if obstacle and not obstacle.matches_nothing:
            yield _not_reached(evidence, webhook, obstacle.why, obstacle.fix)


def _not_reached(
    evidence: Evidence, webhook: Webhook, reason: str, advice: str, shown_by: Sequence[events.Observed] = ()
) -> Problem:
    return Problem(
        evidence.at_webhooks([webhook]),
        f"No request reached it, so it was not tested: {reason}.",
        advice,
        shown_by,
        untested=f"the webhook {webhook.name}",
        key_detail=webhook.key,
        earlier_keys=[_earlier_key_for_nothing_reached(evidence)],
        symptoms=[Symptom.NOTHING_PROBED, Symptom.SERVER_DOWN],
    )


def _earlier_key_for_nothing_reached(evidence: Evidence) -> EarlierKey:
    return migration.as_nothing_reached(evidence.at_webhooks(evidence.webhooks[:1]).key_owner(release=""))


# Checks that tested nothing, and servers that did not run.


@RULE.detects(Reads.INPUT)
def nothing_tested(evidence: Evidence) -> Iterator[Problem]:
    webhooks, unreachable = evidence.webhooks, evidence.install.probes.unreachable
    obstacles = [unreachable[webhook.key] for webhook in webhooks if webhook.key in unreachable]
    if webhooks and len(obstacles) == len(webhooks) and all(obstacle.matches_nothing for obstacle in obstacles):
        summary = f"No request can match any webhook, so nothing was tested: {obstacles[0].why}."
        advice = obstacles[0].fix
    elif len(obstacles) < len(webhooks) and not any(outcome.timeline for outcome in evidence.outcomes):
        reasons = "; ".join(
            f"{outcome.params.get('situation')} was skipped, because {outcome.skipped}" for outcome in evidence.outcomes
        )
        summary = f"Nothing was tested: {reasons}."
        advice = "Name another situation with --only, or leave the flag out."
    else:
        return
    yield Problem(
        evidence.at_webhooks(webhooks),
        summary,
        advice,
        untested="any webhook",
        key_detail="nothing",
        earlier_keys=[_earlier_key_for_nothing_reached(evidence)],
    )


@RULE.detects(Reads.INPUT)
def servers_that_did_not_run(evidence: Evidence) -> Iterator[Problem]:
    for server in unstarted_servers(evidence.install):
        yield Problem(
            Affected.in_document(server.workload, "the webhooks", server=server.workload.ref),
            f"It did not run here, so the webhooks that it serves were not tested: {server.evidence}.",
            server.advice,
            untested=workload_title(server.workload.ref),
            key_detail="parked",
        )


@RULE.detects(Reads.NOTHING_REGISTERED)
def no_webhook_registered(evidence: Evidence) -> Iterator[Problem]:
    if evidence.timeout:
        return
    document = next(document for document in evidence.documents if document.file)
    yield Problem(
        Affected(["the install"], document.file, document.line, keyed_by_name=False),
        "The input has no webhook, and its real images registered none, so nothing was tested.",
        "Include its configuration, or whatever makes its server register one, such as a policy or a permission.",
        basis="observed",
        untested="any webhook",
        key_detail="all",
    )
