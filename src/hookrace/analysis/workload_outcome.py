"""Summarizes what happened to the workload: which pods and writes were mutated, and which rollouts completed."""

from hookrace.core import events
from hookrace.core.result import AdmissionCounts, Rollout
from hookrace.core.timeline import Timeline


def unmutated_pods(timeline: Timeline) -> list[events.PodCreated]:
    """Return the pods that the webhook should have mutated but did not."""
    return [pod for pod in timeline.events(events.PodCreated) if pod.missing]


def unmutated_writes(timeline: Timeline) -> list[events.Admission]:
    """Return the workload's writes of objects other than pods that the webhook should have mutated but did not."""
    return [request for request in timeline.events(events.Admission) if request.missing]


def admission_counts(timeline: Timeline) -> AdmissionCounts:
    """Count the workload's pods and writes by what admission did to them."""
    rejected_pods = [request for request in timeline.pod_creates(*events.NOT_ADMITTED) if request.lane == "workload"]
    rejected_writes = [request for request in timeline.requests(*events.NOT_ADMITTED) if request.workload]
    mutated_pods = [pod for pod in timeline.events(events.PodCreated, lane="workload") if pod.mutated]
    admitted = timeline.requests("admitted", "failed-open")
    mutated_writes = [request for request in admitted if request.workload and request.mutated]
    return AdmissionCounts(
        rejected=len(rejected_pods) + len(rejected_writes),
        mutated=len(mutated_pods) + len(mutated_writes),
        unmutated=len(unmutated_pods(timeline)) + len(unmutated_writes(timeline)),
    )


def rollout_summary(timeline: Timeline) -> Rollout:
    """Return whether all rollouts completed, and when the webhook's and the workload's rollouts completed."""
    states = _final_states(timeline)
    unfinished = [state for state in states if isinstance(state, events.RolloutStarted | events.AppWriteStarted)]

    def completed_at(lane: events.Lane) -> float | None:
        times = [state.t for state in states if state.lane == lane]
        if not times or any(state.lane == lane for state in unfinished):
            return None
        return round(max(0.0, *times), 1)  # a rollout that was complete before the clock started took no time

    deadline = timeline.last(events.DeadlineSet)
    return Rollout(
        complete=not unfinished and not timeline.events(events.DeadlineMissed, events.HarnessError),
        webhook_seconds=completed_at("webhook"),
        workload_seconds=completed_at("workload"),
        deadline_seconds=deadline.at if deadline else None,
    )


def _final_states(timeline: Timeline) -> list[events.TimelineEvent]:
    """Return the last event of each existing rollout that has replicas, and the last event of the workload's writes."""
    latest = {event.ref: event for event in timeline.events(events.RolloutChange, events.RolloutDeleted)}
    rollouts = [event for event in latest.values() if isinstance(event, events.RolloutChange) and event.replicas]
    return [*rollouts, *timeline.events(events.AppWriteStarted, events.AppWritten)[-1:]]
