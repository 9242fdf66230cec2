"""Names the root cause. The rules are tried in order, and the first with evidence wins."""

from collections.abc import Callable, Iterator

from hookrace.analysis import chain, deadlocks, failed_calls, field_conflicts
from hookrace.analysis.restarts import crashes
from hookrace.analysis.timeline import Timeline, cause, ends, indexes, times
from hookrace.core import events
from hookrace.core.result import Cause


def diagnose(timeline: Timeline) -> Cause:
    for rule in _RULES:
        if found := rule(timeline):
            links = [event for crash in crashes(timeline)[:2] for event in (crash.exit, crash.link)]
            harm = [*links, *timeline.unmutated_pods[:2], timeline.first(events.DeadlineMissed)]
            return found.model_copy(update={"evidence": sorted({*found.evidence, *indexes(harm)})})
    evidence = [each for each in timeline.events if each.bad][-5:]
    summary = "The timeline does not show what went wrong."
    return cause("unknown", summary, "Read the objects, events and logs.", evidence, chain.harm(timeline))


def _image_missing(timeline: Timeline) -> Cause | None:
    missing = timeline.first(events.ImageMissing)
    if not missing or not timeline.of(events.DeadlineMissed):
        return None
    return cause(
        "image-missing",
        f"{missing.text}.",
        "The cluster pulls no images. Run lab.image, or give your own with --install and --image.",
        [missing],
        chain.harm(timeline),
    )


def _own_crash(timeline: Timeline) -> Cause | None:
    """A workload that would have crashed anyway outranks a webhook whose refusals merely delayed it."""
    all_crashes = crashes(timeline)
    if (
        not all_crashes
        or timeline.unmutated_pods
        or any(each.link or each.exit.lane != "workload" for each in all_crashes)
    ):
        return None
    restart = all_crashes[-1].as_restart()
    return cause(
        "unknown",
        f"{restart.component} exits with {restart.exit_code}, and nothing ties that to the webhook.",
        "Look at the workload's own log.",
        [],
        chain.harm(timeline),
    )


def _admissions_of_unmutated_pods(timeline: Timeline) -> Iterator[events.Admission]:
    """The audit log does not have a generated name, so each is the nearest in time in the pod's namespace."""
    admitted = timeline.pod_creates("admitted", "failed-open")
    for pod in timeline.unmutated_pods:
        if nearby := [each for each in admitted if each.namespace == pod.namespace]:
            yield min(nearby, key=lambda each: abs(each.t - pod.t))


def _not_registered(timeline: Timeline) -> Cause | None:
    written, in_force = timeline.first(events.ConfigurationWritten), timeline.first(events.ConfigurationInForce)
    # With no probe to say when it came into force, allow for the API server's informer.
    since = written.t + 1 if written else float("inf")
    if in_force:
        since = in_force.t
    unmutated = [*_admissions_of_unmutated_pods(timeline), *timeline.unmutated_writes]
    unasked = [each for each in unmutated if not each.webhook and each.t <= since]
    if not unasked:
        return None
    return cause(
        "not-registered",
        f"{'A pod' if unasked[0].creates_a_pod else 'An object'} was created before the configuration was in force, "
        "so no failure policy applied to it.",
        "Start workloads only after a dry-run pod comes back mutated, and restart those that came earlier.",
        [unasked[0], written, in_force],
        chain.harm(timeline),
    )


def _denied(timeline: Timeline) -> Cause | None:
    if not (denials := timeline.requests("denied")):
        return None
    reason = denials[-1].error.partition("denied the request: ")[2]
    return cause(
        "denied",
        f"{denials[-1].webhook} answered, and said no: {reason}",
        "Change the object or the webhook's rule. No failure policy waives a denial.",
        ends(denials),
        chain.harm(timeline),
    )


def _passed_over(timeline: Timeline) -> Cause | None:
    unchanged = [each for each in timeline.pod_creates("admitted") if each.webhook and not each.mutated]
    if not unchanged or not timeline.unmutated_pods:
        return None
    return cause(
        "not-mutated",
        f"{unchanged[0].webhook} answered, and let a pod through unchanged.",
        "Make the webhook mutate in this state too. A pod meets admission once, so it stays as it was admitted.",
        [unchanged[0]],
        chain.harm(timeline),
    )


def _schema(timeline: Timeline) -> Cause | None:
    if not (invalid := timeline.requests("invalid")):
        return None
    return cause(
        "schema-rejected",
        f"The API server's own validation, not a webhook, refused a write: {invalid[0].error}",
        "Repair stored objects before tightening a rule, and attach the rule to the narrowest node.",
        [*invalid[:4], *[each for each in timeline.of(events.Write) if each.result == "warn"][:1]],
        [f"a write was refused {times(len(invalid))}"],
    )


def _webhook_late(timeline: Timeline) -> Cause | None:
    missed = timeline.first(events.DeadlineMissed)
    requested, started = timeline.of(events.CertificateRequested), timeline.of(events.RolloutStarted, lane="webhook")
    if not missed or not (requested or started):
        return None
    up = timeline.first(events.RolloutComplete, lane="webhook")
    return failed_calls.not_up(timeline, [missed]) if up is None or up.t > missed.t else None


_RULES: tuple[Callable[[Timeline], Cause | None], ...] = (
    deadlocks.startup_deadlock,
    deadlocks.self_deadlock,
    deadlocks.mutual_deadlock,
    deadlocks.bootstrap_deadlock,
    field_conflicts.reconcile_fight,
    field_conflicts.field_conflict,
    _image_missing,
    _own_crash,
    _not_registered,
    failed_calls.explain,
    _denied,
    _passed_over,
    _schema,
    _webhook_late,
)
