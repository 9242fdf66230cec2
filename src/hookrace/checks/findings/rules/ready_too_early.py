"""The finding `ready-too-early`."""

from collections.abc import Iterator

from hookrace.analysis.timeline import ends
from hookrace.checks.findings import common_patches, losses
from hookrace.checks.findings.common_patches import NOTHING, Fix, container_of, on_the_pod
from hookrace.checks.findings.evidence import Case, as_chosen
from hookrace.checks.findings.meaning import Meaning
from hookrace.checks.findings.rollouts import (
    ready_and_closed,
    rollouts_in,
    seamless_rollout,
    steps_to_a_seamless_rollout,
)
from hookrace.core import events
from hookrace.core.result import Finding
from hookrace.install.plan import Server

MEANING = Meaning(
    "rollout",
    "A new pod is Ready before it listens, so calls are sent to it that it cannot take.",
    "The server is restarted under steady requests.",
    "Point the readinessProbe at the port that the webhook is served on.",
)


def find(case: Case) -> Iterator[Finding]:
    return (_ready_too_early(case, each.server, each.early) for each in rollouts_in(case) if each.is_ready_too_early)


def _ready_too_early(case: Case, server: Server, lost: list[events.Admission]) -> Finding:
    summary = "It has no readiness probe, so a new pod gets calls whether or not it listens yet."
    if seen := ready_and_closed(case, server):
        summary = "Its new pod was Ready before it listened. A call that is sent to it meanwhile is refused."
    if lost:
        summary = (
            f"Its new pod is Ready before it listens, so a rolling restart lost {losses.share(case, server, lost)}."
        )
    verb = "Point its readinessProbe at" if server.has_readiness_probe else "Add a readinessProbe on"
    fix = f"{verb} the port that the webhook is served on. A tcpSocket probe will do."
    assumption = None if server.real else f"the stand-in takes {server.startup_delay:g} s to listen"
    evidence = [
        *ends(lost),
        *seen,
        *case.timeline.of(events.PodReady, lane="webhook")[-1:],
        *case.timeline.of(events.Listening)[-1:],
    ]
    finding = case.finding(
        "ready-too-early", "warning", losses.exercised(case, server), summary, fix, evidence, assumption, at_server=True
    )
    if case.is_best_effort(case.webhooks_of(server)):
        finding = as_chosen(finding)
    patch = _ready_once_listening(case, server)
    if server.real or server.conduct.stops_at_once or not server.conduct.overlaps:  # or rollout-gap would be next
        rest = seamless_rollout(case, server)
        if rest.patches:
            patch += rest
            finding.fix = " ".join([finding.fix, *steps_to_a_seamless_rollout(server)])
    return common_patches.with_fix(case, finding, patch)


def _ready_once_listening(case: Case, server: Server) -> Fix:
    container, port = container_of(case, server), next(iter(server.ports.values()))
    probe = container.get("readinessProbe", {})
    # By its name, the probe follows the port when that is changed.
    names = [one["name"] for one in container.get("ports", []) if one.get("containerPort") == port and one.get("name")]
    others = {each: None for each in ("httpGet", "exec", "grpc") if each in probe}
    change = {"readinessProbe": others | {"tcpSocket": {"port": names[0] if names else port}}}
    cost = "Readiness no longer depends on what the earlier probe checked." if probe else NOTHING
    return Fix([on_the_pod(case, server, container=change)], cost)
