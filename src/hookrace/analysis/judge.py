"""From a timeline to counts, a verdict and a cause. Nothing here knows what the scenario meant to do."""

from collections.abc import Sequence

from hookrace.analysis import exposure, field_conflicts, stalls, timing_noise
from hookrace.analysis.diagnosis import diagnose
from hookrace.analysis.restarts import crashes
from hookrace.analysis.timeline import NOT_ADMITTED, Timeline, cause
from hookrace.core import events
from hookrace.core.result import Admission, Cause, Event, Outcome, Requests, Rollout, Verdict, Write


def judge(recorded: Sequence[Event]) -> Outcome:
    """An outcome that does not yet say which variant it belongs to."""
    timeline = Timeline(recorded)
    spoilt = (
        None if any(not each.of_the_machine for each in timeline.of(events.HarnessError)) else stalls.spoilt(timeline)
    )
    verdict: Verdict = "error" if spoilt else _verdict(timeline)
    rollout, exposed = _rollout(timeline), exposure.windows(timeline)
    racy = timeline.first(events.Racy)
    return Outcome(
        id="",
        scenario="",
        params={},
        seconds=0,
        verdict=verdict,
        cause=_stalled(spoilt) if spoilt else _cause(timeline, verdict),
        admission=_admission(timeline),
        requests=Requests(
            admitted=len(timeline.requests("admitted")),
            refused=len(timeline.requests(*NOT_ADMITTED)),
            failed_open=len(timeline.requests("failed-open")),
        ),
        restarts=[crash.as_restart() for crash in crashes(timeline)],
        rollout=rollout,
        writes=[
            Write(label=each.label, result=each.result, message=each.message) for each in timeline.of(events.Write)
        ],
        exposed=exposed,
        racy=racy.text if racy else None,
        distortions=timing_noise.distortions(timeline, rollout, exposed),
        timeline=list(recorded),
    )


def rejected_input(outcome: Outcome) -> str | None:
    """What the user must correct before this variant can run, if anything."""
    failures = [events.typed(each) for each in outcome.timeline if each.kind == events.HarnessError.kind]
    return next((each.text for each in failures if isinstance(each, events.HarnessError) and each.bad_input), None)


def never_came_up(outcome: Outcome) -> bool:
    """Whether the subject itself was installed in the usual way, and none of it could be got to answer."""
    timeline = Timeline(outcome.timeline)
    is_usual = not any(map(timeline.action, ("restore", "earlier", "interrupt")))
    return outcome.verdict == "stuck" and is_usual and not timeline.of(events.ReleaseUp)


def _admission(timeline: Timeline) -> Admission:
    refused_pods = [each for each in timeline.pod_creates(*NOT_ADMITTED) if each.lane == "workload"]
    mutated_pods = [each for each in timeline.of(events.PodCreated, lane="workload") if each.mutated]
    mutated_writes = [each for each in timeline.workload_writes("admitted", "failed-open") if each.mutated]
    return Admission(
        rejected=len(refused_pods) + len(timeline.workload_writes(*NOT_ADMITTED)),
        mutated=len(mutated_pods) + len(mutated_writes),
        unmutated=len(timeline.unmutated_pods) + len(timeline.unmutated_writes),
    )


def _verdict(timeline: Timeline) -> Verdict:
    if timeline.of(events.HarnessError):
        return "error"
    if timeline.of(events.DeadlineMissed):
        return "stuck"
    slipped_through = timeline.unmutated_pods or timeline.unmutated_writes or timeline.requests("failed-open")
    # Of an install's other workloads, only a restart that the webhook caused counts.
    restarted = any(each.lane != "install" for each in timeline.of(events.ContainerRestarted)) or any(
        each.link for each in crashes(timeline)
    )
    if slipped_through or restarted or field_conflicts.reconcile_fight(timeline):
        return "degraded"
    return "delayed" if timeline.requests(*NOT_ADMITTED) else "healthy"


def _cause(timeline: Timeline, verdict: Verdict) -> Cause | None:
    if failure := timeline.first(events.HarnessError):
        fix = "This says nothing about the webhook. Read the saved logs, run `hookrace doctor`, and run it again."
        if failure.bad_input:
            fix = "Correct it, and run it again."
        return cause("harness-error", failure.text, fix, [failure])
    return None if verdict == "healthy" else diagnose(timeline)


def _stalled(spoilt: stalls.Spoilt) -> Cause:
    fix = "This says nothing about the webhook. Run it again when the machine has less to do."
    return cause(stalls.CAUSE, spoilt.summary, fix, [*spoilt.stalls[:5], spoilt.event])


def _rollout(timeline: Timeline) -> Rollout:
    def finished(lane: str) -> float | None:
        ends = [each.t for each in timeline.rollouts if each.lane == lane]
        # One that was complete before the clock started took no time.
        return round(max(0.0, *ends), 1) if ends and not timeline.unfinished(lane) else None

    missed, failed = timeline.of(events.DeadlineMissed), timeline.of(events.HarnessError)
    deadlines = timeline.of(events.DeadlineSet)
    return Rollout(
        complete=not (missed or failed or timeline.unfinished()),
        webhook_seconds=finished("webhook"),
        workload_seconds=finished("workload"),
        deadline_seconds=deadlines[-1].at if deadlines else None,
    )
