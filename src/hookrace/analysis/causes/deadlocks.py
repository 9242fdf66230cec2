"""Root causes in which components wait for each other in a cycle, so that none of them can start."""

import re

from hookrace.analysis import common_advice
from hookrace.analysis.blocked_servers import (
    blocking_refusals,
    namespace_of_request,
    refusals_by_own_webhook,
    server_namespaces,
)
from hookrace.analysis.causes.chain import harm_links
from hookrace.analysis.cycles import Dependency, longest_cycles
from hookrace.core import events
from hookrace.core.result import Cause
from hookrace.core.timeline import Timeline, event_indexes, first_and_last

_MENTIONS_A_NODE = re.compile(r"\bnodes?\b")  # matched against the reason that a webhook gives for a denial


def self_deadlock(timeline: Timeline) -> Cause | None:
    """Detect a webhook that intercepts an object which its own server needs in order to start."""
    refusals = refusals_by_own_webhook(timeline)
    if not refusals:
        return None
    webhook, resource = refusals[-1].webhook, refusals[-1].resource
    return Cause(
        id="self-deadlock",
        summary=f"The webhook {webhook} intercepts the {resource} of its own server. The server is down, so these "
        "requests are rejected and the server cannot start.",
        fix=common_advice.exclude_namespaces([namespace_of_request(refusals[-1])]),
        evidence=event_indexes([*first_and_last(refusals), timeline.last(events.EndpointsChanged)]),
        chain=[
            f"the server needs its {resource}",
            f"the {resource} must be admitted by {webhook}",
            "that webhook needs the server",
            *harm_links(timeline),
        ],
    )


def mutual_deadlock(timeline: Timeline) -> Cause | None:
    """Detect several servers that cannot start because each needs the webhook of another.

    A timeline identifies a server only by its namespace, so a cycle within one namespace is not detected.
    """
    namespace_by_webhook = server_namespaces(timeline)
    namespaces_of_failing_webhooks = {
        namespace_by_webhook[call.webhook]
        for call in timeline.requests("refused")
        if call.webhook in namespace_by_webhook
    }
    refusals: dict[Dependency, events.Admission] = {}
    for namespace in sorted(namespaces_of_failing_webhooks):
        for refusal in blocking_refusals(timeline, namespace):
            refusals[namespace, namespace_by_webhook.get(refusal.webhook, "")] = refusal
    cycle = next(longest_cycles(list(refusals)), None)
    if not cycle:
        return None
    namespaces = " and ".join(waiter for waiter, _ in cycle.dependencies)
    steps = [refusals[step] for step in cycle.dependencies]
    links = [f"the {step.resource} in {step.namespace} need {step.webhook}" for step in steps]
    return Cause(
        id="deadlock",
        summary=f"The webhook servers in the namespaces {namespaces} cannot start, because each server needs "
        "the webhook of another.",
        fix=common_advice.exclude_namespaces([namespace_of_request(steps[0])], which=steps[0].webhook),
        evidence=event_indexes(steps),
        chain=links + harm_links(timeline),
    )


def bootstrap_deadlock(timeline: Timeline) -> Cause | None:
    """Detect a webhook that denies pods until a node exists, including the pod that would approve that node's CSR."""
    filed = timeline.events(events.CsrFiled)
    pending = [request for request in filed if not timeline.events(events.CsrApproved, about=request.ref)]
    denials = [denial for denial in timeline.pod_creates("denied") if _MENTIONS_A_NODE.search(denial.error)]
    approvers = {approver.account: approver for approver in timeline.events(events.CsrApprovalPermitted)}
    blocked = next((rollout for rollout in _blocked_rollouts(timeline) if rollout.account in approvers), None)
    if not (pending and denials and blocked):
        return None
    return Cause(
        id="bootstrap-deadlock",
        summary="The webhook denies pods until a node joins. The node cannot join until its CertificateSigningRequest "
        "is approved, and the approver is one of the denied pods.",
        fix="Make the webhook decide without counting nodes, or exempt the approver's pod from that check.",
        evidence=event_indexes([*first_and_last(denials), blocked, approvers[blocked.account], pending[0]]),
        chain=[
            f"{denials[0].webhook} denies the pod of {blocked.subject} while there is no node",
            f"so nobody approves {pending[0].subject}",
            "so the node cannot join, and the pod is denied again",
            *harm_links(timeline),
        ],
    )


def startup_deadlock(timeline: Timeline) -> Cause | None:
    """Detect a sidecar that waits for the API server, which the kubelet starts only after that sidecar."""
    for pod in timeline.events(events.ApiServerPodState):
        sidecar = pod.gating
        sidecar_waits = any("/version" in line or "API server" in line for line in pod.log)
        if sidecar and sidecar_waits and not pod.api_server_started:
            return Cause(
                id="startup-deadlock",
                summary=f"The API server waits for the startup probe of {sidecar}, which waits for the API server.",
                fix="Remove the sidecar's startup probe, and create the webhook configuration once the sidecar "
                "listens.",
                evidence=event_indexes([*timeline.events(events.ApiDown), pod]),
                chain=[
                    f"the kubelet does not start kube-apiserver until {sidecar} passes its startup probe",
                    f"{sidecar} opens the port of that probe only after the API server answers",
                    *harm_links(timeline),
                ],
            )
    return None


def _blocked_rollouts(timeline: Timeline) -> list[events.RolloutCondition]:
    """Return the ReplicaFailure conditions of the rollouts that were still incomplete when a wait timed out."""
    failures = [condition for condition in timeline.events(events.RolloutCondition) if condition.bad]
    blocked = []
    for missed in timeline.events(events.DeadlineMissed):
        for failure in failures:
            completed = timeline.first(events.RolloutComplete, about=failure.ref, after=failure.t)
            if failure.t <= missed.t and (completed is None or completed.t > missed.t):
                blocked.append(failure)
    return blocked
