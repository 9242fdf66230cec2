"""The finding `ready-too-early`: a new pod is Ready before it listens."""

from collections.abc import Iterator, Sequence

from hookrace.checks.common.gaps import describe_gaps
from hookrace.checks.common.lost_calls import exercised_webhooks
from hookrace.checks.common.patches import readiness_probe_on_webhook_port
from hookrace.checks.common.rule_assumptions import startup_assumption, why_skipped_calls_are_accepted
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Patch, Problem, Symptom, workload_title
from hookrace.checks.framework.rules import Rule
from hookrace.checks.rollout.graceful_rollout import graceful_rollout_advice, graceful_rollout_patch
from hookrace.checks.rollout.restarts import rolling_restarts
from hookrace.core import events, phases
from hookrace.core.timeline import first_and_last
from hookrace.install.plan import Server

RULE = Rule(
    "ready-too-early",
    "warning",
    situations=["rollout"],
    description=(
        "A new pod of the webhook server becomes Ready before it listens, so the Service sends it calls that fail."
    ),
    how_detected="hookrace does a rolling restart of the server while it sends test requests continuously.",
    how_to_fix="Point the readinessProbe at the port that serves the webhook.",
    makes_redundant=[Symptom.CALLS_LOST_IN_ROLLOUT, Symptom.READY_BEFORE_LISTENING],
)


@RULE.detects(phase=phases.RESTART)
def pods_ready_before_listening(evidence: Evidence) -> Iterator[Problem]:
    for restart in rolling_restarts(evidence):
        if restart.is_ready_too_early:
            yield _problem(evidence, restart.server, restart.calls_lost_to_new_pods)


def _problem(evidence: Evidence, server: Server, lost: Sequence[events.Admission]) -> Problem:
    seen_closed = evidence.pod_events(server, events.ReadyWithClosedPort)
    title = workload_title(server.ref)
    if lost:
        summary = (
            f"A new pod of {title} becomes Ready before it listens, so during a rolling restart {describe_gaps(lost)}."
        )
    elif seen_closed:
        summary = (
            f"A new pod of {title} became Ready before it listened. Any call that reaches the pod during that time "
            "fails."
        )
    else:
        summary = f"{title} has no readinessProbe, so a new pod receives calls even if it is not listening yet."
    last_ready = evidence.timeline.events(events.PodReady, lane="webhook")[-1:]
    last_listening = evidence.timeline.events(events.ServerListening)[-1:]
    advice, patch = _remedy(evidence, server)
    reason_for_info = why_skipped_calls_are_accepted(evidence, server)
    return Problem(
        evidence.locate_at_workload(exercised_webhooks(evidence, server)),
        f"{summary} {reason_for_info}".rstrip(),
        advice,
        [*first_and_last(lost), *seen_closed, *last_ready, *last_listening],
        patch,
        severity="info" if reason_for_info else "warning",
        assumption=startup_assumption(server),
        lost_calls=lost,
    )


def _remedy(evidence: Evidence, server: Server) -> tuple[str, Patch]:
    action = "Point the readinessProbe at" if server.has_readiness_probe else "Add a readinessProbe on"
    advice = f"{action} the port that serves the webhook. A tcpSocket probe is enough."
    patch = readiness_probe_on_webhook_port(evidence, server)
    # Also fix the shutdown. With only the readinessProbe fixed, the next check would report rollout-gap.
    if (
        server.runs_real_image
        or server.lifecycle.immediate_shutdown_reason
        or not server.lifecycle.rollout_keeps_a_pod_ready
    ):
        graceful_rollout = graceful_rollout_patch(evidence, server)
        if graceful_rollout.objects:
            return " ".join([advice, *graceful_rollout_advice(evidence, server)]), patch + graceful_rollout
    return advice, patch
