"""The finding `restarts-while-starting`: the real server's container restarts before it stays up."""

from collections.abc import Iterator

from hookrace.checks.common.container_failures import container_failure
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Problem, workload_title
from hookrace.checks.framework.rules import Rule
from hookrace.core import events, phases
from hookrace.core.timeline import first_and_last

RULE = Rule(
    "restarts-while-starting",
    "warning",
    description=(
        "The real webhook server exits, or is killed, at least once while it starts. The kubelet's back-off delays "
        "each restart longer than the previous one."
    ),
    how_detected="The restartCount of the server's container increases.",
    how_to_fix=(
        "Make the server wait for its dependencies instead of exiting. If the livenessProbe kills the container, add "
        "a startupProbe."
    ),
)

_SECONDS_TO_REACT = 10
_WAIT_INSTEAD_OF_EXITING = (
    "Make the server wait for its dependencies instead of exiting, or wait for them in an init container. If the "
    "livenessProbe kills the container, add a startupProbe."
)


@RULE.detects()
def restarted_containers(evidence: Evidence) -> Iterator[Problem]:
    if evidence.missed_deadline or evidence.has_phase(phases.RESTORE) or evidence.has_phase(phases.INTERRUPT):
        return
    # Restarts after hookrace made the server hang, stopped its node or renewed its certificate are expected.
    disruption = next(filter(None, map(evidence.timeline.phase, (phases.HANG, phases.LOSE_NODE, phases.RENEW))), None)
    for server in evidence.servers:
        restarts = [
            restart
            for restart in evidence.pod_events(server, events.ContainerRestarted)
            if restart.lane == "webhook"
            and (disruption is None or restart.t < disruption.t)
            and not _loads_a_new_certificate(evidence, restart)
        ]
        if restarts and server.runs_real_image and (webhooks := evidence.webhooks_of(server)):
            container = container_failure(evidence.timeline, server.ref, until=restarts[-1].t)
            yield Problem(
                evidence.locate_at_workload(webhooks),
                f"{workload_title(server.ref)} restarts before it starts successfully, and the kubelet's back-off "
                "makes each restart slower than the previous one. " + container.description,
                container.advice(otherwise=_WAIT_INSTEAD_OF_EXITING),
                [*container.events, *first_and_last(restarts)],
            )


def _loads_a_new_certificate(evidence: Evidence, restart: events.ContainerRestarted) -> bool:
    """Return True if the container ended with exit code 0 just after a certificate was issued, as some do by design."""
    exits = [
        exited
        for exited in evidence.timeline.events(events.ContainerExited, about=restart.ref)
        if exited.index < restart.index
    ]
    if not exits or exits[-1].exit_code != 0:
        return False
    return any(
        issued.namespace == restart.namespace and abs(exits[-1].t - issued.t) < _SECONDS_TO_REACT
        for issued in evidence.timeline.events(events.CertificateIssued)
    )
