"""Builds routes. A route is one port of one container, together with the webhooks and APIServices that call it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from hookrace.core.kube import Object, ObjectRef, name_of
from hookrace.install.plan.callers import Caller, host_of
from hookrace.install.plan.wiring.backends import Endpoint, Wiring
from hookrace.install.plan.workloads import ContainerRef
from hookrace.manifests.manifest import Document

# For a webhook whose server is outside the install, hookrace adds a stand-in server in this namespace.
_ADDED_NAMESPACE = "hookrace-standin"
_ADDED_PORT = 8443


@dataclass(frozen=True)
class Route:
    """One port of one container, and its callers."""

    workload: Document
    container: Object
    port: int
    callers: Sequence[Caller]
    added_service: Object | None = None  # Set if hookrace adds the workload, for a server outside the install.
    # Undeclared targetPorts of Services. The program may listen on them as well as on `port`.
    undeclared_ports: Sequence[int] = ()
    misnamed_hosts: Mapping[str, str] = field(default_factory=dict)  # See Wiring.misnamed_hosts.

    @property
    def is_added(self) -> bool:
        return self.added_service is not None

    @property
    def container_ref(self) -> ContainerRef:
        return ContainerRef(self.workload.ref, self.container["name"])

    @property
    def namespace(self) -> str:
        return self.workload.ref.namespace

    @property
    def webhook_keys(self) -> list[str]:
        return [caller.key for caller in self.callers if caller.key]

    @property
    def service_names(self) -> list[str]:
        return self._services_called_by(self.callers)

    @property
    def verifying_callers(self) -> list[Caller]:
        return [caller for caller in self.callers if caller.verifies_tls]

    @property
    def verifying_callers_by_owner(self) -> list[tuple[Document, list[Caller]]]:
        """Return each webhook configuration, CRD or APIService, with its callers that verify the certificate."""
        groups: dict[ObjectRef, list[Caller]] = {}
        for caller in self.verifying_callers:
            groups.setdefault(caller.owner.ref, []).append(caller)
        return [(callers[0].owner, callers) for callers in groups.values()]

    @property
    def hosts(self) -> list[str]:
        """Return the DNS names that the server's certificate must have, once every Service is called as intended."""
        return [f"{name}.{self.namespace}.svc" for name in self._services_called_by(self.verifying_callers)]

    def as_called(self, host: str) -> str:
        """Return the DNS name that the webhooks actually call for `host`. It differs only if a Service is misnamed."""
        return self.misnamed_hosts.get(host, host)

    def _services_called_by(self, callers: Sequence[Caller]) -> list[str]:
        if self.added_service:
            return [name_of(self.added_service)]
        return list(dict.fromkeys(caller.service.name for caller in callers if caller.service))


def with_intended_services(wiring: Wiring, callers: Sequence[Caller]) -> list[Caller]:
    """Return the callers, with each webhook pointing at the Service that it was meant to call."""
    return [
        replace(caller, service=wiring.intended_service(caller.service)) if caller.key and caller.service else caller
        for caller in callers
    ]


def routes_into_the_install(wiring: Wiring, callers: Sequence[Caller]) -> list[Route]:
    """Return a route for each port that is called in the install's own containers."""
    endpoints: dict[tuple[ObjectRef, int], Endpoint] = {}
    callers_by_endpoint: dict[tuple[ObjectRef, int], list[Caller]] = {}
    for caller in callers:
        for endpoint in wiring.endpoints(caller.service):
            key = endpoint.workload.ref, endpoint.port
            endpoints.setdefault(key, endpoint)
            callers_by_endpoint.setdefault(key, []).append(caller)
    return [_route_to(wiring, endpoint, callers_by_endpoint[key]) for key, endpoint in endpoints.items()]


def routes_to_added_servers(wiring: Wiring, callers: Sequence[Caller]) -> list[Route]:
    """Return a route to a new stand-in server for each called server that is outside the install."""
    callers_by_host: dict[str, list[Caller]] = {}
    for caller in callers:
        if not caller.key or caller.service in wiring.dead_ends or wiring.endpoints(caller.service):
            continue
        if caller.service:
            host = f"{caller.service.namespace}/{caller.service.name}"
        else:
            host = host_of(caller.client_config.get("url"))
        callers_by_host.setdefault(host, []).append(caller)
    return [_added_route(f"standin-{number}", group) for number, group in enumerate(callers_by_host.values(), 1)]


def _route_to(wiring: Wiring, endpoint: Endpoint, callers: Sequence[Caller]) -> Route:
    called = {caller.service for caller in callers}
    backends = [backend for backend in wiring.backends.values() if backend.ref in called]
    undeclared_ports = {backend.undeclared_port for backend in backends if backend.undeclared_port}
    return Route(
        endpoint.workload,
        endpoint.container,
        endpoint.port,
        tuple(callers),
        undeclared_ports=tuple(sorted(undeclared_ports)),
        misnamed_hosts=wiring.misnamed_hosts,
    )


def _added_route(name: str, callers: Sequence[Caller]) -> Route:
    container = {
        "name": "webhook",
        "image": "stand-in",
        "ports": [{"containerPort": _ADDED_PORT}],
        "readinessProbe": {"tcpSocket": {"port": _ADDED_PORT}, "periodSeconds": 1},
    }
    deployment = {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": _ADDED_NAMESPACE},
        "spec": {
            "replicas": 1,
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}},
        },
    }
    service = {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": name, "namespace": _ADDED_NAMESPACE},
        "spec": {
            "selector": {"app": name},
            "ports": [{"port": 443, "targetPort": _ADDED_PORT}],
            # The stand-in must be reachable before it is Ready, as an external server would be. Otherwise a webhook
            # that intercepts pod status updates would keep its own stand-in from becoming Ready.
            "publishNotReadyAddresses": True,
        },
    }
    workload = Document(deployment, callers[0].owner.file, callers[0].owner.line)
    return Route(workload, container, _ADDED_PORT, tuple(callers), added_service=service)
