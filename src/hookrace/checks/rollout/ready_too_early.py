"""The finding `ready-too-early`: a new pod is Ready before it listens."""

from collections.abc import Iterator, Sequence

from hookrace.checks.common.lost_calls import describe_share, exercised_webhooks
from hookrace.checks.common.patches import patch_for_pod, serving_container
from hookrace.checks.common.rule_assumptions import CHOSEN_BY_AUTHOR, is_best_effort
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import COSTS_NOTHING, Patch, Problem, Symptom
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
    means="A new pod is Ready before it listens, so calls are sent to it that it cannot take.",
    shown="The server is restarted under steady requests.",
    fix="Point the readinessProbe at the port that the webhook is served on.",
    makes_redundant=[Symptom.CALLS_LOST_IN_ROLLOUT],
)


@RULE.detects(phase=phases.RESTART)
def pods_ready_before_listening(evidence: Evidence) -> Iterator[Problem]:
    for restart in rolling_restarts(evidence):
        if restart.is_ready_too_early:
            yield _problem(evidence, restart.server, restart.lost_to_new_pods)


def _problem(evidence: Evidence, server: Server, lost: Sequence[events.Admission]) -> Problem:
    seen_closed = evidence.pod_events(server, events.ReadyAndClosed)
    if lost:
        share = describe_share(evidence, server, lost)
        summary = f"Its new pod is Ready before it listens, so a rolling restart lost {share}."
    elif seen_closed:
        summary = "Its new pod was Ready before it listened. A call that is sent to it meanwhile is refused."
    else:
        summary = "It has no readiness probe, so a new pod gets calls whether or not it listens yet."
    last_ready = evidence.timeline.events(events.PodReady, lane="webhook")[-1:]
    last_listening = evidence.timeline.events(events.Listening)[-1:]
    advice, patch = _remedy(evidence, server)
    is_chosen = is_best_effort(evidence, evidence.webhooks_of(server))
    return Problem(
        evidence.at_server(exercised_webhooks(evidence, server)),
        f"{summary} {CHOSEN_BY_AUTHOR}" if is_chosen else summary,
        advice,
        [*first_and_last(lost), *seen_closed, *last_ready, *last_listening],
        patch,
        severity="info" if is_chosen else "warning",
        assumption=None if server.real else f"the stand-in takes {server.startup_delay:g} s to listen",
    )


def _remedy(evidence: Evidence, server: Server) -> tuple[str, Patch]:
    action = "Point its readinessProbe at" if server.has_readiness_probe else "Add a readinessProbe on"
    advice = f"{action} the port that the webhook is served on. A tcpSocket probe will do."
    patch = _probe_the_webhook_port(evidence, server)
    # With the probe alone, the next check would report that the old pods lose calls.
    if server.real or server.conduct.stops_at_once or not server.conduct.overlaps:
        graceful_rollout = graceful_rollout_patch(evidence, server)
        if graceful_rollout.objects:
            return " ".join([advice, *graceful_rollout_advice(server)]), patch + graceful_rollout
    return advice, patch


def _probe_the_webhook_port(evidence: Evidence, server: Server) -> Patch:
    container, port = serving_container(evidence, server), next(iter(server.ports.values()))
    old_probe = container.get("readinessProbe", {})
    # A probe that uses the port's name follows the port when its number changes.
    names = [entry.get("name") for entry in container.get("ports", []) if entry.get("containerPort") == port]
    target = next((name for name in names if name), port)
    removed_handlers = {handler: None for handler in ("httpGet", "exec", "grpc") if handler in old_probe}
    change = {"readinessProbe": removed_handlers | {"tcpSocket": {"port": target}}}
    gives_up = "Readiness no longer depends on what the earlier probe checked." if old_probe else COSTS_NOTHING
    return Patch([patch_for_pod(evidence, server, change)], gives_up)
