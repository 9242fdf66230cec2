"""Builds a Server from the serving ports of a workload. No other module creates a Server."""

import hashlib
import json
from collections.abc import Collection, Sequence
from dataclasses import replace

from hookrace.core.kube import ObjectRef, dig
from hookrace.install.lifecycle_settings import lifecycle_settings_of
from hookrace.install.plan.certificates.certificate_plan import CertificatePlan
from hookrace.install.plan.client_configs import client_configs_in
from hookrace.install.plan.install_programs import InstallPrograms
from hookrace.install.plan.model import Overrides, Server
from hookrace.install.plan.wiring.backends import Wiring
from hookrace.install.plan.wiring.server_clues import ports_with_other_uses
from hookrace.install.plan.wiring.serving_ports import ServingPort, serving_ports_in_the_install
from hookrace.manifests.manifest import Document, Manifest
from hookrace.manifests.pod_templates import SERVING_KINDS, template_of


def serving_ports_as_written(manifest: Manifest) -> list[ServingPort]:
    """Return the serving ports that the Services define as written, without detecting or correcting any mistakes."""
    keys = {webhook.key for webhook in manifest.every_webhook}
    return serving_ports_in_the_install(
        Wiring(manifest),
        [client_config for client_config in client_configs_in(manifest) if client_config.webhook_key in keys],
    )


def servers_in(manifest: Manifest) -> list[Server]:
    """Return the servers among objects that a scenario installs as they are, without stand-ins."""
    ports_by_workload: dict[ObjectRef, list[ServingPort]] = {}
    for serving_port in serving_ports_as_written(manifest):
        ports_by_workload.setdefault(serving_port.workload.ref, []).append(serving_port)
    return [_server(serving_ports[0].workload, serving_ports) for serving_ports in ports_by_workload.values()]


def plan_servers(
    programs: InstallPrograms,
    wiring: Wiring,
    certificate_plans: Sequence[CertificatePlan],
    never_ready: Collection[ObjectRef],
    overrides: Overrides,
) -> tuple[Server, ...]:
    """Return a Server for each workload that a webhook calls. A workload that serves only an APIService is skipped."""
    served_by_workload: dict[ObjectRef, list[CertificatePlan]] = {}
    for certificate in certificate_plans:
        if certificate.serving_port.webhook_keys:
            served_by_workload.setdefault(certificate.serving_port.workload.ref, []).append(certificate)
    return tuple(
        _planned_server(programs, wiring, certificates, overrides, cannot_get_ready=workload in never_ready)
        for workload, certificates in served_by_workload.items()
    )


def real_workloads(programs: InstallPrograms) -> tuple[Server, ...]:
    """Return the long-running workloads that have a real container. Any of them may register webhooks at run time."""
    workloads = [workload for workload in programs.manifest.of_kind(*SERVING_KINDS) if workload.ref.group == "apps"]
    servers = [_server(workload, []) for workload in workloads if programs.has_real_container(workload)]
    return tuple(server for server in servers if server.replicas)


def _server(workload: Document, serving_ports: Sequence[ServingPort]) -> Server:
    spec = workload.obj["spec"]
    return Server(
        kind=workload.ref.kind,
        namespace=workload.ref.namespace,
        name=workload.ref.name,
        replicas=spec.get("replicas", 1),
        selector=spec.get("selector", {}),
        service_names=tuple(
            dict.fromkeys(name for serving_port in serving_ports for name in serving_port.service_names)
        ),
        webhook_keys=tuple(key for serving_port in serving_ports for key in serving_port.webhook_keys),
        container_names=tuple(dict.fromkeys(serving_port.container["name"] for serving_port in serving_ports)),
        file=workload.file,
        line=workload.line,
        release=workload.origin.release,
    )


def _planned_server(
    programs: InstallPrograms,
    wiring: Wiring,
    certificate_plans: Sequence[CertificatePlan],
    overrides: Overrides,
    *,
    cannot_get_ready: bool,
) -> Server:
    serving_ports = [certificate.serving_port for certificate in certificate_plans]
    first, workload = serving_ports[0], serving_ports[0].workload
    template = json.dumps(template_of(workload.obj), sort_keys=True, default=str)
    is_real = all(programs.runs_real_image(serving_port.container) for serving_port in serving_ports)
    return replace(
        _server(workload, serving_ports),
        replicas=_effective_replicas(programs.manifest, workload),
        runs_real_image=is_real,
        startup_delay=overrides.startup_delay_for(runs_real_image=is_real),
        has_readiness_probe=all(
            serving_port.container.keys() & {"readinessProbe", "startupProbe"} for serving_port in serving_ports
        ),
        certificate_supplies=tuple(certificate.supply for certificate in certificate_plans),
        port_by_webhook={
            key: serving_port.number for serving_port in serving_ports for key in serving_port.webhook_keys
        },
        other_ports=frozenset(
            ports_with_other_uses(wiring, workload) - {serving_port.number for serving_port in serving_ports}
        ),
        pod_template_hash=hashlib.sha256(template.encode()).hexdigest()[:12],
        lifecycle=lifecycle_settings_of(programs.manifest, workload.obj, first.container),
        replaces_external_server=first.replaces_external_server,
        cannot_get_ready=cannot_get_ready,
        release=(first.client_configs[0].bundle_holder if first.replaces_external_server else workload).origin.release,
    )


def _effective_replicas(manifest: Manifest, workload: Document) -> int:
    """Return the replica count, raised to a HorizontalPodAutoscaler's minReplicas unless the count is zero."""
    replicas: int = workload.obj["spec"].get("replicas", 1)
    if not replicas:
        return replicas
    for autoscaler in manifest.of_kind("HorizontalPodAutoscaler"):
        target = dig(autoscaler.obj, "spec", "scaleTargetRef")
        scaled = ObjectRef(workload.ref.group, dig(target, "kind"), autoscaler.ref.namespace, dig(target, "name"))
        minimum = dig(autoscaler.obj, "spec", "minReplicas", default=1)
        if scaled == workload.ref and isinstance(minimum, int):
            replicas = max(replicas, minimum)
    return replicas
