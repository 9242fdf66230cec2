"""Decides whether a stall of the node, and not the webhook, may be why a call failed or a wait ran out."""

from collections.abc import Iterator
from typing import NamedTuple

from hookrace.core import events
from hookrace.core.timeline import Timeline

CAUSE = "node-stalled"  # the id of the cause of a variant that a stall has invalidated
# Endpoints, readiness and a new caBundle take effect this long after the stall that held them up.
_AFTERMATH_SECONDS = 3
_CALL_STALL_SECONDS = 1
_STALLED_SHARE = 0.25  # of a wait or a call, from which the stall is blamed
# Three failed probes or one lost lease take this long, and may lie this far before the exit or the error.
_KILLING_STALL_SECONDS = 10
_KILLING_WINDOW_SECONDS = 40
_REQUEST_SECONDS = 10
_POD_START_SECONDS = 5  # an idle node takes one second


class StalledSpan(NamedTuple):
    """A span of a timeline in which the node did not work."""

    start: float
    end: float
    evidence: events.Observed


class Invalidation(NamedTuple):
    """A failure that fell into a stall, so that the variant says nothing about the webhook."""

    failure: events.Observed
    description: str  # completes "The node was stalled when ..."
    stalls: list[StalledSpan]

    @property
    def summary(self) -> str:
        seconds = sum(stall.end - stall.start for stall in self.stalls)
        return f"The node was stalled for {seconds:.1f} s when {self.description}."


class _Suspect(NamedTuple):
    """A failure that is blamed on the node if `least_stalled` of the `window` seconds before it were stalled."""

    failure: events.Observed
    description: str
    window: float
    least_stalled: float


def invalidation_by_stall(timeline: Timeline) -> Invalidation | None:
    """Return the first failure that a stall may have caused."""
    measured = [StalledSpan(stall.t, stall.t + stall.seconds, stall) for stall in timeline.events(events.NodeStalled)]
    if not measured and not timeline.events(events.DeadlineMissed):
        return None
    with_slow_starts = _joined([*measured, *_slow_pod_starts(timeline)])
    for suspect in _suspects(timeline):
        stalls = with_slow_starts if isinstance(suspect.failure, events.DeadlineMissed) else measured
        start, end = suspect.failure.t - suspect.window, suspect.failure.t
        overlapping = [stall for stall in stalls if min(stall.end, end) > max(stall.start, start)]
        stalled_seconds = sum(min(stall.end, end) - max(stall.start, start) for stall in overlapping)
        if stalled_seconds >= suspect.least_stalled:
            return Invalidation(suspect.failure, suspect.description, overlapping)
    return None


def unhindered_pod_starts(timeline: Timeline) -> Iterator[tuple[events.PodCreated, events.ContainerStarted]]:
    """Yield the creation and the start of each pod that waited for no Secret, and drew no other warning."""
    for pod in timeline.events(events.PodCreated):
        started = timeline.first(events.ContainerStarted, about=pod.ref)
        waited_for_secret = any(mount.secret for mount in timeline.events(events.MountFailed, about=pod.ref))
        if started and not waited_for_secret and not timeline.events(events.ClusterWarning, about=pod.ref):
            yield pod, started


def _slow_pod_starts(timeline: Timeline) -> Iterator[StalledSpan]:
    """Yield the delays of pods that waited only for the node, which can answer at once and yet get no work done."""
    held_by_a_webhook = {
        request.name
        for request in timeline.events(events.Admission)
        if request.resource.startswith("pods/") and request.webhook
    }
    for pod, started in unhindered_pod_starts(timeline):
        is_excused = pod.ref.name in held_by_a_webhook or timeline.events(events.MountFailed, about=pod.ref)
        if started.t > pod.t + _POD_START_SECONDS and not is_excused:
            yield StalledSpan(pod.t + _POD_START_SECONDS, started.t, started)


def _joined(stalls: list[StalledSpan]) -> list[StalledSpan]:
    joined: list[StalledSpan] = []
    for stall in sorted(stalls, key=lambda stall: stall.start):
        if joined and stall.start <= joined[-1].end:
            joined[-1] = joined[-1]._replace(end=max(joined[-1].end, stall.end))
        else:
            joined.append(stall)
    return joined


def _suspects(timeline: Timeline) -> Iterator[_Suspect]:
    for call in timeline.requests(*events.CALL_FAILED):
        window = call.seconds + _AFTERMATH_SECONDS
        if _could_have_answered(timeline, call.t - window, call.t):
            yield _Suspect(call, "a call failed", window, max(_CALL_STALL_SECONDS, call.seconds * _STALLED_SHARE))
    for probe in timeline.events(events.WebhookCallFailed, events.WebhookNotReached):
        yield _Suspect(probe, "a call failed", _REQUEST_SECONDS, _REQUEST_SECONDS * _STALLED_SHARE)
    for missed in timeline.events(events.DeadlineMissed):
        if missed.waited:
            yield _Suspect(missed, "a wait ran out", missed.waited, missed.waited * _STALLED_SHARE)
            yield _Suspect(missed, "a wait ran out", _AFTERMATH_SECONDS * 2, _AFTERMATH_SECONDS)
    for exited in timeline.events(events.ContainerExited):
        if exited.bad:
            yield _Suspect(exited, "a container exited", _KILLING_WINDOW_SECONDS, _KILLING_STALL_SECONDS)
    for write in timeline.events(events.ReleaseFailed, events.ObjectRejected):
        yield _Suspect(write, "a write failed", _REQUEST_SECONDS, _REQUEST_SECONDS * _STALLED_SHARE)
        yield _Suspect(write, "a write failed", _KILLING_WINDOW_SECONDS, _KILLING_STALL_SECONDS)
    for error in timeline.events(events.HarnessError):
        if error.of_the_machine:
            description = f"this failed: {error.text.rstrip('.')}"
            yield _Suspect(error, description, _KILLING_WINDOW_SECONDS, _AFTERMATH_SECONDS)


def _could_have_answered(timeline: Timeline, start: float, end: float) -> bool:
    """Return True if a server was up in that span. A call to one that is not up fails on the idlest of machines."""
    if timeline.disrupted < end:
        return False
    listening = timeline.first(events.Listening)
    has_listened = bool(listening and listening.t <= end)
    if timeline.first(events.ServerStarted) and not has_listened:  # only the toy webhook logs these two
        return False
    if not timeline.first(events.ServiceCreated):  # the webhook is called by its URL
        return has_listened
    changes = timeline.events(events.Endpoints)
    ready_at_start = {change.service: change.ready for change in changes if change.t <= start}
    return any(ready_at_start.values()) or any(change.ready for change in changes if start < change.t <= end)
