"""Which ports of a webhook server's pods the API server can reach, on each platform that limits them."""

from collections.abc import Callable
from typing import NamedTuple

from hookrace.core.kube import Object, annotations_of, dig, labels_of, namespace_of
from hookrace.manifests.manifest import Manifest
from hookrace.manifests.pod_templates import pod_spec_of, template_of

# From Google's "Automatically created firewall rules", for the rule gke-[cluster-name]-[cluster-hash]-master.
GKE_PORTS = (443, 10250)
# From Istio's "Resource Annotations", "Installing the Sidecar" and "PeerAuthentication".
ISTIO_EXCLUDED_PORTS = "traffic.sidecar.istio.io/excludeInboundPorts"
ISTIO_INCLUDED_PORTS = "traffic.sidecar.istio.io/includeInboundPorts"
_ISTIO_INJECT = "sidecar.istio.io/inject"
_ISTIO_ROOT_NAMESPACE = "istio-system"
_NAMESPACES_WITHOUT_SIDECARS = ("kube-system", "kube-public")


class Reach(NamedTuple):
    """What a platform's control plane can reach."""

    # Takes the server's workload as the user wrote it, the pod's port, and the whole input.
    reaches: Callable[[Object, int, Manifest], bool]
    # True if something else answers at a port that is out of reach, and ends the connection. False if packets are lost.
    resets_connections: bool = False


def _gke_reaches(workload: Object, port: int, manifest: Manifest) -> bool:
    return port in GKE_PORTS


def _eks_reaches_overlay(workload: Object, port: int, manifest: Manifest) -> bool:
    """EKS runs no network plugin on its control plane, which therefore has routes only to the nodes' addresses."""
    return bool(pod_spec_of(workload).get("hostNetwork"))


def _reaches_into_istio(workload: Object, port: int, manifest: Manifest) -> bool:
    """The API server is outside the mesh, so a sidecar that demands mutual TLS refuses it."""
    return not (
        _gets_a_sidecar(workload, manifest)
        and _is_captured(annotations_of(template_of(workload)), port)
        and _mutual_tls_mode(workload, port, manifest) == "STRICT"
    )


def _gets_a_sidecar(workload: Object, manifest: Manifest) -> bool:
    """A namespace counts as part of the mesh unless it opts out, since its labels are often not in the input."""
    template, namespace = template_of(workload), namespace_of(workload)
    return not (
        pod_spec_of(workload).get("hostNetwork")
        or namespace in _NAMESPACES_WITHOUT_SIDECARS
        or manifest.namespace_labels(namespace).get("istio-injection") == "disabled"
        or (annotations_of(template) | labels_of(template)).get(_ISTIO_INJECT) == "false"
    )


def listed_ports(annotations: dict[str, str], name: str, default: str) -> list[str]:
    """Return the entries of one of Istio's annotations that list ports."""
    return [entry.strip() for entry in annotations.get(name, default).split(",")]


def _is_captured(annotations: dict[str, str], port: int) -> bool:
    included = listed_ports(annotations, ISTIO_INCLUDED_PORTS, "*")
    if "*" in included:
        return str(port) not in listed_ports(annotations, ISTIO_EXCLUDED_PORTS, "")
    return str(port) in included


def _mutual_tls_mode(workload: Object, port: int, manifest: Manifest) -> str:
    """Return the mode of the narrowest PeerAuthentication that sets one. Without any, the mesh is strict."""
    pod_labels, namespace = labels_of(template_of(workload)).items(), namespace_of(workload)
    of_workload, of_namespace, of_mesh = [], [], []
    for policy in manifest.of_kind("PeerAuthentication"):
        selector, mode = dig(policy.obj, "spec", "selector", "matchLabels"), dig(policy.obj, "spec", "mtls", "mode")
        if selector and policy.ref.namespace == namespace and selector.items() <= pod_labels:
            by_port = {str(key): entry for key, entry in dig(policy.obj, "spec", "portLevelMtls", default={}).items()}
            of_workload += [dig(by_port, str(port), "mode"), mode]
        elif not selector and policy.ref.namespace == namespace:
            of_namespace.append(mode)
        elif not selector and policy.ref.namespace == _ISTIO_ROOT_NAMESPACE:
            of_mesh.append(mode)
    modes = (*of_workload, *of_namespace, *of_mesh)
    return next((str(mode) for mode in modes if mode not in (None, "UNSET")), "STRICT")


# By the value of --platform.
REACH_BY_PLATFORM = {
    "gke": Reach(_gke_reaches),
    "eks-overlay": Reach(_eks_reaches_overlay),
    "istio": Reach(_reaches_into_istio, resets_connections=True),
}
