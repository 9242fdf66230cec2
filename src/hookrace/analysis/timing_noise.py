"""Reports delays in a variant that were caused by load on the machine, and not by the race under test."""

from hookrace.analysis.stalls import unhindered_pod_starts
from hookrace.core import events
from hookrace.core.result import Rollout, Window
from hookrace.core.timeline import Timeline

_IDLE_START_SECONDS = 1.5  # how long an idle node takes to start a pod
_NOTICEABLE_SECONDS = 3  # Shorter delays are not reported.


def remarks_on_machine_delays(timeline: Timeline, rollout: Rollout, exposed: list[Window]) -> list[str]:
    """Return a remark for each delay by the machine that may have changed the outcome."""
    remarks = []
    for pod, started in unhindered_pod_starts(timeline):
        excess = started.t - pod.t - _IDLE_START_SECONDS
        remark = f"{pod.subject} took about {excess:.0f} s longer to start than on an idle node"
        was_exposed = pod.lane == "webhook" and any(
            window.start < started.t and pod.t < window.end for window in exposed
        )
        if excess > _margin_to_deadline(rollout):
            remarks.append(f"{remark}, which is more than the margin to the deadline")
        elif was_exposed and excess >= _NOTICEABLE_SECONDS:
            remarks.append(f"{remark}, which extended the time in which the webhook could not answer")
    longest_stall = max((stall.seconds for stall in timeline.events(events.NodeStalled)), default=0)
    if longest_stall >= _NOTICEABLE_SECONDS:
        remarks.append(f"the node was stalled for {longest_stall:.0f} s, which delayed whatever was under way")
    return remarks + [late.text for late in timeline.events(events.StandInRanLate)]


def _margin_to_deadline(rollout: Rollout) -> float:
    if rollout.deadline_seconds is None:
        return float("inf")
    return abs(rollout.deadline_seconds - max(rollout.webhook_seconds or 0, rollout.workload_seconds or 0))
