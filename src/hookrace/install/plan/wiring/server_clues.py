"""Heuristics that decide from the manifests whether a workload serves webhooks, and on which port."""

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

from hookrace.core.kube import Object, dig, namespace_of
from hookrace.install.plan.certificates.cert_manager_objects import is_valid_for_host
from hookrace.install.plan.install_programs import InstallPrograms
from hookrace.install.plan.wiring.backends import Backend, Wiring, declared_endpoint, service_host
from hookrace.install.plan.workloads import KUBELET_PROBES
from hookrace.manifests.manifest import Document, Manifest
from hookrace.manifests.pod_templates import command_line, pod_spec_of, port_number, secret_sources
from hookrace.manifests.routing import tcp_ports

WEBHOOK_NAME = re.compile(r"webhook|admission|hook")
OTHER_PURPOSE_NAME = re.compile(r"metric|health|probe|pprof|prom|debug|grpc|status|ready|live|monitor|^http$")
_CERTIFICATE_NAME = re.compile(r"cert|tls|ssl|pki")
_PLAIN_HTTP_PORTS = (80, 8080, 8081)
_PORT_IN_A_SETTING = re.compile(r"(?:(?i:port)[= ]|:)(\d{2,5})\b")


class ServerClues(NamedTuple):
    """Evidence that a workload is the server behind a Service. Fields are ordered strongest first, for comparison."""

    mounts_its_certificate: bool  # The workload mounts a certificate for the Service's DNS name.
    declares_its_port: bool  # A container declares the Service's targetPort.
    mounts_any_certificate: bool


def server_clues(programs: InstallPrograms, backend: Backend, workload: Document) -> ServerClues:
    return ServerClues(
        mounts_its_certificate=mounts_certificate_for(programs, workload, service_host(backend.ref)),
        declares_its_port=backend.target_port is not None and bool(declared_endpoint(workload, backend.target_port)),
        mounts_any_certificate=bool(certificate_secrets(workload)),
    )


def mounts_certificate_for(programs: InstallPrograms, workload: Document, host: str) -> bool:
    """Return True if the workload mounts the Secret of a cert-manager Certificate that is valid for the host."""
    mounted = _volumes_by_secret(workload)
    return any(
        certificate["spec"]["secretName"] in mounted
        and is_valid_for_host(certificate["spec"].get("dnsNames", []), host)
        for certificate in programs.issuers.certificates
        if namespace_of(certificate) == workload.ref.namespace
    )


def certificate_secrets(workload: Document) -> set[str]:
    """Return the mounted Secrets whose name, or whose volume's name, suggests a certificate."""
    mounted = _volumes_by_secret(workload)
    return {secret for secret, volume in mounted.items() if _CERTIFICATE_NAME.search(f"{secret} {volume}")}


def webhook_port_score(port: Object) -> int:
    """Score how likely a Service port or container port is to serve webhooks. A negative score means another use."""
    name, number = str(port.get("name", "")), port.get("containerPort") or port["port"]
    if WEBHOOK_NAME.search(name):
        return 2
    if OTHER_PURPOSE_NAME.search(name):
        return -1
    if re.search(r"https|tls", name):
        return 1
    return -1 if number in _PLAIN_HTTP_PORTS else 0


def ports_with_other_uses(wiring: Wiring, workload: Document) -> set[int]:
    """Return the workload's ports that already have a use.

    These are the targetPorts of its Services, the ports of plain HTTP kubelet probes, and ports whose name or number
    suggests another purpose, such as metrics.
    """
    targeted: list[int | str] = []
    for service in wiring.manifest.of_kind("Service"):
        if any(selected.ref == workload.ref for selected in wiring.workloads_behind(service)):
            targeted += wiring.target_ports(service).values()
    used = set()
    for container in pod_spec_of(workload.obj)["containers"]:
        requests = [dig(container, probe, "httpGet") for probe in KUBELET_PROBES]
        probed = [request["port"] for request in requests if request and request.get("scheme", "HTTP") == "HTTP"]
        used |= {port_number(container, port) for port in [*targeted, *probed]}
        used |= {port["containerPort"] for port in tcp_ports(container) if webhook_port_score(port) < 0}
    return {port for port in used if port}


def likely_webhook_port(wiring: Wiring, server: Document) -> int | None:
    """Return the declared containerPort that looks most like a webhook's, among those that have no other use."""
    used = ports_with_other_uses(wiring, server)
    declared = [port for container in pod_spec_of(server.obj)["containers"] for port in tcp_ports(container)]
    free = [port for port in declared if port["containerPort"] not in used]
    return max(free, key=webhook_port_score)["containerPort"] if free else None


def configured_ports(workloads: Sequence[Document]) -> list[int]:
    """Return the ports in the containers' arguments and variables, except those named for another purpose."""
    containers = [container for workload in workloads for container in pod_spec_of(workload.obj)["containers"]]
    settings = []
    for container in containers:
        settings += command_line(container).split(" -")
    for container in containers:
        settings += [f"{variable.get('name')}={variable.get('value')}" for variable in container.get("env", [])]
    ports = []
    for setting in settings:
        if not OTHER_PURPOSE_NAME.search(setting.lower()):
            ports += [int(port) for port in _PORT_IN_A_SETTING.findall(setting)]
    return ports


def is_port_mentioned(manifest: Manifest, backend: Backend, port: int) -> bool:
    """Return True if a container spec or a ConfigMap mentions the port, which suggests that the program opens it."""
    sources: list[object] = [pod_spec_of(workload.obj)["containers"] for workload in backend.workloads]
    for config_map in manifest.of_kind("ConfigMap"):
        if config_map.ref.namespace == backend.ref.namespace:
            sources.append(config_map.obj.get("data"))
    return count_mentions(port, sources) > 0


def count_mentions(port: int, sources: object) -> int:
    """Count how often the number appears anywhere in some parts of a manifest."""
    return len(re.findall(rf"(?<!\d){port}(?!\d)", json.dumps(sources, default=str)))


def _volumes_by_secret(workload: Document) -> dict[str, str]:
    volumes = pod_spec_of(workload.obj).get("volumes", [])
    return {secret: volume["name"] for volume in volumes for secret, _ in secret_sources(volume)}
