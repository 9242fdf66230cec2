"""Finds a readiness, liveness or startup probe whose port number is a typo."""

import re

from hookrace.core.kube import dig
from hookrace.install.plan.model import MisspeltProbePort
from hookrace.install.plan.similar_names import differ_by_a_typo
from hookrace.install.plan.wiring.server_clues import count_mentions
from hookrace.install.plan.wiring.serving_ports import ServingPort
from hookrace.install.plan.workloads import KUBELET_PROBES
from hookrace.manifests.manifest import Manifest
from hookrace.manifests.pod_templates import pod_spec_of

_HEALTH_PORT_NAME = re.compile(r"health|probe|ready|live")


def misspelt_probe_port(
    manifest: Manifest, serving_port: ServingPort, probe: str, port: int | str
) -> MisspeltProbePort | None:
    """Return a fault if the probe's port appears nowhere else, and differs by one digit from a known port.

    Any other undeclared port is assumed to be correct, because the program may listen on it by default.
    """
    if (
        not isinstance(port, int)
        or port == serving_port.number
        or _is_mentioned_more_than_once(manifest, serving_port, port)
    ):
        return None
    for known_port in [serving_port.number, *_health_ports(manifest, serving_port)]:
        if differ_by_a_typo(str(known_port), str(port), characters=1):
            return MisspeltProbePort(serving_port.workload.ref, probe, port, known_port)
    return None


def _health_ports(manifest: Manifest, serving_port: ServingPort) -> list[int]:
    """Return the ports with a name such as "health", and the probed ports that the manifests mention more than once."""
    declared = serving_port.container.get("ports", [])
    ports = [port["containerPort"] for port in declared if _HEALTH_PORT_NAME.search(port.get("name", ""))]
    for probe in KUBELET_PROBES:
        for handler in ("httpGet", "tcpSocket"):
            port = dig(serving_port.container, probe, handler, "port")
            if isinstance(port, int) and _is_mentioned_more_than_once(manifest, serving_port, port):
                ports.append(port)
    return ports


def _is_mentioned_more_than_once(manifest: Manifest, serving_port: ServingPort, port: int) -> bool:
    """Return True if the port occurs more than once in the pod spec and the namespace's ConfigMaps and Services."""
    documents = manifest.of_kind("ConfigMap", "Service")
    neighbours = [document.obj for document in documents if document.ref.namespace == serving_port.namespace]
    return count_mentions(port, [pod_spec_of(serving_port.workload.obj), *neighbours]) > 1
