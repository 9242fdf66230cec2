"""The causes in which no call failed: the webhook was not asked, or it or the API server gave an answer."""

from collections.abc import Iterator

from hookrace.analysis.causes.chain import harm_links
from hookrace.analysis.workload_outcome import unmutated_pods, unmutated_writes
from hookrace.core import events
from hookrace.core.plural import times
from hookrace.core.result import Cause
from hookrace.core.timeline import Timeline, first_and_last, indexes

_INFORMER_SECONDS = 1  # the API server learns of a new configuration within this time


def not_registered(timeline: Timeline) -> Cause | None:
    """An object missed its mutation because it came before the configuration was in force."""
    written, in_force = timeline.first(events.ConfigurationWritten), timeline.first(events.ConfigurationInForce)
    if in_force:
        in_force_at = in_force.t
    elif written:
        in_force_at = written.t + _INFORMER_SECONDS
    else:
        in_force_at = float("inf")
    unmutated = [*_requests_of_unmutated_pods(timeline), *unmutated_writes(timeline)]
    early = next((request for request in unmutated if not request.webhook and request.t <= in_force_at), None)
    if not early:
        return None
    return Cause(
        id="not-registered",
        summary=f"{'A pod' if early.creates_a_pod else 'An object'} was created before the configuration was in force, "
        "so no failure policy applied to it.",
        fix="Start workloads only after a dry-run pod comes back mutated, and restart those that came earlier.",
        evidence=indexes([early, written, in_force]),
        chain=harm_links(timeline),
    )


def denied(timeline: Timeline) -> Cause | None:
    """A webhook denied a request."""
    denials = timeline.requests("denied")
    if not denials:
        return None
    return Cause(
        id="denied",
        summary=f"{denials[-1].webhook} answered, and said no: {denials[-1].classified.denial_reason}",
        fix="Change the object or the webhook's rule. No failure policy waives a denial.",
        evidence=indexes(first_and_last(denials)),
        chain=harm_links(timeline),
    )


def not_mutated(timeline: Timeline) -> Cause | None:
    """A webhook answered without mutating a pod that should have been mutated."""
    unchanged = [request for request in timeline.pod_creates("admitted") if request.webhook and not request.mutated]
    if not unchanged or not unmutated_pods(timeline):
        return None
    return Cause(
        id="not-mutated",
        summary=f"{unchanged[0].webhook} answered, and let a pod through unchanged.",
        fix="Make the webhook mutate in this state too. A pod meets admission once, so it stays as it was admitted.",
        evidence=indexes(unchanged[:1]),
        chain=harm_links(timeline),
    )


def schema_rejected(timeline: Timeline) -> Cause | None:
    """The API server's own validation rejected a write."""
    invalid = timeline.requests("invalid")
    if not invalid:
        return None
    warned = [write for write in timeline.events(events.Write) if write.result == "warn"]
    return Cause(
        id="schema-rejected",
        summary=f"The API server's own validation, not a webhook, refused a write: {invalid[0].error}",
        fix="Repair stored objects before tightening a rule, and attach the rule to the narrowest node.",
        evidence=indexes([*invalid[:4], *warned[:1]]),
        chain=[f"a write was refused {times(len(invalid))}"],
    )


def _requests_of_unmutated_pods(timeline: Timeline) -> Iterator[events.Admission]:
    """Yield the request nearest in time to each such pod, in its namespace. The audit log lacks a generated name."""
    admitted = timeline.pod_creates("admitted", "failed-open")
    for pod in unmutated_pods(timeline):
        candidates = [request for request in admitted if request.namespace == pod.namespace]
        if candidates:
            yield min(candidates, key=lambda request: abs(request.t - pod.t))
