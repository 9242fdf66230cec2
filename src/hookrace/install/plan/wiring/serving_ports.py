"""Builds serving ports: the container ports that webhooks and APIServices call."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from hookrace.core.kube import Object, ObjectRef, name_of
from hookrace.install.plan.client_configs import ClientConfig, host_of
from hookrace.install.plan.wiring.backends import Endpoint, Wiring
from hookrace.install.plan.workloads import ContainerRef
from hookrace.manifests.manifest import Document

# For a webhook whose server is outside the install, hookrace adds a stand-in server in this namespace.
_ADDED_NAMESPACE = "hookrace-standin"
_ADDED_PORT = 8443


@dataclass(frozen=True)
class ServingPort:
    """One port of one container, and the clientConfigs that point at it."""

    workload: Document
    container: Object
    number: int
    client_configs: Sequence[ClientConfig]
    added_service: Object | None = None  # Set if hookrace adds the workload, for a server outside the install.
    # Undeclared targetPorts of Services. The program may listen on them as well as on `number`.
    undeclared_ports: Sequence[int] = ()
    misnamed_hosts: Mapping[str, str] = field(default_factory=dict)  # See Wiring.misnamed_hosts.

    @property
    def replaces_external_server(self) -> bool:
        return self.added_service is not None

    @property
    def container_ref(self) -> ContainerRef:
        return ContainerRef(self.workload.ref, self.container["name"])

    @property
    def namespace(self) -> str:
        return self.workload.ref.namespace

    @property
    def webhook_keys(self) -> list[str]:
        return [client_config.webhook_key for client_config in self.client_configs if client_config.webhook_key]

    @property
    def service_names(self) -> list[str]:
        return self._services_called_by(self.client_configs)

    @property
    def tls_verifying_client_configs(self) -> list[ClientConfig]:
        return [client_config for client_config in self.client_configs if client_config.verifies_tls]

    @property
    def tls_verifying_client_configs_by_holder(self) -> list[tuple[Document, list[ClientConfig]]]:
        """Return each webhook configuration, CRD or APIService, with its clientConfigs that verify the certificate."""
        groups: dict[ObjectRef, list[ClientConfig]] = {}
        for client_config in self.tls_verifying_client_configs:
            groups.setdefault(client_config.bundle_holder.ref, []).append(client_config)
        return [(client_configs[0].bundle_holder, client_configs) for client_configs in groups.values()]

    @property
    def hosts(self) -> list[str]:
        """Return the DNS names that the server's certificate must have, once every Service is called as intended."""
        return [f"{name}.{self.namespace}.svc" for name in self._services_called_by(self.tls_verifying_client_configs)]

    def host_that_webhooks_call(self, host: str) -> str:
        """Return the DNS name that the webhooks actually call for `host`. It differs only if a Service is misnamed."""
        return self.misnamed_hosts.get(host, host)

    def _services_called_by(self, client_configs: Sequence[ClientConfig]) -> list[str]:
        if self.added_service:
            return [name_of(self.added_service)]
        return list(
            dict.fromkeys(client_config.service.name for client_config in client_configs if client_config.service)
        )


def with_intended_services(wiring: Wiring, client_configs: Sequence[ClientConfig]) -> list[ClientConfig]:
    """Return the clientConfigs, with each webhook pointing at the Service that it was meant to call."""
    return [
        replace(client_config, service=wiring.intended_service(client_config.service))
        if client_config.webhook_key and client_config.service
        else client_config
        for client_config in client_configs
    ]


def serving_ports_in_the_install(wiring: Wiring, client_configs: Sequence[ClientConfig]) -> list[ServingPort]:
    """Return each port that is called in the install's own containers."""
    endpoints: dict[tuple[ObjectRef, int], Endpoint] = {}
    client_configs_by_endpoint: dict[tuple[ObjectRef, int], list[ClientConfig]] = {}
    for client_config in client_configs:
        for endpoint in wiring.endpoints(client_config.service):
            key = endpoint.workload.ref, endpoint.port
            endpoints.setdefault(key, endpoint)
            client_configs_by_endpoint.setdefault(key, []).append(client_config)
    return [_serving_port_at(wiring, endpoint, client_configs_by_endpoint[key]) for key, endpoint in endpoints.items()]


def serving_ports_of_added_servers(wiring: Wiring, client_configs: Sequence[ClientConfig]) -> list[ServingPort]:
    """Return the port of a new stand-in server for each called server that is outside the install."""
    client_configs_by_host: dict[str, list[ClientConfig]] = {}
    for client_config in client_configs:
        if (
            not client_config.webhook_key
            or client_config.service in wiring.services_without_server
            or wiring.endpoints(client_config.service)
        ):
            continue
        if client_config.service:
            host = f"{client_config.service.namespace}/{client_config.service.name}"
        else:
            host = host_of(client_config.fields.get("url"))
        client_configs_by_host.setdefault(host, []).append(client_config)
    return [
        _port_of_added_server(f"standin-{number}", group)
        for number, group in enumerate(client_configs_by_host.values(), 1)
    ]


def _serving_port_at(wiring: Wiring, endpoint: Endpoint, client_configs: Sequence[ClientConfig]) -> ServingPort:
    called = {client_config.service for client_config in client_configs}
    backends = [backend for backend in wiring.backends.values() if backend.ref in called]
    undeclared_ports = {backend.undeclared_port for backend in backends if backend.undeclared_port}
    return ServingPort(
        endpoint.workload,
        endpoint.container,
        endpoint.port,
        tuple(client_configs),
        undeclared_ports=tuple(sorted(undeclared_ports)),
        misnamed_hosts=wiring.misnamed_hosts,
    )


def _port_of_added_server(name: str, client_configs: Sequence[ClientConfig]) -> ServingPort:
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
    workload = Document(deployment, client_configs[0].bundle_holder.file, client_configs[0].bundle_holder.line)
    return ServingPort(workload, container, _ADDED_PORT, tuple(client_configs), added_service=service)
