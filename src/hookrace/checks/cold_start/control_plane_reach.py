"""Which ports of a webhook server's pods the API server can reach, on each platform that limits them."""

from collections.abc import Collection

from hookrace.core.kube import Object, annotations_of, dig, labels_of, namespace_of
from hookrace.lab.installed import Installed
from hookrace.lab.probing.blocked_ports import GKE_FIREWALL, Reach
from hookrace.manifests.manifest import Manifest
from hookrace.manifests.pod_templates import pod_spec_of, template_of

# From Istio's "Resource Annotations", "Installing the Sidecar" and "PeerAuthentication".
ISTIO_EXCLUDED_PORTS = "traffic.sidecar.istio.io/excludeInboundPorts"
ISTIO_INCLUDED_PORTS = "traffic.sidecar.istio.io/includeInboundPorts"
_ISTIO_INJECT = "sidecar.istio.io/inject"
_ISTIO_ROOT_NAMESPACE = "istio-system"
_NAMESPACES_WITHOUT_SIDECARS = ("kube-system", "kube-public")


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


_PLATFORMS = (
    GKE_FIREWALL,
    Reach("eks-overlay", _eks_reaches_overlay),
    Reach("istio", _reaches_into_istio, resets_connections=True),
)
REACH_BY_PLATFORM = {reach.platform: reach for reach in _PLATFORMS}


def try_the_networks_of(platforms: Collection[str], release: Installed) -> None:
    """Block the API server's connections as each of these platforms would, and record the calls that fail."""
    internals = release.internals
    with internals.waiter.blocking_call(has_own_timeout=True):
        for reach in _PLATFORMS:
            if reach.platform in platforms:
                internals.deployed_version.connectivity.blocked_ports.try_calls(reach)
