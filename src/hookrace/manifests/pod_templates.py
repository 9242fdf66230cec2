"""Finding the pod inside any workload."""

from collections.abc import Iterator
from typing import NamedTuple

from hookrace.core.kube import Object, dig, group_of

SERVING_KINDS = ("Deployment", "StatefulSet", "DaemonSet")
_ENV_SOURCES = (("ConfigMap", "configMap"), ("Secret", "secret"))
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


def service_account_of(pod: Object) -> str:
    """Return the name of the ServiceAccount that a pod spec runs as."""
    return str(pod.get("serviceAccountName") or pod.get("serviceAccount") or "default")


def ends(workload: Object, container: Object | None = None) -> bool:
    """Whether its pods, or this container of them, are meant to exit."""
    pod = pod_of(workload)
    is_init = container is not None and any(each is container for each in pod.get("initContainers", []))
    if is_init:
        return bool(dig(container, "restartPolicy") != "Always")
    return workload["kind"] in ("Job", "CronJob") or pod.get("restartPolicy", "Always") != "Always"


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


class Reference(NamedTuple):
    """An object that a pod cannot start without."""

    kind: str
    name: str
    keys: list[str]  # of a ConfigMap or a Secret
    field: str  # of the pod's spec, where it is named


def references(pod: Object) -> Iterator[Reference]:
    """Those that are not marked as optional."""
    yield Reference("ServiceAccount", service_account_of(pod), [], "serviceAccountName")
    for kind, field in (("PriorityClass", "priorityClassName"), ("RuntimeClass", "runtimeClassName")):
        if pod.get(field):
            yield Reference(kind, pod[field], [], field)
    for kind, name, source, field in _data_sources(pod):
        if name and not source.get("optional"):
            keys = [key for holder in [source, *source.get("items", [])] if (key := dig(holder, "key"))]
            yield Reference(kind, name, keys, field)


def _data_sources(pod: Object) -> Iterator[tuple[str, str, Object, str]]:
    """The kind and name of each source of files or variables, the part of the pod that names it, and its field."""
    for volume in pod.get("volumes", []):
        field = f"volumes[{volume.get('name')}]"
        for name, source in secret_sources(volume):
            yield "Secret", name, source, field
        for holder in [volume, *dig(volume, "projected", "sources", default=[])]:
            yield "ConfigMap", dig(holder, "configMap", "name"), holder.get("configMap", {}), field
        yield "PersistentVolumeClaim", dig(volume, "persistentVolumeClaim", "claimName"), {}, field
    for group in ("initContainers", "containers"):
        for container in pod.get(group, []):
            field = f"{group}[{container.get('name')}]"
            for kind, prefix in _ENV_SOURCES:
                for entry in container.get("envFrom", []):
                    source = dig(entry, f"{prefix}Ref")
                    yield kind, dig(source, "name"), source, f"{field}.envFrom"
                for variable in container.get("env", []):
                    source = dig(variable, "valueFrom", f"{prefix}KeyRef")
                    yield kind, dig(source, "name"), source, f"{field}.env[{variable.get('name')}]"
