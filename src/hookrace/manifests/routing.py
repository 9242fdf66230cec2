"""Follow each webhook through its Service to the container that answers."""

from dataclasses import dataclass

from hookrace.core.kube import Object, labels_of, namespace_of
from hookrace.manifests.manifest import Document, Manifest, ServiceRef
from hookrace.manifests.pod_templates import SERVING_KINDS, command_line, is_workload, pod_of, port_number, template_of


class Elsewhere(Exception):
    """Following the Service leads to no server in the file."""


@dataclass(frozen=True)
class Endpoint:
    workload: Document
    container: Object
    port: int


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
    workloads = selected_by(manifest, service.obj)
    if not workloads:
        raise Elsewhere(f"{subject} selects no Deployment, StatefulSet or DaemonSet of the file")
    target = target_of(service.obj, ref.port)
    if target is None:
        raise Elsewhere(f"{subject} has no port {ref.port}")
    declared = [found for each in workloads if (found := declaring(each, target))]
    if declared:
        return declared
    if isinstance(target, str):
        raise Elsewhere(f"{subject} targets a port named {target}, which no container declares")
    return [Endpoint(each, _likeliest(each, target), target) for each in workloads]


def serving_workloads(manifest: Manifest, namespace: str) -> list[Document]:
    found = manifest.of_kind(*SERVING_KINDS)
    return [each for each in found if is_workload(each.obj) and namespace_of(each.obj) == namespace]


def selected_by(manifest: Manifest, service: Object) -> list[Document]:
    selector = service["spec"].get("selector")
    nearby = serving_workloads(manifest, namespace_of(service))
    return [each for each in nearby if selector and selector.items() <= labels_of(template_of(each.obj)).items()]


def tcp_ports(holder: Object) -> list[Object]:
    """Of a Service's spec, or a container."""
    return [each for each in holder.get("ports", []) if each.get("protocol", "TCP") == "TCP"]


def target_of(service: Object, port: int) -> int | str | None:
    return next((each.get("targetPort") or port for each in tcp_ports(service["spec"]) if each["port"] == port), None)


def declaring(workload: Document, target: int | str) -> Endpoint | None:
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
