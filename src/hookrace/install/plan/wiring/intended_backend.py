"""Infers the workload and port that a Service port was meant to reach, and how the Service as written differs."""

from dataclasses import replace

from hookrace.core.kube import labels_of
from hookrace.install.plan.install_programs import InstallPrograms
from hookrace.install.plan.similar_names import differ_by_a_typo
from hookrace.install.plan.wiring.backends import Backend, Wiring, declared_endpoint
from hookrace.install.plan.wiring.runtime_labels import runtime_labels
from hookrace.install.plan.wiring.server_clues import (
    certificate_secrets,
    configured_ports,
    is_port_mentioned,
    likely_webhook_port,
    server_clues,
    webhook_port_score,
)
from hookrace.install.plan.wiring.service_faults import (
    SelectorMissesServer,
    SelectsOtherPods,
    ServicePortMissing,
    TargetPortDiffers,
    TargetPortUndeclared,
)
from hookrace.manifests.manifest import Document
from hookrace.manifests.pod_templates import template_of
from hookrace.manifests.routing import selected_by, serving_workloads, tcp_ports

_DEFAULT_WEBHOOK_PORT = 9443  # controller-runtime's default


def find_intended_backend(programs: InstallPrograms, wiring: Wiring, service: Document, port: int) -> Backend:
    """Return the backend of a Service that has a selector. It has no workloads if no server can be found."""
    backend = Backend(service, port, wiring.workloads_behind(service), wiring.target_ports(service).get(port))
    if not backend.workloads:
        backend = _correct_selector(programs, wiring, backend)
    elif not selected_by(programs.manifest, service.obj):
        backend = _keep_likeliest_self_labeller(programs, backend)
    if not backend.workloads:
        return backend
    if backend.target_port is None:
        backend = _correct_missing_port(programs, wiring, backend)
    backend = _correct_target_port(programs, wiring, backend)
    return _exclude_unintended_workloads(programs, backend)


def _keep_likeliest_self_labeller(programs: InstallPrograms, backend: Backend) -> Backend:
    """If several workloads could add the selected labels at run time, assume that only the likeliest server does."""
    if not all(runtime_labels(programs.manifest, backend.service, workload) for workload in backend.workloads):
        return backend
    server = max(backend.workloads, key=lambda workload: server_clues(programs, backend, workload))
    return replace(backend, workloads=(server,))


def _correct_selector(programs: InstallPrograms, wiring: Wiring, backend: Backend) -> Backend:
    """For a Service that selects no pods, return the backend with the workload that is most likely the server."""
    candidates = serving_workloads(programs.manifest, backend.ref.namespace)
    services = programs.manifest.of_kind("Service")
    has_a_service = {workload.ref for service in services for workload in wiring.workloads_behind(service)}

    def is_likely_server(workload: Document) -> bool:
        clues = server_clues(programs, backend, workload)
        if clues.mounts_its_certificate or workload.ref.name == backend.ref.name:
            return True
        return clues.declares_its_port and (clues.mounts_any_certificate or workload.ref not in has_a_service)

    likely = [workload for workload in candidates if is_likely_server(workload)]
    server = max(likely, key=lambda workload: server_clues(programs, backend, workload), default=None)
    if server is None or not _pod_labels(server):
        return backend
    selected = [workload for workload in candidates if _pod_labels(server).items() <= _pod_labels(workload).items()]
    fault = SelectorMissesServer(backend.service.obj, server.obj)
    return replace(backend, workloads=tuple(selected), faults=(*backend.faults, fault))


def _correct_missing_port(programs: InstallPrograms, wiring: Wiring, backend: Backend) -> Backend:
    """Choose a targetPort for a call to a port that the Service does not have."""
    service = backend.service.obj
    likeliest = max(tcp_ports(service["spec"]), key=webhook_port_score, default=None)
    if likeliest and webhook_port_score(likeliest) >= 0:
        target_port = likeliest.get("targetPort") or likeliest["port"]
        fault = ServicePortMissing(service, backend.port, likely_service_port=likeliest["port"], container_port=None)
    else:
        container_port = _likely_container_port(programs, wiring, backend)
        target_port = container_port or _DEFAULT_WEBHOOK_PORT
        fault = ServicePortMissing(service, backend.port, likely_service_port=None, container_port=container_port)
    return replace(backend, target_port=target_port, faults=(*backend.faults, fault))


def _correct_target_port(programs: InstallPrograms, wiring: Wiring, backend: Backend) -> Backend:
    """Return the backend with the server's likely port, if nothing appears to listen on the Service's targetPort."""
    service, target = backend.service.obj, backend.target_port
    if target is None or any(declared_endpoint(workload, target) for workload in backend.workloads):
        return backend
    configured = configured_ports(backend.workloads)
    near_misses = [port for port in configured if differ_by_a_typo(str(port), str(target), characters=1)]
    container_port = near_misses[0] if near_misses else _likely_container_port(programs, wiring, backend)
    if isinstance(target, str):
        undeclared = TargetPortUndeclared(service, backend.port, target, container_port)
        return replace(
            backend, target_port=container_port or _DEFAULT_WEBHOOK_PORT, faults=(*backend.faults, undeclared)
        )
    if not container_port or is_port_mentioned(programs.manifest, backend, target):
        return backend
    fault = TargetPortDiffers(
        service,
        backend.port,
        target,
        container_port,
        is_port_in_args_or_env=container_port in configured,
        is_typo=bool(near_misses),
        server_is_real=any(programs.has_real_container(workload) for workload in backend.workloads),
    )
    undeclared_port = None if near_misses else target
    return replace(
        backend, target_port=container_port, undeclared_port=undeclared_port, faults=(*backend.faults, fault)
    )


def _exclude_unintended_workloads(programs: InstallPrograms, backend: Backend) -> Backend:
    """Exclude the selected workloads that show fewer signs of being the server, unless they share its certificate."""
    clues = {workload.ref: server_clues(programs, backend, workload) for workload in backend.workloads}
    # With a named targetPort, a pod that does not declare the name gets no calls.
    is_by_number = isinstance(backend.target_port, int)
    reached = [workload for workload in backend.workloads if is_by_number or clues[workload.ref].declares_its_port]
    if not reached:
        return backend
    server = max(reached, key=lambda workload: clues[workload.ref])
    unintended = tuple(
        workload
        for workload in reached
        if clues[workload.ref] < clues[server.ref] and not certificate_secrets(workload) & certificate_secrets(server)
    )
    if not unintended:
        return backend
    intended = tuple(workload for workload in backend.workloads if workload not in unintended)
    fault = SelectsOtherPods(
        backend.service.obj,
        server.obj,
        unintended_backends=tuple(workload.obj for workload in unintended),
        intended_backends=tuple(workload.obj for workload in intended),
        unintended_runs_real_image=any(programs.has_real_container(workload) for workload in unintended),
    )
    return replace(backend, workloads=intended, unintended_workloads=unintended, faults=(*backend.faults, fault))


def _likely_container_port(programs: InstallPrograms, wiring: Wiring, backend: Backend) -> int | None:
    server = max(backend.workloads, key=lambda workload: server_clues(programs, backend, workload))
    return likely_webhook_port(wiring.with_backend(backend.ref, backend), server)


def _pod_labels(workload: Document) -> dict[str, str]:
    return labels_of(template_of(workload.obj))
