"""What a change to a pod adds to the timeline."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from hookrace import labels
from hookrace.kube import Object, annotations_of, describe, dig, has_condition, labels_of, name_of, namespace_of
from hookrace.observe.note import Note
from hookrace.result import Lane

LOG_LINES = 10


@dataclass(frozen=True)
class Injection:
    """What the webhook should leave in a pod, and in which pods."""

    marker: str = labels.IDENTITY_VARIABLE
    selector: dict[str, str] = field(default_factory=lambda: {labels.IDENTITY: "true"})

    def is_wanted_by(self, pod: Object) -> bool:
        return self.selector.items() <= labels_of(pod).items()

    def is_in(self, pod: Object) -> bool:
        containers = [*dig(pod, "spec", "initContainers", default=[]), *pod["spec"]["containers"]]
        named = [*containers, *dig(pod, "spec", "volumes", default=[])]
        named += [variable for container in containers for variable in container.get("env", [])]
        return self.marker in {*labels_of(pod), *annotations_of(pod), *(each["name"] for each in named)}


def statuses(pod: Object | None) -> dict[str, Object]:
    groups = ("initContainerStatuses", "containerStatuses")
    return {each["name"]: each for group in groups for each in dig(pod, "status", group, default=[])}


def changes(old: Object | None, pod: Object, lane: Lane, injection: Injection) -> Iterator[Note]:
    subject = describe(pod)
    if old is None:
        yield _created(pod, lane, injection)
    terminating = bool(dig(pod, "metadata", "deletionTimestamp"))
    if terminating and not dig(old, "metadata", "deletionTimestamp"):
        yield Note(lane, "pod-terminating", subject, f"{name_of(pod)} is told to stop")
    before = statuses(old)
    for name, status in statuses(pod).items():
        yield from _container_changes(pod, lane, before.get(name, {}), status, terminating)
    ready = has_condition(pod, "Ready")
    if ready != has_condition(old or {}, "Ready"):
        kind, words = ("pod-ready", "is ready") if ready else ("pod-unready", "is no longer ready")
        yield Note(lane, kind, subject, f"{name_of(pod)} {words}")


def _created(pod: Object, lane: Lane, injection: Injection) -> Note:
    wanted, mutated = lane == "workload" and injection.is_wanted_by(pod), injection.is_in(pod)
    data = {
        "namespace": namespace_of(pod),
        "component": labels_of(pod).get("app") or labels_of(pod).get("app.kubernetes.io/name") or name_of(pod),
        "account": pod["spec"].get("serviceAccountName", "default"),
        "mutated": mutated,
        "missing": injection.marker if wanted and not mutated else None,
    }
    state = ", mutated" if mutated else f", without {injection.marker}" if wanted else ""
    return Note(
        lane, "pod-created", describe(pod), f"{name_of(pod)} is created{state}", data, bad=bool(data["missing"])
    )


def _container_changes(pod: Object, lane: Lane, old: Object, status: Object, terminating: bool) -> Iterator[Note]:
    subject, name = describe(pod), status["name"]
    where = f"{name_of(pod)}/{name}"
    started = status.get("containerID") not in (None, old.get("containerID"))
    exits = {place: dig(status, place, "terminated") for place in ("lastState", "state")}
    known = {dig(old, place, "terminated", "containerID") for place in exits}
    if started and not status["restartCount"]:
        yield Note(lane, "container-started", subject, f"{where} starts", {"container": name})
    for place, ended in exits.items():
        if ended and ended.get("containerID") not in known:
            known.add(ended.get("containerID"))
            data = {
                "container": name,
                "namespace": namespace_of(pod),
                "exit_code": ended["exitCode"],
                "reason": ended.get("reason", ""),
                "log": ended.get("message", "").splitlines()[-LOG_LINES:],
                "previous": place == "lastState",
            }
            text = f"{where} exits with {ended['exitCode']} ({data['reason']})"
            yield Note(lane, "container-exited", subject, text, data, bad=bool(ended["exitCode"]) and not terminating)
    for count in range(old.get("restartCount", 0) + 1, status["restartCount"] + 1):
        data = {"container": name, "count": count}
        yield Note(lane, "container-restarted", subject, f"{where} is restarted (restart {count})", data, bad=True)
