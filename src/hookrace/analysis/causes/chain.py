"""Builds the `chain` of a Cause: short phrases ("links") that lead from the root cause to the resulting harm.

Each link says how long a step took or how often it happened.
"""

from collections.abc import Iterator

from hookrace.analysis import startup, workload_outcome
from hookrace.analysis.crashes import crashes_in
from hookrace.core import events
from hookrace.core.plural import times
from hookrace.core.timeline import Timeline

_MAX_EXAMPLES = 3


def slow_start_links(timeline: Timeline) -> list[str]:
    """Return the links that describe what delayed the start of the webhook server."""
    links = []
    late, backoff = startup.certificate_delay(timeline)
    if late >= 1:
        was_issued = timeline.first(events.CertificateIssued)
        links.append(f"Secret {late:.0f} s late" if was_issued else f"no Secret after {late:.0f} s")
        if backoff >= 1:
            links.append(f"the kubelet's backoff added {backoff:.0f} s")
    seconds = startup.startup_seconds(timeline)
    if seconds >= 2 and startup.server_up_event(timeline):
        links.append(f"the webhook took {seconds:.0f} s to listen")
    elif seconds >= 2:
        links.append(f"not listening after {seconds:.0f} s")
    return links


def harm_links(timeline: Timeline) -> list[str]:
    """Return the links that describe failed requests, missed mutations and restarts. Most chains end with these."""
    links = [*_failed_request_links(timeline), *_missed_mutation_links(timeline), *_restart_links(timeline)]
    missed = timeline.first(events.DeadlineMissed)
    return [*links, missed.text] if missed else links


def _failed_request_links(timeline: Timeline) -> Iterator[str]:
    refused_pods = timeline.pod_creates("refused", "denied")
    if refused_pods:
        yield f"pod refused {times(len(refused_pods))}"
        backoff = _replica_set_backoff(timeline, refused_pods[-1])
        if backoff >= 1:
            yield f"the ReplicaSet's backoff added {backoff:.0f} s"
    other_failure_count = sum(not request.creates_a_pod for request in timeline.requests(*events.CALL_FAILED, "denied"))
    if other_failure_count:
        steady_request_count = sum(stream.sent for stream in timeline.events(events.SteadyRequestsEnded))
        if steady_request_count >= other_failure_count:
            yield f"{other_failure_count} of {steady_request_count} steady requests failed"
        else:
            yield f"a request failed {times(other_failure_count)}"
    slowest = max((call.seconds for call in timeline.requests(*events.CALL_FAILED)), default=0)
    if slowest >= 1:
        yield f"a failed call delayed its request for {slowest:.0f} s"


def _replica_set_backoff(timeline: Timeline, last_refusal: events.Admission) -> float:
    """Return the seconds between the webhook's recovery and the ReplicaSet's next attempt to create a pod."""
    if not last_refusal.user.endswith("replicaset-controller"):
        return 0
    retries = [
        request
        for request in timeline.pod_creates("admitted")
        if request.t > last_refusal.t and request.namespace == last_refusal.namespace
    ]
    if not retries:
        return 0
    admitted_at = retries[0].t
    repairs = timeline.events(
        events.EndpointsChanged, events.ServerListening, events.CaInjected, after=last_refusal.t - 1
    )
    repaired_at = max(
        (repair.t for repair in repairs if not repair.bad and repair.t <= admitted_at), default=admitted_at
    )
    return admitted_at - repaired_at


def _missed_mutation_links(timeline: Timeline) -> Iterator[str]:
    for pod in workload_outcome.unmutated_pods(timeline)[:_MAX_EXAMPLES]:
        what_followed = "was replaced" if timeline.events(events.PodDeleted, about=pod.ref) else "was never replaced"
        pod_description = "a pod" if pod.component in (pod.ref.name, "pod") else f"a pod of {pod.component}"
        yield f"{pod_description} was admitted without {pod.missing} and {what_followed}"
    for write in workload_outcome.unmutated_writes(timeline)[:_MAX_EXAMPLES]:
        yield f"a write to {write.resource} was admitted without {write.missing}"


def _restart_links(timeline: Timeline) -> Iterator[str]:
    crashes = crashes_in(timeline)
    blamed = [crash for crash in crashes if crash.webhook_evidence and crash.exit.lane in ("workload", "install")]
    unexplained = [crash for crash in crashes if not crash.webhook_evidence and crash.exit.lane == "workload"]
    for group, attribution in (
        (blamed, "because of the webhook"),
        (unexplained, "with no evidence that the webhook was the cause"),
    ):
        if group:
            yield f"{group[-1].component} restarted {times(len(group))} (exit {group[-1].exit.exit_code}) {attribution}"
