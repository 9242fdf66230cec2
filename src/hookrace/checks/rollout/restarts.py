"""Attributes each call that failed during a rolling restart to either a new pod or an old pod."""

from collections.abc import Iterator
from dataclasses import dataclass

from hookrace.checks.common.lost_calls import lost_calls_by_server
from hookrace.checks.framework.evidence import Evidence
from hookrace.core import events, phases
from hookrace.core.error_classifier import CallError
from hookrace.install.plan import Server

# The audit log may record a failed call this much later than it was made.
_AUDIT_LOG_LAG_SECONDS = 1.5


@dataclass(frozen=True)
class RollingRestart:
    """The restart of one server, and the calls that it lost."""

    server: Server
    start_time: float  # When the restart began, in the timeline's seconds.
    calls_lost_to_new_pods: list[events.Admission]  # Calls that reached a new pod that was Ready but not yet listening.
    calls_lost_to_old_pods: list[events.Admission]  # All other failed calls, which are attributed to terminating pods.
    is_ready_too_early: bool


def rolling_restarts(evidence: Evidence) -> Iterator[RollingRestart]:
    """Yield the rolling restart of each server that is in the user's manifests."""
    if not (phase := evidence.timeline.phase(phases.RESTART)):
        return
    lost_by_server = {server.key: lost for server, lost in lost_calls_by_server(evidence, phase.t)}
    for server in evidence.servers:
        if server.replaces_external_server or not evidence.webhooks_of(server):
            continue
        hit_a_new_pod = _hit_a_new_real_pod if server.runs_real_image else _hit_a_new_stand_in
        lost_to_new_pods, lost_to_old_pods = [], []
        for call in lost_by_server.get(server.key, []):
            if hit_a_new_pod(evidence, server, phase.t, call):
                lost_to_new_pods.append(call)
            else:
                lost_to_old_pods.append(call)
        # With a slow kubelet or kube-proxy, no call may happen to fail. The fault is still reported.
        was_ready_unchecked = bool(_ready_events_without_probe(evidence, server, phase.t))
        was_seen_closed = bool(evidence.pod_events(server, events.ReadyWithClosedPort))
        is_ready_too_early = bool(lost_to_new_pods) or was_ready_unchecked or was_seen_closed
        yield RollingRestart(server, phase.t, lost_to_new_pods, lost_to_old_pods, is_ready_too_early)


def _ready_events_without_probe(evidence: Evidence, server: Server, since: float) -> list[events.PodReady]:
    """Return the PodReady events of the new pods of a stand-in server that has no readinessProbe.

    A stand-in that has a readinessProbe passes the probe only once it listens, so it is never Ready too early.
    """
    if server.runs_real_image or server.has_readiness_probe:
        return []
    return evidence.pod_events(server, events.PodReady, after=since)


def _hit_a_new_stand_in(evidence: Evidence, server: Server, since: float, call: events.Admission) -> bool:
    for ready in _ready_events_without_probe(evidence, server, since):
        listening = evidence.timeline.first(events.ServerListening, about=ready.ref, after=since)
        was_not_listening = listening is None or call.t - call.seconds <= listening.t + _AUDIT_LOG_LAG_SECONDS
        if ready.t <= call.t + _AUDIT_LOG_LAG_SECONDS and was_not_listening:
            return True
    return False


def _hit_a_new_real_pod(evidence: Evidence, server: Server, since: float, call: events.Admission) -> bool:
    has_new_ready_pod = any(ready.t <= call.t for ready in evidence.pod_events(server, events.PodReady, after=since))
    if not has_new_ready_pod or call.call_error is not CallError.CONNECTION_REFUSED:
        return False
    # While the old pods still serve, only a new pod can refuse a connection.
    terminations = evidence.pod_events(server, events.PodTerminating, after=since)
    old_pods_serve = not terminations or call.t < terminations[0].t + server.lifecycle.serving_seconds_after_deletion
    return (
        old_pods_serve
        or not server.has_readiness_probe
        or bool(evidence.pod_events(server, events.ReadyWithClosedPort))
    )
