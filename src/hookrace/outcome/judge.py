"""From a timeline to counts, a verdict and a cause. Nothing here knows what the scenario meant to do."""

from collections.abc import Sequence

from hookrace.outcome import distortion, exposure, fights
from hookrace.outcome.diagnosis import diagnose
from hookrace.outcome.restarts import crashes
from hookrace.outcome.timeline import NOT_ADMITTED, Timeline
from hookrace.result import Admission, Cause, Event, Outcome, Requests, Rollout, Verdict, Write


def judge(events: Sequence[Event]) -> Outcome:
    """An outcome that does not yet say which variant it belongs to."""
    timeline = Timeline(events)
    verdict, rollout, exposed = _verdict(timeline), _rollout(timeline), exposure.windows(timeline)
    racy = timeline.first("racy")
    return Outcome(
        id="",
        scenario="",
        params={},
        seconds=0,
        verdict=verdict,
        cause=_cause(timeline, verdict),
        admission=Admission(
            rejected=sum(each.lane == "workload" for each in timeline.pod_creates(*NOT_ADMITTED)),
            mutated=sum(each.data["mutated"] for each in timeline.of("pod-created", lane="workload")),
            unmutated=len(timeline.unmutated_pods),
        ),
        requests=Requests(
            admitted=len(timeline.requests("admitted")),
            refused=len(timeline.requests(*NOT_ADMITTED)),
            failed_open=len(timeline.requests("failed-open")),
        ),
        restarts=[crash.as_restart() for crash in crashes(timeline)],
        rollout=rollout,
        writes=[Write(**each.data) for each in timeline.of("write")],
        exposed=exposed,
        racy=racy.text if racy else None,
        distortions=distortion.distortions(timeline, rollout, exposed),
        timeline=list(events),
    )


def _verdict(timeline: Timeline) -> Verdict:
    if timeline.of("harness-error"):
        return "error"
    if timeline.of("deadline-missed"):
        return "stuck"
    slipped_through = timeline.unmutated_pods or timeline.requests("failed-open")
    if slipped_through or timeline.of("container-restarted") or fights.reconcile_fight(timeline):
        return "degraded"
    return "delayed" if timeline.requests(*NOT_ADMITTED) else "healthy"


def _cause(timeline: Timeline, verdict: Verdict) -> Cause | None:
    if failure := timeline.first("harness-error"):
        fix = "This says nothing about the webhook. Read the saved logs, run `hookrace doctor`, and run it again."
        return timeline.cause("harness-error", failure.text, fix, [failure])
    return None if verdict == "healthy" else diagnose(timeline)


def _rollout(timeline: Timeline) -> Rollout:
    def finished(lane: str) -> float | None:
        ends = [each.t for each in timeline.rollouts if each.lane == lane]
        # One that was complete before the clock started took no time.
        return round(max(0.0, *ends), 1) if ends and not timeline.unfinished(lane) else None

    deadlines = timeline.of("deadline-set")
    return Rollout(
        complete=not (timeline.of("deadline-missed") or timeline.of("harness-error") or timeline.unfinished()),
        webhook_seconds=finished("webhook"),
        workload_seconds=finished("workload"),
        deadline_seconds=deadlines[-1].data["at"] if deadlines else None,
    )
