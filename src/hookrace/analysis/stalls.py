"""Decides whether a failed call or a timeout may be due to a stalled node rather than to the webhook.

A node is "stalled" while it gets no work done, usually because the machine is overloaded.
"""

from collections.abc import Iterator
from typing import NamedTuple

from hookrace.core import events
from hookrace.core.timeline import Timeline

STALL_CAUSE_ID = "node-stalled"  # the Cause.id of a variant whose result is invalid because of a stall
# After a stall ends, changes to endpoints, readiness and caBundles can take this long to take effect.
_AFTERMATH_SECONDS = 3
_CALL_STALL_SECONDS = 1  # A failed call is blamed on a stall only if the node was stalled at least this long.
_STALLED_FRACTION = 0.25  # A stall is blamed if it covers at least this fraction of a wait or a call.
# A stall of 10 s can make a container exit, through three failed liveness probes or a lost lease. The exit or the error
# can come up to 40 s after the stall.
_FATAL_STALL_SECONDS = 10
_FATAL_STALL_WINDOW_SECONDS = 40
_REQUEST_SECONDS = 10  # how far back to look for a stall before a failed test request or write
_POD_START_SECONDS = 5  # A slower pod start counts as a stall. An idle node starts a pod in one second.


class StalledSpan(NamedTuple):
    """A period in which the node was stalled."""

    start: float
    end: float
    evidence: events.TimelineEvent


class Invalidation(NamedTuple):
    """A failure that coincided with a stall, which makes the variant's result unreliable."""

    failure: events.TimelineEvent
    description: str  # completes "The node was stalled when ..."
    stalls: list[StalledSpan]

    @property
    def summary(self) -> str:
        seconds = sum(stall.end - stall.start for stall in self.stalls)
        return f"The node was stalled for {seconds:.1f} s when {self.description}."


class _SuspectFailure(NamedTuple):
    """A failure to blame on the node if the node stalled for `min_stalled_seconds` of the last `window` seconds."""

    failure: events.TimelineEvent
    description: str
    window: float
    min_stalled_seconds: float


def invalidation_by_stall(timeline: Timeline) -> Invalidation | None:
    """Return the first failure that a stall may have caused."""
    measured = [StalledSpan(stall.t, stall.t + stall.seconds, stall) for stall in timeline.events(events.NodeStalled)]
    if not measured and not timeline.events(events.DeadlineMissed):
        return None
    with_slow_starts = _merge_overlapping([*measured, *_slow_pod_starts(timeline)])
    for suspect in _suspect_failures(timeline):
        stalls = with_slow_starts if isinstance(suspect.failure, events.DeadlineMissed) else measured
        start, end = suspect.failure.t - suspect.window, suspect.failure.t
        overlapping = [stall for stall in stalls if min(stall.end, end) > max(stall.start, start)]
        stalled_seconds = sum(min(stall.end, end) - max(stall.start, start) for stall in overlapping)
        if stalled_seconds >= suspect.min_stalled_seconds:
            return Invalidation(suspect.failure, suspect.description, overlapping)
    return None


def unhindered_pod_starts(timeline: Timeline) -> Iterator[tuple[events.PodCreated, events.ContainerStarted]]:
    """Yield the creation and start events of each pod that did not wait for a Secret and got no Warning event."""
    for pod in timeline.events(events.PodCreated):
        started = timeline.first(events.ContainerStarted, about=pod.ref)
        waited_for_secret = any(mount.secret for mount in timeline.events(events.MountFailed, about=pod.ref))
        if started and not waited_for_secret and not timeline.events(events.ClusterWarning, about=pod.ref):
            yield pod, started


def _slow_pod_starts(timeline: Timeline) -> Iterator[StalledSpan]:
    """Yield the delay of each pod that started slowly although it waited only for the node.

    Such a delay counts as a stall, because an overloaded node can still respond promptly while it gets no work done.
    """
    held_by_a_webhook = {
        request.name
        for request in timeline.events(events.Admission)
        if request.resource.startswith("pods/") and request.webhook
    }
    for pod, started in unhindered_pod_starts(timeline):
        has_other_explanation = pod.ref.name in held_by_a_webhook or timeline.events(events.MountFailed, about=pod.ref)
        if started.t > pod.t + _POD_START_SECONDS and not has_other_explanation:
            yield StalledSpan(pod.t + _POD_START_SECONDS, started.t, started)


def _merge_overlapping(stalls: list[StalledSpan]) -> list[StalledSpan]:
    joined: list[StalledSpan] = []
    for stall in sorted(stalls, key=lambda stall: stall.start):
        if joined and stall.start <= joined[-1].end:
            joined[-1] = joined[-1]._replace(end=max(joined[-1].end, stall.end))
        else:
            joined.append(stall)
    return joined


def _suspect_failures(timeline: Timeline) -> Iterator[_SuspectFailure]:
    for call in timeline.requests(*events.CALL_FAILED):
        window = call.seconds + _AFTERMATH_SECONDS
        if _could_have_answered(timeline, call.t - window, call.t):
            yield _SuspectFailure(
                call, "a call failed", window, max(_CALL_STALL_SECONDS, call.seconds * _STALLED_FRACTION)
            )
    for probe in timeline.events(events.WebhookCallFailed, events.WebhookNotReached):
        yield _SuspectFailure(probe, "a call failed", _REQUEST_SECONDS, _REQUEST_SECONDS * _STALLED_FRACTION)
    for missed in timeline.events(events.DeadlineMissed):
        if missed.waited:
            yield _SuspectFailure(missed, "a wait timed out", missed.waited, missed.waited * _STALLED_FRACTION)
            yield _SuspectFailure(missed, "a wait timed out", _AFTERMATH_SECONDS * 2, _AFTERMATH_SECONDS)
    for exited in timeline.events(events.ContainerExited):
        if exited.bad:
            yield _SuspectFailure(exited, "a container exited", _FATAL_STALL_WINDOW_SECONDS, _FATAL_STALL_SECONDS)
    for write in timeline.events(events.ReleaseFailed, events.ObjectRejected):
        yield _SuspectFailure(write, "a write failed", _REQUEST_SECONDS, _REQUEST_SECONDS * _STALLED_FRACTION)
        yield _SuspectFailure(write, "a write failed", _FATAL_STALL_WINDOW_SECONDS, _FATAL_STALL_SECONDS)
    for error in timeline.events(events.HarnessError):
        if error.of_the_machine:
            description = f"this failed: {error.text.rstrip('.')}"
            yield _SuspectFailure(error, description, _FATAL_STALL_WINDOW_SECONDS, _AFTERMATH_SECONDS)


def _could_have_answered(timeline: Timeline, start: float, end: float) -> bool:
    """Return True if a server was up between `start` and `end`. If none was, a call would fail without any stall."""
    if timeline.first_disruption_time < end:
        return False
    listening = timeline.first(events.ServerListening)
    has_listened = bool(listening and listening.t <= end)
    # Only the built-in sample webhook logs these two events.
    if timeline.first(events.ServerStarted) and not has_listened:
        return False
    if not timeline.first(events.ServiceCreated):  # the webhook is called by its URL
        return has_listened
    changes = timeline.events(events.EndpointsChanged)
    ready_at_start = {change.service: change.ready for change in changes if change.t <= start}
    return any(ready_at_start.values()) or any(change.ready for change in changes if start < change.t <= end)
