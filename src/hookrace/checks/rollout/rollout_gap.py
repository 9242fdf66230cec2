"""The finding `rollout-gap`: an old pod stops serving while the API server still sends calls to it."""

from collections.abc import Iterator, Sequence

from hookrace.checks.common.gaps import describe_gaps
from hookrace.checks.common.lost_calls import count_calls_sent_to, exercised_webhooks
from hookrace.checks.common.patches import NO_PATCH_NEEDS_CODE_CHANGE
from hookrace.checks.common.phrases import READ_THE_LOGS, TEST_THE_REAL_SERVER
from hookrace.checks.common.rule_assumptions import shutdown_assumption, why_rollout_gap_is_info
from hookrace.checks.common.shutdown import ObservedShutdown, observed_shutdown
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Patch, Problem, Symptom, workload_title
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
    description=(
        "Webhook calls fail during a rolling restart, because the old pod stops serving while the API server still "
        "sends calls to it. With a stand-in, the finding is info if the server has one replica, is an operator that "
        "only checks its own objects, or rejects no request that a person would have to repeat. With a real "
        "server, the finding is info if no connection is refused, and calls fail only on connections that were "
        "already open, for less than a second."
    ),
    how_detected="hookrace does a rolling restart of the server while it sends test requests continuously.",
    how_to_fix=(
        "Keep the old pod serving for 5 s with lifecycle.preStop.sleep, and set maxUnavailable: 0 in the rollout "
        "strategy."
    ),
    makes_redundant=[Symptom.CALLS_LOST_IN_ROLLOUT],
)


@RULE.detects(phase=phases.RESTART)
def calls_lost_to_old_pods(evidence: Evidence) -> Iterator[Problem]:
    for restart in rolling_restarts(evidence):
        if restart.calls_lost_to_old_pods or (not restart.is_ready_too_early and _stopped_abruptly(evidence, restart)):
            yield _problem(evidence, restart.server, restart.calls_lost_to_old_pods)


def _stopped_abruptly(evidence: Evidence, restart: RollingRestart) -> bool:
    """Return True if a stand-in server without a graceful shutdown was stopped while requests were being sent.

    The gap may last only a few milliseconds, so the finding must not depend on whether a call happened to hit it.
    """
    server, lifecycle = restart.server, restart.server.lifecycle
    if server.runs_real_image or (
        lifecycle.rollout_keeps_a_pod_ready
        and lifecycle.serving_seconds_after_deletion
        and not lifecycle.immediate_shutdown_reason
    ):
        return False
    terminations = evidence.pod_events(server, events.PodTerminating, after=restart.start_time)
    return bool(terminations) and count_calls_sent_to(evidence, server) > 0


def _problem(evidence: Evidence, server: Server, lost: Sequence[events.Admission]) -> Problem:
    shutdown = observed_shutdown(evidence, server, lost) if server.lifecycle.rollout_keeps_a_pod_ready else None
    summary = _summary(evidence, server, lost, shutdown)
    severity: Severity = "warning" if _applies_to_real_server(server) else "info"
    if shutdown and shutdown.needs_a_burst:
        severity = "info"
    if severity == "warning" and (reason := why_rollout_gap_is_info(evidence, server)):
        severity, summary = "info", f"{summary} {reason}"
    advice, patch = _remedy(evidence, server, shutdown)
    terminations = evidence.timeline.events(events.PodTerminating)[:3]
    return Problem(
        evidence.locate_at_workload(exercised_webhooks(evidence, server)),
        summary,
        advice,
        [*first_and_last(lost), *terminations, *(shutdown.events if shutdown else [])],
        patch,
        severity=severity,
        assumption=shutdown_assumption(server),
        lost_calls=lost,
    )


def _reason_in_manifest(server: Server) -> str:
    """Return what in the workload's own manifest causes the gap, or "" if nothing does."""
    if not server.lifecycle.rollout_keeps_a_pod_ready:
        return "the rollout stops the last old pod before a new pod is Ready"
    return server.lifecycle.immediate_shutdown_reason or ""


def _applies_to_real_server(server: Server) -> bool:
    return server.runs_real_image or bool(_reason_in_manifest(server))


def _summary(
    evidence: Evidence, server: Server, lost: Sequence[events.Admission], shutdown: ObservedShutdown | None
) -> str:
    reason = _reason_in_manifest(server)
    if reason and not lost:
        return (
            f"In a rolling restart of {workload_title(server.ref)}, an old pod stops serving while the API server can "
            f"still send calls to it: {reason}. The gap is short, and none of this run's "
            f"{count_calls_sent_to(evidence, server)} calls fell into it."
        )
    summary = f"During a rolling restart of {workload_title(server.ref)}, {describe_gaps(lost)}"
    if not shutdown and not _applies_to_real_server(server):
        summary += ". A stand-in ran in place of the real server, which may shut down differently"
    # If the real server's shutdown was measured, omit the reason that was only inferred from the manifest.
    if reason and not (server.runs_real_image and server.lifecycle.rollout_keeps_a_pod_ready):
        summary += f": {reason}"
    return f"{summary}. {shutdown.description}" if shutdown else f"{summary}."


def _remedy(evidence: Evidence, server: Server, shutdown: ObservedShutdown | None) -> tuple[str, Patch]:
    if shutdown:
        patch = (
            graceful_rollout_patch(evidence, server) if shutdown.needs_pre_stop_sleep else NO_PATCH_NEEDS_CODE_CHANGE
        )
        return shutdown.advice, patch
    if not _applies_to_real_server(server):
        return TEST_THE_REAL_SERVER, Patch(
            no_patch_reason="only a run with the real server can show whether a change is needed"
        )
    advice = " ".join(graceful_rollout_advice(evidence, server))
    return advice or READ_THE_LOGS, graceful_rollout_patch(evidence, server)
