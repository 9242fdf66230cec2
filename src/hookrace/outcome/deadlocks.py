"""Cycles: each side waits for the other."""

import re

from hookrace.outcome import chain
from hookrace.outcome.timeline import Timeline, ends
from hookrace.result import Cause, Event


def self_deadlock(timeline: Timeline) -> Cause | None:
    for blocked in _blocked_rollouts(timeline, "webhook"):
        found = re.search(r'failed calling webhook "([^"]+)"', blocked.data["message"])
        namespace = blocked.data["account"].split(":")[0]
        if found and _served_from(timeline, found[1]) == namespace:
            links = [
                f"{blocked.subject} needs a pod",
                f"the pod needs {found[1]} to admit it",
                f"{found[1]} needs {blocked.subject}",
            ]
            return timeline.cause(
                "self-deadlock",
                f"{found[1]} must admit its own pod, and has no pod to do it.",
                "Exclude the webhook's own pods: "
                f"add a namespaceSelector with kubernetes.io/metadata.name NotIn [{namespace}].",
                [blocked, *ends(timeline.pod_creates("refused")), *timeline.of("endpoints")[-1:]],
                [*links, *chain.harm(timeline)],
            )
    return None


def bootstrap_deadlock(timeline: Timeline) -> Cause | None:
    pending = [each for each in timeline.of("csr-filed") if not timeline.of("csr-approved", subject=each.subject)]
    denials = [each for each in timeline.pod_creates("denied") if re.search(r"\bnodes?\b", each.data["error"])]
    approvers = {each.data["account"]: each for each in timeline.of("can-approve")}
    for blocked in _blocked_rollouts(timeline, "workload"):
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


def _blocked_rollouts(timeline: Timeline, lane: str) -> list[Event]:
    """For each rollout that had not finished at the deadline, the condition that says its pods are refused."""
    blocked = []
    for missed in timeline.of("deadline-missed"):
        for condition in timeline.of("rollout-condition", lane=lane):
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
