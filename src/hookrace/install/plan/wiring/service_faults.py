"""The reasons why a webhook's Service may not reach the webhook server. They are reported as `wrong-service`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from hookrace.core.kube import Object, describe
from hookrace.install.plan.misconfiguration import Fault
from hookrace.install.plan.similar_names import namespaced_name
from hookrace.manifests.routing import tcp_ports


def format_labels(labels: Mapping[str, str]) -> str:
    """Return the labels as a YAML flow mapping, such as {app: gate}."""
    return "{" + ", ".join(f"{key}: {value}" for key, value in labels.items()) + "}"


@dataclass(frozen=True)
class ServiceFault(Fault):
    """The base class of the faults in this module. `obj` is the Service, unless a subclass says otherwise."""

    @property
    def service_title(self) -> str:
        return f"Service {namespaced_name(self.obj)}"


@dataclass(frozen=True)
class ServiceMissing(ServiceFault):
    """The install should have the called Service, and does not. `obj` is the webhook configuration or the CRD."""

    name = "service-missing"
    called_service: str  # NAMESPACE/NAME

    @property
    def id_suffix(self) -> str:
        return self.called_service

    @property
    def description(self) -> str:
        return f"The webhook calls Service {self.called_service}, which is not in the input."


@dataclass(frozen=True)
class WrongServiceCalled(ServiceFault):
    """The webhook calls a Service that does not exist, and `obj` is the Service that was evidently meant."""

    name = "not-called"
    called_namespace: str
    called_name: str
    install_namespace: str  # Objects that name no namespace are installed here.

    @property
    def id_suffix(self) -> str:
        return f"{self.called_namespace}/{self.called_name}"

    @property
    def description(self) -> str:
        return (
            f"The webhook calls Service {self.id_suffix}, but the Service in the input is {namespaced_name(self.obj)}."
        )


@dataclass(frozen=True)
class SelectorMissesServer(ServiceFault):
    """The Service selects no pod, and `server` is the workload that it was evidently meant to select."""

    name = "selector-misses"
    server: Object

    @property
    def selector(self) -> str:
        return format_labels(self.obj["spec"]["selector"])

    @property
    def description(self) -> str:
        return (
            f"{self.service_title} has the selector {self.selector}, which does not match the pods of "
            f"{describe(self.server)}."
        )


@dataclass(frozen=True)
class SelectsNothing(ServiceFault):
    """The Service selects no pod, and nothing shows which workload it was meant to select."""

    name = "selects-nothing"

    @property
    def description(self) -> str:
        selector = format_labels(self.obj["spec"]["selector"])
        return f"{self.service_title} has the selector {selector}, but no pod in the input has those labels."


@dataclass(frozen=True)
class ServicePortMissing(ServiceFault):
    """The Service does not have the port that the webhook calls."""

    name = "port-missing"
    port: int
    likely_service_port: int | None  # The Service port that the webhook probably should call.
    # If there is no likely Service port, the container port that probably serves the webhook.
    container_port: int | None

    @property
    def id_suffix(self) -> str:
        return str(self.port)

    @property
    def existing_ports(self) -> str:
        return ", ".join(str(port["port"]) for port in tcp_ports(self.obj["spec"])) or "none"

    @property
    def description(self) -> str:
        return (
            f"{self.service_title} has no TCP port {self.port}, which the webhook calls. The Service's TCP ports are: "
            f"{self.existing_ports}."
        )


@dataclass(frozen=True)
class TargetPortUndeclared(ServiceFault):
    """The Service's targetPort is a name that no container declares."""

    name = "target-port-undeclared"
    service_port: int = field(compare=False)
    target_port: str
    container_port: int | None  # The container port that probably serves the webhook.

    @property
    def id_suffix(self) -> str:
        return self.target_port

    @property
    def description(self) -> str:
        return (
            f"{self.service_title} has targetPort {self.target_port}, but no container declares a port with that name."
        )


@dataclass(frozen=True)
class TargetPortDiffers(ServiceFault):
    """The Service's targetPort is a number that appears nowhere else, and the container has another port."""

    name = "target-port-differs"
    fails_with_any_server = False  # The program may listen on the targeted port by default.
    service_port: int = field(compare=False)
    target_port: int
    container_port: int
    is_port_in_args_or_env: bool  # True if the container's args or env mention `container_port`.
    is_typo: bool  # True if the configured port and the targetPort differ in one digit.
    server_is_real: bool  # True if the server runs its real image, and not a stand-in.

    @property
    def id_suffix(self) -> str:
        return str(self.target_port)

    @property
    def is_known_only_from_manifests(self) -> bool:
        return not self.server_is_real and not self.is_typo

    @property
    def description(self) -> str:
        return (
            f"{self.service_title} has targetPort {self.target_port}, but the container specifies port "
            f"{self.container_port}."
        )


@dataclass(frozen=True)
class SelectsOtherPods(ServiceFault):
    """Besides the server, the Service selects workloads that do not look like they serve the webhook."""

    name = "selects-others"
    fails_with_any_server = False
    fails_only_some_calls = True
    server: Object
    unintended_backends: Sequence[Object]
    intended_backends: Sequence[Object]  # `server` is among these.
    unintended_runs_real_image: bool  # True if one of `unintended_backends` runs a real image.

    @property
    def is_known_only_from_manifests(self) -> bool:
        return not self.unintended_runs_real_image

    @property
    def unintended_names(self) -> str:
        return ", ".join(describe(workload) for workload in self.unintended_backends)

    @property
    def description(self) -> str:
        return (
            f"{self.service_title} also selects the pods of {self.unintended_names}, "
            f"so only some calls reach {describe(self.server)}."
        )
