"""Identifies the root cause when the verdict of a variant is not "healthy"."""

from collections.abc import Callable

from hookrace.analysis.causes import admission, deadlocks, failed_calls, field_conflicts, pod_faults
from hookrace.analysis.causes.chain import harm_links
from hookrace.analysis.crashes import crashes_in
from hookrace.analysis.workload_outcome import unmutated_pods
from hookrace.core import events
from hookrace.core.result import Cause
from hookrace.core.timeline import Timeline, event_indexes

# Each detector returns a Cause if the timeline has evidence for that cause. The first Cause in this order is used.
_DETECTORS: tuple[Callable[[Timeline], Cause | None], ...] = (
    deadlocks.startup_deadlock,
    deadlocks.self_deadlock,
    deadlocks.mutual_deadlock,
    deadlocks.bootstrap_deadlock,
    field_conflicts.reconcile_fight,
    field_conflicts.field_conflict,
    pod_faults.image_missing,
    pod_faults.workload_crashes_by_itself,
    admission.not_registered,
    failed_calls.call_failed,
    admission.denied,
    admission.not_mutated,
    admission.schema_rejected,
    failed_calls.webhook_late,
)


def diagnose(timeline: Timeline) -> Cause:
    """Return the root cause. The evidence of the result also includes the events that show the resulting harm."""
    for detector in _DETECTORS:
        cause = detector(timeline)
        if cause:
            return cause.model_copy(update={"evidence": sorted({*cause.evidence, *_harm_evidence(timeline)})})
    return Cause(
        id="unknown",
        summary="The timeline does not show a cause that hookrace recognizes.",
        fix="Read the saved objects, events and logs of this variant.",
        evidence=event_indexes([event for event in timeline if event.bad][-5:]),
        chain=harm_links(timeline),
    )


def _harm_evidence(timeline: Timeline) -> list[int]:
    evidence: list[events.TimelineEvent | None] = [*unmutated_pods(timeline)[:2], timeline.first(events.DeadlineMissed)]
    for crash in crashes_in(timeline)[:2]:
        evidence += [crash.exit, crash.webhook_evidence]
    return event_indexes(evidence)
