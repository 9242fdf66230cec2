"""The finding `restarts-while-starting`: the real server's container restarts before it stays up."""

from collections.abc import Iterator

from hookrace.checks.common.container_failures import container_failure
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Problem
from hookrace.checks.framework.rules import Rule
from hookrace.core import events, phases
from hookrace.core.timeline import first_and_last

RULE = Rule(
    "restarts-while-starting",
    "warning",
    means="The real server exits, or is killed, before it stays up. Each restart waits longer than the last.",
    shown="The kubelet counts a restart of its container.",
    fix="Have it wait for what it needs. If its livenessProbe ends it, add a startupProbe.",
)

_WAIT_INSTEAD_OF_EXITING = (
    "Have it wait for what it needs instead of exiting, or wait for that in an init container. "
    "If its livenessProbe ends it, add a startupProbe."
)


@RULE.detects()
def restarted_containers(evidence: Evidence) -> Iterator[Problem]:
    if evidence.timeout or evidence.has_phase(phases.RESTORE) or evidence.has_phase(phases.INTERRUPT):
        return
    # Once the server hangs or has lost its node, a restart is the right response.
    disruption = evidence.timeline.phase(phases.HANG) or evidence.timeline.phase(phases.LOSE_NODE)
    for server in evidence.servers:
        restarts = [
            restart
            for restart in evidence.pod_events(server, events.ContainerRestarted)
            if restart.lane == "webhook" and (disruption is None or restart.t < disruption.t)
        ]
        if restarts and server.real and (webhooks := evidence.webhooks_of(server)):
            container = container_failure(evidence.timeline, server.ref, until=restarts[-1].t)
            yield Problem(
                evidence.at_server(webhooks),
                "It is restarted before it stays up, and each restart waits longer than the last. "
                + container.description,
                container.advice(otherwise=_WAIT_INSTEAD_OF_EXITING),
                [*container.events, *first_and_last(restarts)],
            )
