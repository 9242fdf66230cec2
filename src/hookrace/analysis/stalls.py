"""Whether a stall of the node, and not the webhook, may be why a call failed or a wait ran out."""

from collections.abc import Iterator
from typing import NamedTuple

from hookrace.analysis.timeline import CALL_FAILED, Timeline
from hookrace.core import events
from hookrace.core.events import NodeStalled, Observed

CAUSE = "node-stalled"
# Endpoints, readiness and a new caBundle take effect this much after the stall that held them up.
_AFTERMATH_SECONDS = 3
_CALL_STALL_SECONDS = 1
_SHARE_OF_A_WAIT = 0.25
# What three failed probes or one lost lease take, and how long before the exit or the error that may have been.
_KILLING_STALL_SECONDS, _KILLING_WINDOW_SECONDS = 10, 40
_PROBE_SECONDS = 10
_POD_START_SECONDS = 5  # an idle node takes one


class Spoilt(NamedTuple):
    event: Observed
    what: str  # happened meanwhile
    stalls: list[NodeStalled]

    @property
    def summary(self) -> str:
        return f"The node was stalled for {sum(each.seconds for each in self.stalls):.1f} s when {self.what}."


def spoilt(timeline: Timeline) -> Spoilt | None:
    measured = timeline.of(NodeStalled)
    if not measured and not timeline.of(events.DeadlineMissed):
        return None
    for event, what, seconds, enough in _harm(timeline):
        start, stalls = event.t - seconds, measured
        if isinstance(event, events.DeadlineMissed):
            stalls = _joined([*measured, *_slow_starts(timeline)])
        overlaps = [(each, min(each.t + each.seconds, event.t) - max(each.t, start)) for each in stalls]
        during = [(each, overlap) for each, overlap in overlaps if overlap > 0]
        if sum(overlap for _, overlap in during) >= enough:
            return Spoilt(event, what, [each for each, _ in during])
    return None


def _slow_starts(timeline: Timeline) -> Iterator[NodeStalled]:
    """A node can answer at once and still have no time for real work. That shows in pods that wait for nothing else."""
    held = [each for each in timeline.of(events.Admission) if each.resource.startswith("pods/") and each.webhook]
    for pod in timeline.of(events.PodCreated):
        started = timeline.first(events.ContainerStarted, about=pod.ref)
        troubles = [*timeline.of(events.MountFailed, about=pod.ref), *timeline.of(events.ClusterWarning, about=pod.ref)]
        if not started or troubles:
            continue
        if (late := started.t - pod.t - _POD_START_SECONDS) > 0 and not any(each.name == pod.ref.name for each in held):
            yield NodeStalled(t=started.t - late, seconds=late, index=started.index)


def _joined(stalls: list[NodeStalled]) -> list[NodeStalled]:
    joined: list[NodeStalled] = []
    for each in sorted(stalls, key=lambda each: each.t):
        if joined and each.t <= (last := joined[-1]).t + last.seconds:
            joined[-1] = last.model_copy(update={"seconds": max(last.seconds, each.t + each.seconds - last.t)})
        else:
            joined.append(each)
    return joined


def _harm(timeline: Timeline) -> Iterator[tuple[Observed, str, float, float]]:
    """Each with how many seconds before it count, and how many of those must have been stalled."""
    for call in timeline.requests(*CALL_FAILED):
        seconds = call.seconds + _AFTERMATH_SECONDS
        if _could_answer(timeline, call.t - seconds, call.t):
            yield call, "a call failed", seconds, max(_CALL_STALL_SECONDS, call.seconds * _SHARE_OF_A_WAIT)
    for probe in (
        *timeline.of(events.Contradicted),
        *timeline.of(events.CallsFail),
        *timeline.of(events.WebhookNotReached),
    ):
        yield probe, "a call failed", _PROBE_SECONDS, _PROBE_SECONDS * _SHARE_OF_A_WAIT
    for missed in (each for each in timeline.of(events.DeadlineMissed) if each.waited):
        yield missed, "a wait ran out", missed.waited, missed.waited * _SHARE_OF_A_WAIT
        yield missed, "a wait ran out", _AFTERMATH_SECONDS * 2, _AFTERMATH_SECONDS
    for ended in (each for each in timeline.of(events.ContainerExited) if each.bad):
        yield ended, "a container exited", _KILLING_WINDOW_SECONDS, _KILLING_STALL_SECONDS
    for failure in (*timeline.of(events.ReleaseFailed), *timeline.of(events.ObjectRejected)):
        yield failure, "a write failed", _PROBE_SECONDS, _PROBE_SECONDS * _SHARE_OF_A_WAIT
        yield failure, "a write failed", _KILLING_WINDOW_SECONDS, _KILLING_STALL_SECONDS
    for error in (each for each in timeline.of(events.HarnessError) if each.of_the_machine):
        yield error, f"this failed: {error.text.rstrip('.')}", _KILLING_WINDOW_SECONDS, _AFTERMATH_SECONDS


def _could_answer(timeline: Timeline, start: float, end: float) -> bool:
    """A call to a server that is not up yet, or that the scenario took away, fails on the idlest of machines."""
    if timeline.disrupted < end:
        return False
    has_listened = any(each.t <= end for each in timeline.of(events.Listening))
    if timeline.of(events.ServerStarted) and not has_listened:  # only the toy says when it does
        return False
    if not timeline.of(events.ServiceCreated):  # called by URL
        return has_listened
    changes = [each for each in timeline.of(events.Endpoints) if each.t <= end]
    ready = {each.service: each.ready for each in changes if each.t <= start}
    return any(ready.values()) or any(each.ready for each in changes if each.t > start)
