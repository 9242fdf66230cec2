"""Says when the machine's load, and not the race, shaped a variant's timing."""

from hookrace.analysis.timeline import Timeline
from hookrace.core import events
from hookrace.core.result import Rollout, Window

_IDLE_START_SECONDS = 1.5
_NOTICEABLE_SECONDS = 3


def distortions(timeline: Timeline, rollout: Rollout, exposed: list[Window]) -> list[str]:
    found = []
    finished = max(rollout.webhook_seconds or 0, rollout.workload_seconds or 0)
    for pod in timeline.of(events.PodCreated):
        started = timeline.first(events.ContainerStarted, about=pod.ref)
        waited_for_secret = any(each.secret for each in timeline.of(events.MountFailed, about=pod.ref))
        if not started or waited_for_secret or timeline.of(events.ClusterWarning, about=pod.ref):
            continue
        excess = started.t - pod.t - _IDLE_START_SECONDS
        widened = pod.lane == "webhook" and any(each.start < started.t and pod.t < each.end for each in exposed)
        near_deadline = rollout.deadline_seconds is not None and abs(rollout.deadline_seconds - finished) < excess
        if near_deadline or (widened and excess >= _NOTICEABLE_SECONDS):
            effect = "is more than the margin to the deadline" if near_deadline else "widened the exposed window"
            found.append(
                f"{pod.subject} took about {excess:.0f} s longer to start than on an idle node, which {effect}"
            )
    if (longest := max((each.seconds for each in timeline.of(events.NodeStalled)), default=0)) >= _NOTICEABLE_SECONDS:
        found.append(f"the node was stalled for {longest:.0f} s, which delayed whatever was under way")
    return found + [each.text for each in timeline.of(events.RanLate)]
