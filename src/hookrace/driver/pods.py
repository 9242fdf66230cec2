"""Finds the pods of a workload among those that the recorder has seen."""

from hookrace.core.kube import Object, describe, dig, labels_of, namespace_of
from hookrace.manifests.selectors import selector_matches
from hookrace.recording.object_events import ROLLOUT_KINDS
from hookrace.recording.pod_events import owner_of
from hookrace.recording.recorder import Recorder


def pods_of(recorder: Recorder, workload: Object) -> list[Object]:
    """Return the workload's pods, including terminating pods. If `workload` is itself a Pod, return that Pod."""
    if workload["kind"] == "Pod":
        return [workload]
    selector = dig(workload, "spec", "selector")
    if not selector:
        return []
    selected = [
        pod
        for pod in recorder.objects_of_kind("Pod")
        if namespace_of(pod) == namespace_of(workload) and selector_matches(selector, labels_of(pod))
    ]
    if workload["kind"] not in ROLLOUT_KINDS:
        return selected
    # The selectors of two workloads may overlap, so check each pod's owner as well.
    return [pod for pod in selected if owner_of(pod) == describe(workload)]


def is_running(pod: Object) -> bool:
    return bool(dig(pod, "status", "phase") == "Running")


def is_terminating(obj: Object | None) -> bool:
    return bool(dig(obj, "metadata", "deletionTimestamp"))


def node_of(pod: Object) -> str:
    """Return the name of the pod's node, or an empty string if the pod is not scheduled."""
    return str(dig(pod, "spec", "nodeName", default=""))


def container_statuses(pod: Object) -> list[Object]:
    """Return the status of each of the pod's containers, without its init containers."""
    return list(dig(pod, "status", "containerStatuses", default=[]))
