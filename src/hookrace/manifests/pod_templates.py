"""Reads the pod template of any workload: its containers, its ports, and the objects that it refers to."""

from collections.abc import Iterator
from typing import NamedTuple

from hookrace.core.kube import Object, dig, group_of

SERVING_KINDS = ("Deployment", "StatefulSet", "DaemonSet")  # the kinds that hookrace accepts as a webhook server
_TEMPLATE_PATHS: dict[tuple[str, str], tuple[str, ...]] = {
    **{("apps", kind): ("spec", "template") for kind in (*SERVING_KINDS, "ReplicaSet")},
    ("", "ReplicationController"): ("spec", "template"),
    ("batch", "Job"): ("spec", "template"),
    ("batch", "CronJob"): ("spec", "jobTemplate", "spec", "template"),
    ("", "Pod"): (),
}
# For each kind, the field that names it in `envFrom`, and the field that names it in an `env` entry's `valueFrom`.
_ENV_FIELDS = {"ConfigMap": ("configMapRef", "configMapKeyRef"), "Secret": ("secretRef", "secretKeyRef")}


def is_workload(obj: Object) -> bool:
    """Return True if the object is a Pod, or a controller that creates pods."""
    return (group_of(obj), obj["kind"]) in _TEMPLATE_PATHS


def template_of(workload: Object) -> Object:
    """Return the pod template, with its metadata. A Pod is its own template."""
    template: Object = dig(workload, *_TEMPLATE_PATHS[group_of(workload), workload["kind"]])
    return template


def pod_spec_of(workload: Object) -> Object:
    """Return the spec of the pod template."""
    pod: Object = template_of(workload)["spec"]
    return pod


def containers_of(pod: Object) -> list[Object]:
    """Return the init containers of a pod spec, and then its other containers."""
    return [*pod.get("initContainers", []), *pod["containers"]]


def service_account_of(pod: Object) -> str:
    """Return the name of the ServiceAccount that a pod spec runs as."""
    return str(pod.get("serviceAccountName") or pod.get("serviceAccount") or "default")


def runs_to_completion(workload: Object, container: Object | None = None) -> bool:
    """Return True if the workload's pods, or the given container, are expected to run to completion."""
    pod = pod_spec_of(workload)
    if any(init_container is container for init_container in pod.get("initContainers", [])):
        # An init container with restartPolicy: Always is a sidecar.
        return bool(dig(container, "restartPolicy") != "Always")
    return workload["kind"] in ("Job", "CronJob") or pod.get("restartPolicy", "Always") != "Always"


def port_number(container: Object, port: int | str) -> int | None:
    """Return the number of a port that is given by number or name. Return None for an unknown port name."""
    if isinstance(port, int):
        return port
    for declared in container.get("ports", []):
        if declared.get("name") == port:
            return int(declared["containerPort"])
    return None


def command_line(container: Object) -> str:
    """Return the container's command and arguments as one string, for searching for flags."""
    return " ".join([*container.get("command", []), *container.get("args", [])])


def secret_sources(volume: Object) -> list[tuple[str, Object]]:
    """Return the name of each Secret that a volume holds, with the part of the volume that names it."""
    sources = [(dig(volume, "secret", "secretName"), volume.get("secret", {}))]
    for projection in dig(volume, "projected", "sources", default=[]):
        sources.append((dig(projection, "secret", "name"), projection.get("secret")))
    return [(name, source) for name, source in sources if name]


class Reference(NamedTuple):
    """An object that a pod cannot start without."""

    kind: str
    name: str
    keys: list[str]  # the keys that the ConfigMap or Secret must have
    field: str  # the field of the pod spec that names the object


def references(pod: Object) -> Iterator[Reference]:
    """Yield each object that a pod spec refers to and does not mark as optional."""
    yield Reference("ServiceAccount", service_account_of(pod), [], "serviceAccountName")
    for kind, field in (("PriorityClass", "priorityClassName"), ("RuntimeClass", "runtimeClassName")):
        if pod.get(field):
            yield Reference(kind, pod[field], [], field)
    for source in (*_volume_sources(pod), *_environment_sources(pod)):
        if source.name and not source.spec.get("optional"):
            keys = [dig(selection, "key") for selection in (source.spec, *source.spec.get("items", []))]
            yield Reference(source.kind, source.name, [key for key in keys if key], source.field)


class _DataSource(NamedTuple):
    """A place in a pod spec that can name a source of files or variables. `name` is None if the place is unused."""

    kind: str
    name: str | None
    spec: Object
    field: str


def _volume_sources(pod: Object) -> Iterator[_DataSource]:
    """The kubelet skips a volume that no container mounts. The scheduler needs such a volume's claim regardless."""
    mounted = {mount.get("name") for container in containers_of(pod) for mount in container.get("volumeMounts", [])}
    for volume in pod.get("volumes", []):
        field = f"volumes[{volume.get('name')}]"
        if volume.get("name") in mounted:
            for name, spec in secret_sources(volume):
                yield _DataSource("Secret", name, spec, field)
            for source in (volume, *dig(volume, "projected", "sources", default=[])):
                yield _DataSource("ConfigMap", dig(source, "configMap", "name"), source.get("configMap", {}), field)
        yield _DataSource("PersistentVolumeClaim", dig(volume, "persistentVolumeClaim", "claimName"), {}, field)


def _environment_sources(pod: Object) -> Iterator[_DataSource]:
    for list_name in ("initContainers", "containers"):
        for container in pod.get(list_name, []):
            field = f"{list_name}[{container.get('name')}]"
            for kind, (whole_object_field, one_key_field) in _ENV_FIELDS.items():
                for entry in container.get("envFrom", []):
                    spec = dig(entry, whole_object_field)
                    yield _DataSource(kind, dig(spec, "name"), spec, f"{field}.envFrom")
                for variable in container.get("env", []):
                    spec = dig(variable, "valueFrom", one_key_field)
                    yield _DataSource(kind, dig(spec, "name"), spec, f"{field}.env[{variable.get('name')}]")
