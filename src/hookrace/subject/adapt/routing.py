"""Follow each webhook through its Service to the container that answers."""

from dataclasses import dataclass, field

from hookrace.kube import Object, labels_of, namespace_of
from hookrace.subject.adapt.pods import SERVING_KINDS, command_line, is_workload, pod_of, port_number, template_of
from hookrace.subject.manifest import Document, Manifest, ServiceRef, Webhook


class Elsewhere(Exception):
    """The server is not in the file."""


class Broken(Exception):
    """The server is in the file, but no call could reach it on any cluster."""


@dataclass(frozen=True)
class Endpoint:
    workload: Document
    container: Object
    port: int


@dataclass
class Route:
    """A workload, and all that calls it."""

    workload: Document
    container: Object
    added: bool = False
    ports: list[int] = field(default_factory=list)
    services: list[str] = field(default_factory=list)
    webhooks: list[Webhook] = field(default_factory=list)
    conversions: list[Object] = field(default_factory=list)

    @property
    def namespace(self) -> str:
        return namespace_of(self.workload.obj)

    @property
    def dns_names(self) -> list[str]:
        return [f"{name}.{self.namespace}.svc{suffix}" for name in self.services for suffix in ("", ".cluster.local")]

    def listen(self, service: str, port: int) -> None:
        self.services = list(dict.fromkeys([*self.services, service]))
        self.ports = list(dict.fromkeys([*self.ports, port]))


def endpoints_of(manifest: Manifest, ref: ServiceRef | None) -> list[Endpoint]:
    if ref is None:
        raise Elsewhere("it is called by URL")
    subject = f"Service {ref.namespace}/{ref.name}"
    service = manifest.find("Service", ref.name, ref.namespace)
    if service is None:
        raise Elsewhere(f"{subject} is not in the file")
    spec = service.obj["spec"]
    if spec.get("type") == "ExternalName":
        raise Elsewhere(f"{subject} is an ExternalName")
    workloads = [
        each
        for each in manifest.of_kind(*SERVING_KINDS)
        if is_workload(each.obj)
        and namespace_of(each.obj) == ref.namespace
        and spec.get("selector")
        and spec["selector"].items() <= labels_of(template_of(each.obj)).items()
    ]
    if not workloads:
        raise Elsewhere(f"{subject} selects no Deployment, StatefulSet or DaemonSet of the file")
    ports = [each for each in spec.get("ports", []) if each.get("protocol", "TCP") == "TCP"]
    target = next((each.get("targetPort") or ref.port for each in ports if each["port"] == ref.port), None)
    if target is None:
        raise Broken(f"{subject} has no port {ref.port}")
    declared = [found for each in workloads if (found := _declaring(each, target))]
    if not declared and isinstance(target, str):
        raise Broken(f"{subject} targets a port named {target}, which no container declares")
    return declared or [Endpoint(each, _likeliest(each, target), target) for each in workloads]


def _declaring(workload: Document, target: int | str) -> Endpoint | None:
    for container in pod_of(workload.obj)["containers"]:
        number = port_number(container, target)
        if number and any(each["containerPort"] == number for each in container.get("ports", [])):
            return Endpoint(workload, container, number)
    return None


def _likeliest(workload: Document, port: int) -> Object:
    def clues(container: Object) -> tuple[bool, ...]:
        said = f"{command_line(container)} {container.get('env')} {container.get('volumeMounts')}".lower()
        name = container["name"]
        return str(port) in said, "proxy" not in name, "webhook" in name + said, "cert" in said

    container: Object = max(pod_of(workload.obj)["containers"], key=clues)
    return container
