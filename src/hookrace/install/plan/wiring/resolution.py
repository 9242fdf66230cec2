"""Resolves every Service that a webhook calls, and collects the misconfigurations that this reveals."""

from collections.abc import Sequence
from dataclasses import replace

from hookrace.core.kube import labels_of
from hookrace.install.plan.client_configs import ClientConfig
from hookrace.install.plan.install_programs import InstallPrograms
from hookrace.install.plan.misconfiguration import Fault, Misconfiguration
from hookrace.install.plan.wiring.backends import Backend, Wiring, is_external_name
from hookrace.install.plan.wiring.intended_backend import find_intended_backend
from hookrace.install.plan.wiring.intended_service import find_intended_service
from hookrace.install.plan.wiring.service_faults import SelectsNothing, ServiceMissing, WrongServiceCalled
from hookrace.install.plan.workloads import workloads_in
from hookrace.manifests.manifest import Document, Manifest, ServiceRef
from hookrace.manifests.pod_templates import template_of
from hookrace.manifests.routing import serving_workloads


def resolve_wiring(programs: InstallPrograms, client_configs: Sequence[ClientConfig]) -> Wiring:
    """Resolve each called Service port in turn. Later ports see earlier corrections, so each fault is found once."""
    webhooks = [client_config for client_config in client_configs if client_config.webhook_key]
    wiring = Wiring(programs.manifest)
    for called, calling_webhooks in group_by_service(webhooks).items():
        wiring = _resolve_call(programs, wiring, called, calling_webhooks, webhooks)
    return wiring


def group_by_service(client_configs: Sequence[ClientConfig]) -> dict[ServiceRef, list[ClientConfig]]:
    """Group the clientConfigs by the Service and port that they call. Those that use a URL are left out."""
    groups: dict[ServiceRef, list[ClientConfig]] = {}
    for client_config in client_configs:
        if client_config.service:
            groups.setdefault(client_config.service, []).append(client_config)
    return groups


def _resolve_call(
    programs: InstallPrograms,
    wiring: Wiring,
    called: ServiceRef,
    client_configs: Sequence[ClientConfig],
    all_webhooks: Sequence[ClientConfig],
) -> Wiring:
    """Return the wiring with a backend for the `called` port, or with the port recorded as having no server."""
    manifest, bundle_holder = programs.manifest, client_configs[0].bundle_holder
    should_have_a_server = _should_have_a_server(manifest, called, bundle_holder)

    service = manifest.find("Service", called.name, called.namespace)
    if service is None:
        service = find_intended_service(programs, wiring, called, bundle_holder, all_webhooks)
        if service is None:
            if not should_have_a_server:
                return wiring
            missing = ServiceMissing(bundle_holder.obj, f"{called.namespace}/{called.name}")
            return _with_faults(
                _with_dead_end(wiring, called), [missing], client_configs, bundle_holder.file, client_configs[0].line
            )
        wrong_name = WrongServiceCalled(service.obj, called.namespace, called.name, manifest.namespace)
        wiring = _with_faults(wiring, [wrong_name], client_configs, bundle_holder.file, client_configs[0].line)

    if is_external_name(service) or not service.obj["spec"].get("selector"):
        return wiring.with_backend(called, Backend(service, called.port, wiring.workloads_behind(service), None))
    backend = find_intended_backend(programs, wiring, service, called.port)
    wiring, faults = wiring.with_backend(called, backend), backend.faults
    if not backend.workloads and should_have_a_server and not _selects_any_pod(manifest, service):
        wiring, faults = _with_dead_end(wiring, called), [SelectsNothing(service.obj)]
    return _with_faults(wiring, faults, client_configs, service.file, service.line)


def _should_have_a_server(manifest: Manifest, called: ServiceRef, bundle_holder: Document) -> bool:
    """Return True if the called Service is in a namespace that contains workloads of the install.

    The result is False for a webhook that is registered at run time, because its server also creates the Service. It is
    False for a snapshot of a live cluster too, because a snapshot may omit servers.
    """
    if bundle_holder.is_created_or_rewritten_by_server or manifest.of_same_release_as(bundle_holder).is_a_snapshot:
        return False
    return bool(serving_workloads(manifest, called.namespace))


def _selects_any_pod(manifest: Manifest, service: Document) -> bool:
    """Return True if the Service selects any workload, including kinds that never count as servers, such as a Pod."""
    selector = service.obj["spec"]["selector"]
    return any(
        selector.items() <= labels_of(template_of(workload.obj)).items()
        for workload in workloads_in(manifest)
        if workload.ref.namespace == service.ref.namespace
    )


def _with_dead_end(wiring: Wiring, called: ServiceRef) -> Wiring:
    return replace(wiring, services_without_server=wiring.services_without_server | {called})


def _with_faults(
    wiring: Wiring, faults: Sequence[Fault], client_configs: Sequence[ClientConfig], file: str, line: int
) -> Wiring:
    added = [Misconfiguration(fault, tuple(client_configs), file, line) for fault in faults]
    return replace(wiring, misconfigurations=(*wiring.misconfigurations, *added))
