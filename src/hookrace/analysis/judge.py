"""Derives the counts, the verdict and the root cause from a timeline, without any knowledge of the scenario."""

from collections.abc import Sequence

from hookrace.analysis import stalls, workload_outcome
from hookrace.analysis.causes import diagnose
from hookrace.analysis.causes.field_conflicts import reconcile_fight
from hookrace.analysis.crashes import crashes_in
from hookrace.analysis.exposure import exposed_windows
from hookrace.analysis.timing_noise import remarks_on_machine_delays
from hookrace.core import events, phases
from hookrace.core.result import Cause, Event, LabelledWrite, Outcome, Requests, Verdict, typed_timeline, with_timeline
from hookrace.core.timeline import Timeline, event_indexes

_MAX_CITED_STALLS = 5  # the most stall events that a cause lists as evidence


def judge(recorded: Timeline | Sequence[Event]) -> Outcome:
    """Return the outcome for a Timeline or for a list of stored events. The caller fills in the variant's identity."""
    timeline = recorded if isinstance(recorded, Timeline) else Timeline.from_stored(recorded)
    verdict, cause = _verdict_and_cause(timeline)
    rollout, exposed = workload_outcome.rollout_summary(timeline), exposed_windows(timeline)
    racy = timeline.first(events.DeclaredRacy)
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
        distortions=remarks_on_machine_delays(timeline, rollout, exposed),
    )
    return with_timeline(outcome, timeline)


def never_came_up(outcome: Outcome) -> bool:
    """Return True if none of the webhooks ever answered after a normal install (not a restore or an upgrade)."""
    timeline = typed_timeline(outcome)
    unusual_starts = (phases.RESTORE, phases.EARLIER_RELEASE, phases.INTERRUPT)
    is_usual_install = not any(timeline.phase(name) for name in unusual_starts)
    return outcome.verdict == "stuck" and is_usual_install and not timeline.phase(phases.UP)


def _verdict_and_cause(timeline: Timeline) -> tuple[Verdict, Cause | None]:
    failures = timeline.events(events.HarnessError)
    # A stalled node can explain a failure of the machine, but not invalid input or a bug in hookrace or in the
    # scenario.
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
    """Return True if a request bypassed the webhook, a container restarted, or two controllers fought over a field."""
    if (
        workload_outcome.unmutated_pods(timeline)
        or workload_outcome.unmutated_writes(timeline)
        or timeline.requests("failed-open")
    ):
        return True
    if any(restart.lane != "install" for restart in timeline.events(events.ContainerRestarted)):
        return True
    # A restart in a workload that serves no webhook counts only if the webhook caused the restart.
    return any(crash.webhook_evidence for crash in crashes_in(timeline)) or reconcile_fight(timeline) is not None


def _harness_cause(failure: events.HarnessError) -> Cause:
    fix = (
        "This failure does not indicate a problem with the webhook. Read the saved logs, run `hookrace doctor`, and "
        "try again."
    )
    if failure.bad_input:
        fix = "Correct the input that the error describes, and try again."
    return Cause(id="harness-error", summary=failure.text, fix=fix, evidence=event_indexes([failure]))


def _stall_cause(invalidation: stalls.Invalidation) -> Cause:
    cited = [stall.evidence for stall in invalidation.stalls[:_MAX_CITED_STALLS]]
    return Cause(
        id=stalls.STALL_CAUSE_ID,
        summary=invalidation.summary,
        fix="This failure does not indicate a problem with the webhook. Try again when the machine is less busy.",
        evidence=event_indexes([*cited, invalidation.failure]),
    )
