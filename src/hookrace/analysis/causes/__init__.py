"""Names the root cause of a variant that was not healthy."""

from collections.abc import Callable

from hookrace.analysis.causes import admission, deadlocks, failed_calls, field_conflicts, pod_faults
from hookrace.analysis.causes.chain import harm_links
from hookrace.analysis.crashes import crashes_in
from hookrace.analysis.workload_outcome import unmutated_pods
from hookrace.core import events
from hookrace.core.result import Cause
from hookrace.core.timeline import Timeline, indexes

# These are tried in order, and the first that finds its evidence wins.
_CANDIDATES: tuple[Callable[[Timeline], Cause | None], ...] = (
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
    """Return the root cause. Its evidence also cites the harm that it did."""
    for candidate in _CANDIDATES:
        cause = candidate(timeline)
        if cause:
            return cause.model_copy(update={"evidence": sorted({*cause.evidence, *_harm_evidence(timeline)})})
    return Cause(
        id="unknown",
        summary="The timeline does not show what went wrong.",
        fix="Read the objects, events and logs.",
        evidence=indexes([event for event in timeline if event.bad][-5:]),
        chain=harm_links(timeline),
    )


def _harm_evidence(timeline: Timeline) -> list[int]:
    evidence: list[events.Observed | None] = [*unmutated_pods(timeline)[:2], timeline.first(events.DeadlineMissed)]
    for crash in crashes_in(timeline)[:2]:
        evidence += [crash.exit, crash.webhook_evidence]
    return indexes(evidence)
