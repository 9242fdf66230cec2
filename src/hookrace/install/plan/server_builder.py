"""Builds a Server from the routes (called container ports) of a workload. No other module creates a Server."""

import hashlib
import json
from collections.abc import Collection, Sequence
from dataclasses import replace

from hookrace.core.kube import ObjectRef, dig
from hookrace.install.lifecycle_settings import lifecycle_settings_of
from hookrace.install.plan.callers import callers_in
from hookrace.install.plan.certificates.route_certificate import RouteCertificate
from hookrace.install.plan.install_facts import InstallFacts
from hookrace.install.plan.model import Overrides, Server
from hookrace.install.plan.wiring.backends import Wiring
from hookrace.install.plan.wiring.routes import Route, routes_into_the_install
from hookrace.install.plan.wiring.server_clues import ports_with_other_uses
from hookrace.manifests.manifest import Document, Manifest
from hookrace.manifests.pod_templates import SERVING_KINDS, template_of


def routes_as_written(manifest: Manifest) -> list[Route]:
    """Return the routes that the Services define as written, without detecting or correcting any mistakes."""
    keys = {webhook.key for webhook in manifest.every_webhook}
    return routes_into_the_install(Wiring(manifest), [caller for caller in callers_in(manifest) if caller.key in keys])


def servers_in(manifest: Manifest) -> list[Server]:
    """Return the servers among objects that a scenario installs as they are, without stand-ins."""
    routes_by_workload: dict[ObjectRef, list[Route]] = {}
    for route in routes_as_written(manifest):
        routes_by_workload.setdefault(route.workload.ref, []).append(route)
    return [_server(routes[0].workload, routes) for routes in routes_by_workload.values()]


def plan_servers(
    facts: InstallFacts,
    wiring: Wiring,
    served: Sequence[RouteCertificate],
    never_ready: Collection[ObjectRef],
    overrides: Overrides,
) -> tuple[Server, ...]:
    """Return a Server for each workload that a webhook calls. A workload that serves only an APIService is skipped."""
    served_by_workload: dict[ObjectRef, list[RouteCertificate]] = {}
    for certificate in served:
        if certificate.route.webhook_keys:
            served_by_workload.setdefault(certificate.route.workload.ref, []).append(certificate)
    return tuple(
        _planned_server(facts, wiring, certificates, overrides, cannot_get_ready=workload in never_ready)
        for workload, certificates in served_by_workload.items()
    )


def real_workloads(facts: InstallFacts) -> tuple[Server, ...]:
    """Return the long-running workloads that have a real container. Any of them may register webhooks at run time."""
    workloads = [workload for workload in facts.manifest.of_kind(*SERVING_KINDS) if workload.ref.group == "apps"]
    servers = [_server(workload, []) for workload in workloads if facts.has_real_container(workload)]
    return tuple(server for server in servers if server.replicas)


def _server(workload: Document, routes: Sequence[Route]) -> Server:
    spec = workload.obj["spec"]
    return Server(
        kind=workload.ref.kind,
        namespace=workload.ref.namespace,
        name=workload.ref.name,
        replicas=spec.get("replicas", 1),
        selector=spec.get("selector", {}),
        services=tuple(dict.fromkeys(name for route in routes for name in route.service_names)),
        webhooks=tuple(key for route in routes for key in route.webhook_keys),
        containers=tuple(dict.fromkeys(route.container["name"] for route in routes)),
        file=workload.file,
        line=workload.line,
        release=workload.origin.release,
    )


def _planned_server(
    facts: InstallFacts,
    wiring: Wiring,
    served: Sequence[RouteCertificate],
    overrides: Overrides,
    *,
    cannot_get_ready: bool,
) -> Server:
    routes = [certificate.route for certificate in served]
    first, workload = routes[0], routes[0].workload
    template = json.dumps(template_of(workload.obj), sort_keys=True, default=str)
    is_real = all(facts.is_real(route.container) for route in routes)
    return replace(
        _server(workload, routes),
        replicas=_effective_replicas(facts.manifest, workload),
        real=is_real,
        startup_delay=overrides.delay_for(real=is_real),
        has_readiness_probe=all(route.container.keys() & {"readinessProbe", "startupProbe"} for route in routes),
        credentials=tuple(certificate.credentials for certificate in served),
        ports={key: route.port for route in routes for key in route.webhook_keys},
        other_ports=frozenset(ports_with_other_uses(wiring, workload) - {route.port for route in routes}),
        digest=hashlib.sha256(template.encode()).hexdigest()[:12],
        lifecycle=lifecycle_settings_of(facts.manifest, workload.obj, first.container),
        added=first.is_added,
        cannot_get_ready=cannot_get_ready,
        release=(first.callers[0].owner if first.is_added else workload).origin.release,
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
