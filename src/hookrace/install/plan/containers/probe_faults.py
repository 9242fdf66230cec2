"""Finds a kubelet probe whose port is a typo."""

import re

from hookrace.core.kube import dig
from hookrace.install.plan.model import MisspeltProbePort
from hookrace.install.plan.similar_names import differ_by_a_typo
from hookrace.install.plan.wiring.routes import Route
from hookrace.install.plan.wiring.server_clues import count_mentions
from hookrace.install.plan.workloads import KUBELET_PROBES
from hookrace.manifests.manifest import Manifest
from hookrace.manifests.pod_templates import pod_of

_HEALTH_PORT_NAME = re.compile(r"health|probe|ready|live")


def misspelt_probe_port(manifest: Manifest, route: Route, probe: str, port: int | str) -> MisspeltProbePort | None:
    """A program may open a health port by default, so a probe is believed unless it only just misses a known port."""
    if not isinstance(port, int) or port == route.port or _is_named_twice(manifest, route, port):
        return None
    for known_port in [route.port, *_health_ports(manifest, route)]:
        if differ_by_a_typo(str(known_port), str(port), characters=1):
            return MisspeltProbePort(route.workload.ref, probe, port, known_port)
    return None


def _health_ports(manifest: Manifest, route: Route) -> list[int]:
    """Return the ports that are named like a health port, and those that a probe and something else agree on."""
    declared = route.container.get("ports", [])
    ports = [port["containerPort"] for port in declared if _HEALTH_PORT_NAME.search(port.get("name", ""))]
    for probe in KUBELET_PROBES:
        for handler in ("httpGet", "tcpSocket"):
            port = dig(route.container, probe, handler, "port")
            if isinstance(port, int) and _is_named_twice(manifest, route, port):
                ports.append(port)
    return ports


def _is_named_twice(manifest: Manifest, route: Route, port: int) -> bool:
    """Look in the server's pod, and in the ConfigMaps and Services of its namespace."""
    documents = manifest.of_kind("ConfigMap", "Service")
    neighbours = [document.obj for document in documents if document.ref.namespace == route.namespace]
    return count_mentions(port, [pod_of(route.workload.obj), *neighbours]) > 1
