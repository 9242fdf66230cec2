"""Root causes that involve no failed call: the webhook was not called, or the request got an unwanted answer."""

from collections.abc import Iterator

from hookrace.analysis.causes.chain import harm_links
from hookrace.analysis.workload_outcome import unmutated_pods, unmutated_writes
from hookrace.core import events
from hookrace.core.plural import times
from hookrace.core.result import Cause
from hookrace.core.timeline import Timeline, event_indexes, first_and_last

_INFORMER_SECONDS = 1  # The API server starts to use a new webhook configuration within this time.


def not_registered(timeline: Timeline) -> Cause | None:
    """Detect an object that was not mutated because it was created before the webhook configuration took effect."""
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
        summary=f"{'A pod' if early.creates_a_pod else 'An object'} was created before the webhook configuration "
        "took effect, so the webhook was not called and its failurePolicy did not apply.",
        fix=(
            "Start workloads only after a dry-run pod comes back mutated, and restart any pods that were created "
            "earlier."
        ),
        evidence=event_indexes([early, written, in_force]),
        chain=harm_links(timeline),
    )


def denied(timeline: Timeline) -> Cause | None:
    """Detect a request that a webhook denied."""
    denials = timeline.requests("denied")
    if not denials:
        return None
    return Cause(
        id="denied",
        summary=f"The webhook {denials[-1].webhook} denied a request: {denials[-1].classified.denial_reason}",
        fix=(
            "Change the object or the webhook's rule. failurePolicy: Ignore applies only to failed calls, and not "
            "to denials."
        ),
        evidence=event_indexes(first_and_last(denials)),
        chain=harm_links(timeline),
    )


def not_mutated(timeline: Timeline) -> Cause | None:
    """Detect a webhook that answered, but did not mutate a pod that should have been mutated."""
    unchanged = [request for request in timeline.pod_creates("admitted") if request.webhook and not request.mutated]
    if not unchanged or not unmutated_pods(timeline):
        return None
    return Cause(
        id="not-mutated",
        summary=f"The webhook {unchanged[0].webhook} was called, and admitted a pod without mutating the pod.",
        fix=(
            "Make the webhook mutate pods in this situation too. A pod is mutated only when it is created, so a "
            "missed mutation is never applied later."
        ),
        evidence=event_indexes(unchanged[:1]),
        chain=harm_links(timeline),
    )


def schema_rejected(timeline: Timeline) -> Cause | None:
    """Detect a write that the API server's own schema validation rejected."""
    invalid = timeline.requests("invalid")
    if not invalid:
        return None
    warned = [write for write in timeline.events(events.Write) if write.result == "warn"]
    return Cause(
        id="schema-rejected",
        summary=f"The API server's own validation, not a webhook, refused a write: {invalid[0].error}",
        fix=(
            "Repair stored objects before tightening a rule, and attach the rule to the most specific field of the "
            "schema."
        ),
        evidence=event_indexes([*invalid[:4], *warned[:1]]),
        chain=[f"a write was refused {times(len(invalid))}"],
    )


def _requests_of_unmutated_pods(timeline: Timeline) -> Iterator[events.Admission]:
    """Yield the request that most likely created each unmutated pod: the closest in time in the pod's namespace.

    Requests cannot be matched by name, because the audit log does not record a name that comes from generateName.
    """
    admitted = timeline.pod_creates("admitted", "failed-open")
    for pod in unmutated_pods(timeline):
        candidates = [request for request in admitted if request.namespace == pod.namespace]
        if candidates:
            yield min(candidates, key=lambda request: abs(request.t - pod.t))
