"""Determines which container serves each port of a Service, as the install's author intended."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from hookrace.core.kube import Object, ObjectRef
from hookrace.install.plan.misconfiguration import Fault, Misconfiguration
from hookrace.install.plan.wiring.runtime_labels import runtime_labels, selected_at_run_time
from hookrace.manifests.manifest import Document, Manifest, ServiceRef
from hookrace.manifests.pod_templates import command_line, pod_spec_of, port_number
from hookrace.manifests.routing import selected_by, tcp_ports


@dataclass(frozen=True)
class Endpoint:
    """A port of a container."""

    workload: Document
    container: Object
    port: int


@dataclass(frozen=True)
class Backend:
    """The intended destination of one Service port. `faults` lists how the manifests differ from that intention."""

    service: Document
    port: int
    workloads: Sequence[Document]
    target_port: int | str | None
    faults: Sequence[Fault] = ()
    # Workloads that the Service also selects, but that do not serve the webhook.
    unintended_workloads: Sequence[Document] = ()
    # The targetPort as written, if no container declares it. The program may still listen on it by default.
    undeclared_port: int | None = None

    @property
    def ref(self) -> ServiceRef:
        return ServiceRef(self.service.ref.namespace, self.service.ref.name, self.port)


@dataclass(frozen=True)
class Wiring:
    """How the manifest's Services are intended to reach containers. Without `backends`, they are taken as written.

    hookrace always installs the objects as written. The intended wiring only determines which containers are treated as
    webhook servers.
    """

    manifest: Manifest
    backends: Mapping[ServiceRef, Backend] = field(default_factory=dict)  # By the Service and port that are called.
    # Called Services that should lead to a server in the install, but do not.
    services_without_server: frozenset[ServiceRef] = frozenset()
    misconfigurations: Sequence[Misconfiguration] = ()

    def with_backend(self, called: ServiceRef, backend: Backend) -> Self:
        return replace(self, backends={**self.backends, called: backend})

    def intended_service(self, called: ServiceRef) -> ServiceRef:
        return self.backends[called].ref if called in self.backends else called

    def workloads_behind(self, service: Document) -> Sequence[Document]:
        if backends := self._backends_of(service):
            return backends[-1].workloads
        return selected_by(self.manifest, service.obj) or selected_at_run_time(self.manifest, service)

    def labels_added_at_run_time(self, ref: ServiceRef | None, workload: Document) -> dict[str, str]:
        """Return the labels that the workload's program must add to its own pods before the Service selects them."""
        service = self.manifest.find("Service", ref.name, ref.namespace) if ref else None
        if service is None or workload not in selected_at_run_time(self.manifest, service):
            return {}
        return runtime_labels(self.manifest, service, workload)

    def target_ports(self, service: Document) -> dict[int, int | str]:
        """Return the targetPort of each TCP port of the Service."""
        targets: dict[int, int | str] = {}
        for port in tcp_ports(service.obj["spec"]):
            targets.setdefault(port["port"], port.get("targetPort") or port["port"])
        for backend in self._backends_of(service):
            if backend.target_port is not None:
                targets[backend.port] = backend.target_port
        return targets

    def endpoints(self, ref: ServiceRef | None) -> list[Endpoint]:
        """Return the containers that answer the Service's port. There are none if the server is not in the manifest."""
        service = self.manifest.find("Service", ref.name, ref.namespace) if ref else None
        if ref is None or service is None or is_external_name(service):
            return []
        workloads, target = self.workloads_behind(service), self.target_ports(service).get(ref.port)
        if target is None:
            return []
        candidates = [declared_endpoint(workload, target) for workload in workloads]
        declared = [endpoint for endpoint in candidates if endpoint]
        if declared or isinstance(target, str):
            return declared
        return [Endpoint(workload, _likeliest_container(workload, target), target) for workload in workloads]

    def why_no_endpoints(self, ref: ServiceRef | None) -> str:
        """Return the reason why `endpoints` is empty, as a clause for a message."""
        if ref is None:
            return "the webhook is called by URL"
        title = f"Service {ref.namespace}/{ref.name}"
        service = self.manifest.find("Service", ref.name, ref.namespace)
        if service is None:
            return f"{title} is not in the input"
        if is_external_name(service):
            return f"{title} is of type ExternalName"
        if not self.workloads_behind(service):
            return f"{title} selects no Deployment, StatefulSet or DaemonSet in the input"
        target = self.target_ports(service).get(ref.port)
        if target is None:
            return f"{title} has no port {ref.port}"
        return f"{title} has targetPort {target}, but no container declares a port with that name"

    @property
    def misnamed_hosts(self) -> dict[str, str]:
        """Map the DNS name of each intended Service to the mistaken DNS name that a webhook calls instead."""
        return {
            service_host(backend.ref): service_host(called)
            for called, backend in self.backends.items()
            if backend.ref != called
        }

    @property
    def unintended_workloads(self) -> set[ObjectRef]:
        return {workload.ref for backend in self.backends.values() for workload in backend.unintended_workloads}

    def _backends_of(self, service: Document) -> list[Backend]:
        return [backend for backend in self.backends.values() if backend.service.ref == service.ref]


def service_host(service: ServiceRef | ObjectRef) -> str:
    """Return the DNS name that the API server expects in the certificate of a Service."""
    return f"{service.name}.{service.namespace}.svc"


def is_external_name(service: Document) -> bool:
    return bool(service.obj["spec"].get("type") == "ExternalName")


def declared_endpoint(workload: Document, target_port: int | str) -> Endpoint | None:
    """Return the container of the workload that lists the port, by name or by number, among its `ports`."""
    for container in pod_spec_of(workload.obj)["containers"]:
        number = port_number(container, target_port)
        if number and any(port["containerPort"] == number for port in container.get("ports", [])):
            return Endpoint(workload, container, number)
    return None


def _likeliest_container(workload: Document, port: int) -> Object:
    """Guess which container listens on a port that none of them declares."""

    def evidence(container: Object) -> tuple[bool, ...]:
        settings = f"{command_line(container)} {container.get('env')} {container.get('volumeMounts')}".lower()
        name = container["name"]
        return str(port) in settings, "proxy" not in name, "webhook" in name + settings, "cert" in settings

    container: Object = max(pod_spec_of(workload.obj)["containers"], key=evidence)
    return container
