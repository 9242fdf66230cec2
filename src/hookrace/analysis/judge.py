"""Turns a timeline into counts, a verdict and a cause. Nothing here knows what the scenario meant to do."""

from collections.abc import Sequence

from hookrace.analysis import stalls, workload_outcome
from hookrace.analysis.causes import diagnose
from hookrace.analysis.causes.field_conflicts import reconcile_fight
from hookrace.analysis.crashes import crashes_in
from hookrace.analysis.exposure import exposed_windows
from hookrace.analysis.timing_noise import distortions
from hookrace.core import events, phases
from hookrace.core.result import Cause, Event, LabelledWrite, Outcome, Requests, Verdict, typed_timeline, with_timeline
from hookrace.core.timeline import Timeline, indexes

_CITED_STALLS = 5


def judge(recorded: Timeline | Sequence[Event]) -> Outcome:
    """Return the outcome of a timeline, typed or as stored. The caller adds which variant it belongs to."""
    timeline = recorded if isinstance(recorded, Timeline) else Timeline.from_stored(recorded)
    verdict, cause = _verdict_and_cause(timeline)
    rollout, exposed = workload_outcome.rollout_summary(timeline), exposed_windows(timeline)
    racy = timeline.first(events.Racy)
    outcome = Outcome(
        id="",
        scenario="",
        params={},
        seconds=0,
        verdict=verdict,
        cause=cause,
        admission=workload_outcome.admission_counts(timeline),
        requests=Requests(
            admitted=len(timeline.requests("admitted")),
            refused=len(timeline.requests(*events.NOT_ADMITTED)),
            failed_open=len(timeline.requests("failed-open")),
        ),
        restarts=[crash.as_restart() for crash in crashes_in(timeline)],
        rollout=rollout,
        writes=[
            LabelledWrite(label=write.label, result=write.result, message=write.message)
            for write in timeline.events(events.Write)
        ],
        exposed=exposed,
        racy=racy.text if racy else None,
        distortions=distortions(timeline, rollout, exposed),
    )
    return with_timeline(outcome, timeline)


def never_came_up(outcome: Outcome) -> bool:
    """Return True if the subject was installed in the usual way, and none of its webhooks ever answered."""
    timeline = typed_timeline(outcome)
    unusual_starts = (phases.RESTORE, phases.EARLIER_RELEASE, phases.INTERRUPT)
    is_usual_install = not any(timeline.phase(name) for name in unusual_starts)
    return outcome.verdict == "stuck" and is_usual_install and not timeline.phase(phases.UP)


def _verdict_and_cause(timeline: Timeline) -> tuple[Verdict, Cause | None]:
    failures = timeline.events(events.HarnessError)
    # A stall cannot excuse bad input, or a fault in hookrace's or the scenario's code.
    if all(failure.of_the_machine for failure in failures):
        invalidation = stalls.invalidation_by_stall(timeline)
        if invalidation:
            return "error", _stall_cause(invalidation)
    if failures:
        return "error", _harness_cause(failures[0])
    if timeline.events(events.DeadlineMissed):
        return "stuck", diagnose(timeline)
    if _is_degraded(timeline):
        return "degraded", diagnose(timeline)
    if timeline.requests(*events.NOT_ADMITTED):
        return "delayed", diagnose(timeline)
    return "healthy", None


def _is_degraded(timeline: Timeline) -> bool:
    """Return True if something got past the webhook, a container restarted, or two controllers fought."""
    if (
        workload_outcome.unmutated_pods(timeline)
        or workload_outcome.unmutated_writes(timeline)
        or timeline.requests("failed-open")
    ):
        return True
    if any(restart.lane != "install" for restart in timeline.events(events.ContainerRestarted)):
        return True
    # Of an install's other workloads, only a restart that the webhook caused counts.
    return any(crash.webhook_evidence for crash in crashes_in(timeline)) or reconcile_fight(timeline) is not None


def _harness_cause(failure: events.HarnessError) -> Cause:
    fix = "This says nothing about the webhook. Read the saved logs, run `hookrace doctor`, and run it again."
    if failure.bad_input:
        fix = "Correct it, and run it again."
    return Cause(id="harness-error", summary=failure.text, fix=fix, evidence=indexes([failure]))


def _stall_cause(invalidation: stalls.Invalidation) -> Cause:
    cited = [stall.evidence for stall in invalidation.stalls[:_CITED_STALLS]]
    return Cause(
        id=stalls.CAUSE,
        summary=invalidation.summary,
        fix="This says nothing about the webhook. Run it again when the machine has less to do.",
        evidence=indexes([*cited, invalidation.failure]),
    )
