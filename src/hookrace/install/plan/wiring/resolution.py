"""Resolves every Service that a webhook calls, and collects the misconfigurations that this reveals."""

from collections.abc import Sequence
from dataclasses import replace

from hookrace.core.kube import labels_of
from hookrace.install.plan.callers import Caller
from hookrace.install.plan.install_facts import InstallFacts
from hookrace.install.plan.misconfiguration import Fault, Misconfiguration
from hookrace.install.plan.wiring.backends import Backend, Wiring, is_external_name
from hookrace.install.plan.wiring.intended_backend import find_intended_backend
from hookrace.install.plan.wiring.intended_service import find_intended_service
from hookrace.install.plan.wiring.service_faults import SelectsNothing, ServiceMissing, WrongServiceCalled
from hookrace.install.plan.workloads import workloads_in
from hookrace.manifests.manifest import Document, Manifest, ServiceRef
from hookrace.manifests.pod_templates import template_of
from hookrace.manifests.routing import serving_workloads


def resolve_wiring(facts: InstallFacts, callers: Sequence[Caller]) -> Wiring:
    """Resolve each called Service port in turn. Later ports see earlier corrections, so each fault is found once."""
    webhooks = [caller for caller in callers if caller.key]
    wiring = Wiring(facts.manifest)
    for called, calling_webhooks in group_by_service(webhooks).items():
        wiring = _resolve_call(facts, wiring, called, calling_webhooks, webhooks)
    return wiring


def group_by_service(callers: Sequence[Caller]) -> dict[ServiceRef, list[Caller]]:
    """Group the callers by the Service and port that they call. Callers that use a URL are left out."""
    groups: dict[ServiceRef, list[Caller]] = {}
    for caller in callers:
        if caller.service:
            groups.setdefault(caller.service, []).append(caller)
    return groups


def _resolve_call(
    facts: InstallFacts, wiring: Wiring, called: ServiceRef, callers: Sequence[Caller], all_webhooks: Sequence[Caller]
) -> Wiring:
    """Return the wiring with a backend for the `called` port, or with the port recorded as having no server."""
    manifest, owner = facts.manifest, callers[0].owner
    should_have_a_server = _should_have_a_server(manifest, called, owner)

    service = manifest.find("Service", called.name, called.namespace)
    if service is None:
        service = find_intended_service(facts, wiring, called, owner, all_webhooks)
        if service is None:
            if not should_have_a_server:
                return wiring
            missing = ServiceMissing(owner.obj, f"{called.namespace}/{called.name}")
            return _with_faults(_with_dead_end(wiring, called), [missing], callers, owner.file, callers[0].line)
        wrong_name = WrongServiceCalled(service.obj, called.namespace, called.name, manifest.namespace)
        wiring = _with_faults(wiring, [wrong_name], callers, owner.file, callers[0].line)

    if is_external_name(service) or not service.obj["spec"].get("selector"):
        return wiring.with_backend(called, Backend(service, called.port, wiring.workloads_behind(service), None))
    backend = find_intended_backend(facts, wiring, service, called.port)
    wiring, faults = wiring.with_backend(called, backend), backend.faults
    if not backend.workloads and should_have_a_server and not _selects_any_pod(manifest, service):
        wiring, faults = _with_dead_end(wiring, called), [SelectsNothing(service.obj)]
    return _with_faults(wiring, faults, callers, service.file, service.line)


def _should_have_a_server(manifest: Manifest, called: ServiceRef, owner: Document) -> bool:
    """Return True if the called Service is in a namespace that contains workloads of the install.

    The result is False for a webhook that is registered at run time, because its server also creates the Service. It is
    False for a snapshot of a live cluster too, because a snapshot may omit servers.
    """
    if owner.is_registered or manifest.of_same_release_as(owner).is_a_snapshot:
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
    return replace(wiring, dead_ends=wiring.dead_ends | {called})


def _with_faults(wiring: Wiring, faults: Sequence[Fault], callers: Sequence[Caller], file: str, line: int) -> Wiring:
    added = [Misconfiguration(fault, tuple(callers), file, line) for fault in faults]
    return replace(wiring, misconfigurations=(*wiring.misconfigurations, *added))
