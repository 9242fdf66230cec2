"""The finding `rollout-gap`: an old pod stops serving before its callers know that it is going."""

from collections.abc import Iterator, Sequence

from hookrace.checks.common.lost_calls import calls_sent_to, describe_share, exercised_webhooks
from hookrace.checks.common.patches import CHANGE_THE_PROGRAM
from hookrace.checks.common.phrases import READ_THE_LOGS, TEST_THE_REAL_SERVER
from hookrace.checks.common.rule_assumptions import CHOSEN_BY_AUTHOR, is_best_effort, shutdown_assumption
from hookrace.checks.common.shutdown import ObservedShutdown, observed_shutdown
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Patch, Problem, Symptom
from hookrace.checks.framework.rules import Rule
from hookrace.checks.rollout.graceful_rollout import graceful_rollout_advice, graceful_rollout_patch
from hookrace.checks.rollout.restarts import RollingRestart, rolling_restarts
from hookrace.core import events, phases
from hookrace.core.result import Severity
from hookrace.core.timeline import first_and_last
from hookrace.install.plan import Server

RULE = Rule(
    "rollout-gap",
    "warning",
    situations=["rollout"],
    means="A rolling restart loses calls, as the old pod stops before callers know that it has gone.",
    shown="The server is restarted under steady requests.",
    fix="Keep serving for 5 s with lifecycle.preStop.sleep, and roll with maxUnavailable: 0.",
    makes_redundant=[Symptom.CALLS_LOST_IN_ROLLOUT],
)


@RULE.detects(phase=phases.RESTART)
def calls_lost_to_old_pods(evidence: Evidence) -> Iterator[Problem]:
    for restart in rolling_restarts(evidence):
        if restart.lost_to_old_pods or (not restart.is_ready_too_early and _stopped_abruptly(evidence, restart)):
            yield _problem(evidence, restart.server, restart.lost_to_old_pods)


def _stopped_abruptly(evidence: Evidence, restart: RollingRestart) -> bool:
    """Return True if a stand-in with no graceful shutdown was stopped under requests.

    Its gap can be a few milliseconds long, so whether a call happens to hit it must not decide the finding.
    """
    server, lifecycle = restart.server, restart.server.conduct
    if server.real or (lifecycle.overlaps and lifecycle.lingers and not lifecycle.stops_at_once):
        return False
    terminations = evidence.pod_events(server, events.PodTerminating, after=restart.began)
    return bool(terminations) and calls_sent_to(evidence, server) > 0


def _problem(evidence: Evidence, server: Server, lost: Sequence[events.Admission]) -> Problem:
    shutdown = observed_shutdown(evidence, server, lost) if server.conduct.overlaps else None
    summary = _summary(evidence, server, lost, shutdown)
    severity: Severity = "warning" if _holds_for_real_server(server) else "info"
    if severity == "warning" and is_best_effort(evidence, evidence.webhooks_of(server)):
        severity, summary = "info", f"{summary} {CHOSEN_BY_AUTHOR}"
    advice, patch = _remedy(evidence, server, shutdown)
    terminations = evidence.timeline.events(events.PodTerminating)[:3]
    return Problem(
        evidence.at_server(exercised_webhooks(evidence, server)),
        summary,
        advice,
        [*first_and_last(lost), *terminations, *(shutdown.events if shutdown else [])],
        patch,
        severity=severity,
        assumption=shutdown_assumption(server),
    )


def _reason_in_manifest(server: Server) -> str:
    """Return what in the workload's own manifest causes the gap, or "" if nothing does."""
    if not server.conduct.overlaps:
        return "its rollout stops the last pod before a new one is ready"
    return server.conduct.stops_at_once or ""


def _holds_for_real_server(server: Server) -> bool:
    return server.real or bool(_reason_in_manifest(server))


def _summary(
    evidence: Evidence, server: Server, lost: Sequence[events.Admission], shutdown: ObservedShutdown | None
) -> str:
    reason = _reason_in_manifest(server)
    if reason and not lost:
        summary = f"A rolling restart can lose calls, though this one spared all {calls_sent_to(evidence, server)}"
    else:
        summary = f"A rolling restart lost {describe_share(evidence, server, lost)}"
    if not shutdown and not _holds_for_real_server(server):
        summary += " with the stand-in, which says little of the real server"
    # How a real server stops was measured, so a guess from its manifest would add nothing.
    if reason and not (server.real and server.conduct.overlaps):
        summary += f": {reason}"
    return f"{summary}. {shutdown.description}" if shutdown else f"{summary}."


def _remedy(evidence: Evidence, server: Server, shutdown: ObservedShutdown | None) -> tuple[str, Patch]:
    if shutdown:
        patch = graceful_rollout_patch(evidence, server) if shutdown.needs_pre_stop_sleep else CHANGE_THE_PROGRAM
        return shutdown.advice, patch
    if not _holds_for_real_server(server):
        return TEST_THE_REAL_SERVER, Patch(why_none="only the real server can show whether it needs one")
    advice = " ".join(graceful_rollout_advice(server))
    return advice or READ_THE_LOGS, graceful_rollout_patch(evidence, server)
