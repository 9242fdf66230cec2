"""Cycles: each side waits for the other."""

import re

from hookrace.outcome import chain
from hookrace.outcome.timeline import Timeline, ends
from hookrace.result import Cause, Event

_NEEDED_TO_RUN = ("pods", "replicasets", "deployments", "statefulsets", "daemonsets", "secrets")


def own_refusals(timeline: Timeline) -> list[Event]:
    """What a webhook was still refusing its own server when the deadline came, for want of that server."""
    if not (missed := timeline.first("deadline-missed")):
        return []
    before = [each for each in timeline.events if each.t <= missed.t]
    stopped = {each.subject for each in before if each.kind in ("pod-terminating", "pod-deleted")}
    pods = [
        each for each in before if (each.kind, each.lane) == ("pod-created", "webhook") and each.subject not in stopped
    ]
    found = []
    for refusal in timeline.requests("refused"):
        facts, resource = refusal.data, refusal.data["resource"].removesuffix("/scale")
        own = resource in _NEEDED_TO_RUN and facts["namespace"] == _served_from(timeline, facts["webhook"])
        if own and refusal.t <= missed.t and not facts["dry_run"] and not facts["verb"].startswith("delete"):
            has_pod = any(pod.data["namespace"] == facts["namespace"] for pod in pods)
            if not has_pod or (resource == "secrets" and not timeline.of("certificate-issued")):
                found.append(refusal)
    return found


def self_deadlock(timeline: Timeline) -> Cause | None:
    if not (refusals := own_refusals(timeline)):
        return None
    last = refusals[-1].data
    webhook, resource = last["webhook"], last["resource"]
    return timeline.cause(
        "self-deadlock",
        f"{webhook} must admit the {resource} of its own server, and has no server to do it.",
        f"Exclude its own namespace: a namespaceSelector with kubernetes.io/metadata.name NotIn [{last['namespace']}].",
        [*ends(refusals), *timeline.of("endpoints")[-1:]],
        [f"the server needs its {resource}", f"those need {webhook}", "which needs the server", *chain.harm(timeline)],
    )


def bootstrap_deadlock(timeline: Timeline) -> Cause | None:
    pending = [each for each in timeline.of("csr-filed") if not timeline.of("csr-approved", subject=each.subject)]
    denials = [each for each in timeline.pod_creates("denied") if re.search(r"\bnodes?\b", each.data["error"])]
    approvers = {each.data["account"]: each for each in timeline.of("can-approve")}
    for blocked in _blocked_rollouts(timeline):
        if pending and denials and blocked.data["account"] in approvers:
            return timeline.cause(
                "bootstrap-deadlock",
                "Admission waits for a node, the node waits for its certificate, and the approver waits for admission.",
                "Decide without counting nodes, or exempt the approver from the check.",
                [*ends(denials), blocked, approvers[blocked.data["account"]], pending[0]],
                [
                    f"{denials[0].data['webhook']} denies the pod of {blocked.subject} while there is no node",
                    f"so nobody approves {pending[0].subject}",
                    "so the node cannot join, and the pod is denied again",
                    *chain.harm(timeline),
                ],
            )
    return None


def startup_deadlock(timeline: Timeline) -> Cause | None:
    for seen in timeline.of("static-pod"):
        waits = any("/version" in line or "API server" in line for line in seen.data["log"])
        if seen.data["gating"] and not seen.data["api_server_started"] and waits:
            sidecar = seen.data["gating"]
            return timeline.cause(
                "startup-deadlock",
                f"The API server waits for the startup probe of {sidecar}, which waits for the API server.",
                "Remove the sidecar's startup probe, and register the configuration once the sidecar listens.",
                [*timeline.of("api-down"), seen],
                [
                    f"the kubelet holds kube-apiserver back until {sidecar} passes its startup probe",
                    f"{sidecar} opens that port only after the API server answers",
                    *chain.harm(timeline),
                ],
            )
    return None


def _blocked_rollouts(timeline: Timeline) -> list[Event]:
    """For each rollout that had not finished at the deadline, the condition that says its pods are refused."""
    blocked = []
    for missed in timeline.of("deadline-missed"):
        for condition in timeline.of("rollout-condition"):
            finished = timeline.first("rollout-complete", subject=condition.subject, after=condition.t)
            if condition.bad and condition.t <= missed.t and (finished is None or finished.t > missed.t):
                blocked.append(condition)
    return blocked


def _served_from(timeline: Timeline, webhook: str) -> str | None:
    for written in timeline.of("configuration-written"):
        for each in written.data["webhooks"]:
            if each["name"] == webhook and each["service"]:
                return str(each["service"].split("/")[0])
    return None
