"""Finding the pod inside any workload."""

from hookrace.kube import Object, dig, group_of

SERVING_KINDS = ("Deployment", "StatefulSet", "DaemonSet")
_TEMPLATE_PATHS: dict[tuple[str, str], tuple[str, ...]] = {
    **{("apps", kind): ("spec", "template") for kind in (*SERVING_KINDS, "ReplicaSet")},
    ("", "ReplicationController"): ("spec", "template"),
    ("batch", "Job"): ("spec", "template"),
    ("batch", "CronJob"): ("spec", "jobTemplate", "spec", "template"),
    ("", "Pod"): (),
}


def is_workload(obj: Object) -> bool:
    return (group_of(obj), obj["kind"]) in _TEMPLATE_PATHS


def template_of(workload: Object) -> Object:
    template: Object = dig(workload, *_TEMPLATE_PATHS[group_of(workload), workload["kind"]])
    return template


def pod_of(workload: Object) -> Object:
    pod: Object = template_of(workload)["spec"]
    return pod


def containers_of(pod: Object) -> list[Object]:
    return [*pod.get("initContainers", []), *pod["containers"]]


def port_number(container: Object, port: int | str) -> int | None:
    if isinstance(port, int):
        return port
    return next((each["containerPort"] for each in container.get("ports", []) if each.get("name") == port), None)


def command_line(container: Object) -> str:
    return " ".join([*container.get("command", []), *container.get("args", [])])


def secret_sources(volume: Object) -> list[tuple[str, Object]]:
    """Each Secret that a volume holds, by name, with the part of the volume that names it."""
    projected = [each["secret"] for each in dig(volume, "projected", "sources", default=[]) if each.get("secret")]
    sources = [(dig(volume, "secret", "secretName"), volume.get("secret", {}))]
    return [(name, source) for name, source in [*sources, *((dig(each, "name"), each) for each in projected)] if name]


def remove(mapping: Object, *keys: str) -> list[str]:
    """Remove keys, and return those that had said something."""
    return [key for key in keys if mapping.pop(key, None)]
