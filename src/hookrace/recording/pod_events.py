"""What a change to a pod adds to the timeline."""

from collections.abc import Iterator

from hookrace.core import events
from hookrace.core.events import Observed, about
from hookrace.core.kube import Object, describe, dig, has_condition, labels_of, name_of
from hookrace.core.result import Lane
from hookrace.recording.mutation import Injection, describe_creation

LOG_LINES = 10
_NO_IMAGE = ("ErrImageNeverPull", "ErrImagePull", "ImagePullBackOff", "InvalidImageName")


def statuses(pod: Object | None) -> dict[str, Object]:
    groups = ("initContainerStatuses", "containerStatuses")
    return {each["name"]: each for group in groups for each in dig(pod, "status", group, default=[])}


def owner_of(pod: Object) -> str:
    """A Deployment names each ReplicaSet after itself and the hash of the pod template."""
    owner = next((each for each in dig(pod, "metadata", "ownerReferences", default=[]) if each.get("controller")), None)
    if owner and owner["kind"] == "ReplicaSet" and (digest := labels_of(pod).get("pod-template-hash")):
        return f"Deployment/{owner['name'].removesuffix(f'-{digest}')}"
    return f"{owner['kind']}/{owner['name']}" if owner else describe(pod)


def missing_images(pod: Object | None) -> list[str]:
    return [each["image"] for each in statuses(pod).values() if dig(each, "state", "waiting", "reason") in _NO_IMAGE]


def why_unschedulable(pod: Object | None) -> str:
    conditions = dig(pod, "status", "conditions", default=[])
    message = next((each.get("message", "") for each in conditions if each.get("reason") == "Unschedulable"), "")
    return str(message).partition(" preemption: ")[0].partition(" no new claims")[0]


def changes(old: Object | None, pod: Object, lane: Lane, injection: Injection) -> Iterator[Observed]:
    about_it, name = about(pod), name_of(pod)
    if old is None:
        yield _created(pod, lane, injection)
    terminating = bool(dig(pod, "metadata", "deletionTimestamp"))
    if terminating and not dig(old, "metadata", "deletionTimestamp"):
        yield events.PodTerminating(lane=lane, text=f"{name} is told to stop", **about_it)
    for image in set(missing_images(pod)) - set(missing_images(old)):
        text = f"{name} cannot start, because the node does not have the image {image}"
        yield events.ImageMissing(lane=lane, text=text, bad=True, image=image, **about_it)
    if (message := why_unschedulable(pod)) not in ("", why_unschedulable(old)):
        text = f"{name} fits on no node: {message}"
        yield events.PodUnschedulable(lane=lane, text=text, bad=True, message=message, **about_it)
    before = statuses(old)
    for container, status in statuses(pod).items():
        yield from _container_changes(pod, lane, before.get(container, {}), status, terminating)
    ready, was_ready = has_condition(pod, "Ready"), has_condition(old or {}, "Ready")
    if ready and not was_ready:
        yield events.PodReady(lane=lane, text=f"{name} is ready", **about_it)
    elif was_ready and not ready:
        yield events.PodUnready(lane=lane, text=f"{name} is no longer ready", **about_it)


def _created(pod: Object, lane: Lane, injection: Injection) -> events.PodCreated:
    wanted, mutated = lane == "workload" and injection.is_wanted_by(pod), injection.is_in(pod)
    created = events.PodCreated(
        lane=lane,
        component=labels_of(pod).get("app") or labels_of(pod).get("app.kubernetes.io/name") or name_of(pod),
        account=pod["spec"].get("serviceAccountName", "default"),
        mutated=mutated,
        owner=owner_of(pod),
        missing=injection.marker if wanted and not mutated else None,
        **about(pod),
    )
    describe_creation(created)
    return created


def _container_changes(pod: Object, lane: Lane, old: Object, status: Object, terminating: bool) -> Iterator[Observed]:
    about_it, name = about(pod), status["name"]
    where = f"{name_of(pod)}/{name}"
    started = status.get("containerID") not in (None, old.get("containerID"))
    exits = {state: dig(status, state, "terminated") for state in ("lastState", "state")}
    known = {dig(old, state, "terminated", "containerID") for state in exits}
    if started and not status["restartCount"]:
        yield events.ContainerStarted(lane=lane, text=f"{where} starts", container=name, **about_it)
    for state, ended in exits.items():
        if ended and ended.get("containerID") not in known:
            known.add(ended.get("containerID"))
            yield events.ContainerExited(
                lane=lane,
                text=f"{where} exits with {ended['exitCode']} ({ended.get('reason', '')})",
                bad=bool(ended["exitCode"]) and not terminating,
                container=name,
                exit_code=ended["exitCode"],
                reason=ended.get("reason", ""),
                log=ended.get("message", "").splitlines()[-LOG_LINES:],
                previous=state == "lastState",
                may_restart_at_once=not status["restartCount"] and not terminating,
                **about_it,
            )
    for count in range(old.get("restartCount", 0) + 1, status["restartCount"] + 1):
        text = f"{where} is restarted (restart {count})"
        yield events.ContainerRestarted(lane=lane, text=text, bad=True, container=name, count=count, **about_it)
