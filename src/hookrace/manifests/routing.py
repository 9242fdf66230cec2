"""Finds the workloads that a Service selects, and the TCP ports. `install.plan.Wiring` uses these functions."""

from hookrace.core.kube import Object, labels_of, namespace_of
from hookrace.manifests.manifest import Document, Manifest
from hookrace.manifests.pod_templates import SERVING_KINDS, is_workload, template_of


def serving_workloads(manifest: Manifest, namespace: str) -> list[Document]:
    """Return the Deployments, StatefulSets and DaemonSets in the namespace."""
    candidates = manifest.of_kind(*SERVING_KINDS)
    return [
        document for document in candidates if is_workload(document.obj) and namespace_of(document.obj) == namespace
    ]


def selects(service: Object, workload: Object) -> bool:
    """Return True if the Service's selector matches the workload's pods. A Service without a selector matches none."""
    selector = service["spec"].get("selector")
    if not selector or namespace_of(service) != namespace_of(workload):
        return False
    return bool(selector.items() <= labels_of(template_of(workload)).items())


def selected_by(manifest: Manifest, service: Object) -> list[Document]:
    """Return the Deployments, StatefulSets and DaemonSets that the Service selects."""
    return [
        document for document in serving_workloads(manifest, namespace_of(service)) if selects(service, document.obj)
    ]


def tcp_ports(spec: Object) -> list[Object]:
    """Return the TCP ports of a Service's spec, or of a container."""
    return [port for port in spec.get("ports", []) if port.get("protocol", "TCP") == "TCP"]
