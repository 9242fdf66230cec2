"""Turns a change to a pod into events."""

from collections.abc import Iterator

from hookrace.core import events
from hookrace.core.events import Lane, TimelineEvent, about
from hookrace.core.kube import Object, annotations_of, describe, dig, has_condition, labels_of, name_of
from hookrace.recording.mutation import ExpectedInjection, with_mutation

LOG_LINES = 10  # how many lines of a container's log an event includes
_NO_IMAGE_REASONS = ("ErrImageNeverPull", "ErrImagePull", "ImagePullBackOff", "InvalidImageName")


def container_statuses(pod: Object | None) -> dict[str, Object]:
    """Return the status of each container and init container, by its name."""
    statuses = [
        *dig(pod, "status", "initContainerStatuses", default=[]),
        *dig(pod, "status", "containerStatuses", default=[]),
    ]
    return {status["name"]: status for status in statuses}


def is_static(pod: Object) -> bool:
    """Return True for a pod that the kubelet runs from a file, such as the API server's."""
    return "kubernetes.io/config.mirror" in annotations_of(pod)


def owner_of(pod: Object) -> str:
    """Return the pod's workload as Kind/name, or the pod itself if it has none."""
    owners = dig(pod, "metadata", "ownerReferences", default=[])
    controller = next((owner for owner in owners if owner.get("controller")), None)
    if not controller:
        return describe(pod)
    # A Deployment names each ReplicaSet after itself and the hash of the pod template.
    template_hash = labels_of(pod).get("pod-template-hash")
    if controller["kind"] == "ReplicaSet" and template_hash:
        return f"Deployment/{controller['name'].removesuffix(f'-{template_hash}')}"
    return f"{controller['kind']}/{controller['name']}"


def missing_images(pod: Object | None) -> list[str]:
    """Return the images of the pod's containers that cannot start because the image is not available."""
    statuses = container_statuses(pod).values()
    return [status["image"] for status in statuses if dig(status, "state", "waiting", "reason") in _NO_IMAGE_REASONS]


def why_unschedulable(pod: Object | None) -> str:
    """Return why the pod is unschedulable, without the scheduler's remarks on preemption, or an empty string."""
    for condition in dig(pod, "status", "conditions", default=[]):
        if condition.get("reason") == "Unschedulable":
            return str(condition.get("message", "")).partition(" preemption: ")[0].partition(" no new claims")[0]
    return ""


def changes(old: Object | None, pod: Object, lane: Lane, injection: ExpectedInjection) -> Iterator[TimelineEvent]:
    """Yield the events for what differs between two states of a pod. `old` is None for a new pod."""
    name = name_of(pod)
    if old is None:
        yield _created(pod, lane, injection)
    if _is_terminating(pod) and not _is_terminating(old):
        yield events.PodTerminating(lane=lane, text=f"{name} is told to stop", **about(pod))
    for image in sorted(set(missing_images(pod)) - set(missing_images(old))):
        text = f"{name} cannot start, because the node does not have the image {image}"
        yield events.ImageMissing(lane=lane, text=text, bad=True, image=image, **about(pod))
    message = why_unschedulable(pod)
    if message and message != why_unschedulable(old):
        text = f"{name} fits on no node: {message}"
        yield events.PodUnschedulable(
            lane=lane, text=text, bad=True, message=message, lacks_resources="Insufficient" in message, **about(pod)
        )
    old_statuses = container_statuses(old)
    for container, status in container_statuses(pod).items():
        yield from _container_changes(pod, lane, old_statuses.get(container, {}), status)
    is_ready, was_ready = has_condition(pod, "Ready"), has_condition(old or {}, "Ready")
    if is_ready and not was_ready:
        yield events.PodReady(lane=lane, text=f"{name} is ready", **about(pod))
    elif was_ready and not is_ready:
        yield events.PodUnready(lane=lane, text=f"{name} is no longer ready", **about(pod))


def _is_terminating(pod: Object | None) -> bool:
    return bool(dig(pod, "metadata", "deletionTimestamp"))


def _created(pod: Object, lane: Lane, injection: ExpectedInjection) -> events.PodCreated:
    created = events.PodCreated(
        lane=lane,
        component=labels_of(pod).get("app") or labels_of(pod).get("app.kubernetes.io/name") or name_of(pod),
        account=pod["spec"].get("serviceAccountName", "default"),
        owner=owner_of(pod),
        mutated=False,
        missing=None,
        **about(pod),
    )
    return with_mutation(created, injection.judge(pod, is_workload=lane == "workload"))


def _container_changes(pod: Object, lane: Lane, old_status: Object, status: Object) -> Iterator[TimelineEvent]:
    container = status["name"]
    title = f"{name_of(pod)}/{container}"
    has_new_run = status.get("containerID") not in (None, old_status.get("containerID"))
    if has_new_run and not status["restartCount"]:
        yield events.ContainerStarted(lane=lane, text=f"{title} starts", container=container, **about(pod))

    # An exit appears under `state` first, and under `lastState` after the restart. A watch may see either or both, so
    # exits are deduplicated by container ID.
    states = ("lastState", "state")
    known_runs = {dig(old_status, state, "terminated", "containerID") for state in states}
    for state in states:
        terminated = dig(status, state, "terminated")
        if not terminated or terminated.get("containerID") in known_runs:
            continue
        known_runs.add(terminated.get("containerID"))
        yield events.ContainerExited(
            lane=lane,
            text=f"{title} exits with {terminated['exitCode']} ({terminated.get('reason', '')})",
            bad=bool(terminated["exitCode"]) and not _is_terminating(pod),
            container=container,
            exit_code=terminated["exitCode"],
            reason=terminated.get("reason", ""),
            log=terminated.get("message", "").splitlines()[-LOG_LINES:],
            previous=state == "lastState",
            may_restart_at_once=not status["restartCount"] and not _is_terminating(pod),
            **about(pod),
        )

    for count in range(old_status.get("restartCount", 0) + 1, status["restartCount"] + 1):
        text = f"{title} is restarted (restart {count})"
        yield events.ContainerRestarted(lane=lane, text=text, bad=True, container=container, count=count, **about(pod))
