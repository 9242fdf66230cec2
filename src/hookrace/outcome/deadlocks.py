"""Cycles: each side waits for the other."""

import re

from hookrace import events
from hookrace.outcome import advice, chain
from hookrace.outcome.timeline import Timeline, cause, ends
from hookrace.result import Cause

_NEEDED_TO_RUN = ("pods", "replicasets", "deployments", "statefulsets", "daemonsets", "secrets")


def own_refusals(timeline: Timeline) -> list[events.Admission]:
    """What a webhook was still refusing its own server when the deadline came, for want of that server."""
    if not (missed := timeline.first(events.DeadlineMissed)):
        return []
    before = [each for each in timeline.events if each.t <= missed.t]
    stopped = {each.ref for each in before if isinstance(each, events.PodTerminating | events.PodDeleted)}
    created = [each for each in before if isinstance(each, events.PodCreated) and each.lane == "webhook"]
    with_a_pod = {each.namespace for each in created if each.ref not in stopped}
    found = []
    for refusal in timeline.requests("refused"):
        resource = refusal.resource.removesuffix("/scale")
        own = resource in _NEEDED_TO_RUN and refusal.namespace == _served_from(timeline, refusal.webhook)
        if own and refusal.t <= missed.t and not refusal.dry_run and not refusal.verb.startswith("delete"):
            lacks_certificate = resource == "secrets" and not timeline.of(events.CertificateIssued)
            if refusal.namespace not in with_a_pod or lacks_certificate:
                found.append(refusal)
    return found


def self_deadlock(timeline: Timeline) -> Cause | None:
    if not (refusals := own_refusals(timeline)):
        return None
    webhook, resource = refusals[-1].webhook, refusals[-1].resource
    return cause(
        "self-deadlock",
        f"{webhook} must admit the {resource} of its own server, and has no server to do it.",
        advice.exclude_namespaces([refusals[-1].namespace]),
        [*ends(refusals), *timeline.of(events.Endpoints)[-1:]],
        [f"the server needs its {resource}", f"those need {webhook}", "which needs the server", *chain.harm(timeline)],
    )


def bootstrap_deadlock(timeline: Timeline) -> Cause | None:
    pending = [each for each in timeline.of(events.CsrFiled) if not timeline.of(events.CsrApproved, about=each.ref)]
    denials = [each for each in timeline.pod_creates("denied") if re.search(r"\bnodes?\b", each.error)]
    approvers = {each.account: each for each in timeline.of(events.CanApprove)}
    for blocked in _blocked_rollouts(timeline):
        if pending and denials and blocked.account in approvers:
            return cause(
                "bootstrap-deadlock",
                "Admission waits for a node, the node waits for its certificate, and the approver waits for admission.",
                "Decide without counting nodes, or exempt the approver from the check.",
                [*ends(denials), blocked, approvers[blocked.account], pending[0]],
                [
                    f"{denials[0].webhook} denies the pod of {blocked.subject} while there is no node",
                    f"so nobody approves {pending[0].subject}",
                    "so the node cannot join, and the pod is denied again",
                    *chain.harm(timeline),
                ],
            )
    return None


def startup_deadlock(timeline: Timeline) -> Cause | None:
    for seen in timeline.of(events.StaticPod):
        waits = any("/version" in line or "API server" in line for line in seen.log)
        if seen.gating and not seen.api_server_started and waits:
            sidecar = seen.gating
            return cause(
                "startup-deadlock",
                f"The API server waits for the startup probe of {sidecar}, which waits for the API server.",
                "Remove the sidecar's startup probe, and register the configuration once the sidecar listens.",
                [*timeline.of(events.ApiDown), seen],
                [
                    f"the kubelet holds kube-apiserver back until {sidecar} passes its startup probe",
                    f"{sidecar} opens that port only after the API server answers",
                    *chain.harm(timeline),
                ],
            )
    return None


def _blocked_rollouts(timeline: Timeline) -> list[events.RolloutCondition]:
    """For each rollout that had not finished at the deadline, the condition that says its pods are refused."""
    blocked = []
    for missed in timeline.of(events.DeadlineMissed):
        for condition in timeline.of(events.RolloutCondition):
            finished = timeline.first(events.RolloutComplete, about=condition.ref, after=condition.t)
            if condition.bad and condition.t <= missed.t and (finished is None or finished.t > missed.t):
                blocked.append(condition)
    return blocked


def _served_from(timeline: Timeline, webhook: str) -> str | None:
    for written in timeline.of(events.ConfigurationWritten):
        for each in written.webhooks:
            if each.name == webhook and each.service:
                return each.service.split("/")[0]
    return None
