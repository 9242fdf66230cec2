"""Events for Services, rollouts, pods and the programs in them."""

from pydantic import Field

from hookrace.core.events.observed import Observed


class ServiceCreated(Observed, kind="service-created"): ...


class ServiceDeleted(Observed, kind="service-deleted"): ...


class Endpoints(Observed, kind="endpoints"):
    """The number of a Service's ready endpoints changed."""

    service: str  # namespace/name
    ready: int


class RolloutChange(Observed):
    """A Deployment, a StatefulSet or a DaemonSet began or completed a rollout."""

    replicas: int


class RolloutStarted(RolloutChange, kind="rollout-started"): ...


class RolloutComplete(RolloutChange, kind="rollout-complete"): ...


class RolloutDeleted(Observed, kind="rollout-deleted"): ...


class RolloutCondition(Observed, kind="rollout-condition"):
    """A condition in a workload's status changed."""

    type: str
    status: str
    message: str
    account: str  # the pods' service account, as namespace:name


class PodCreated(Observed, kind="pod-created"):
    """A pod was admitted and stored."""

    repeats_namespace_in_data = True

    component: str  # the pod's app label, or else its name
    account: str
    mutated: bool
    missing: str | None  # the mutation that the pod should have had, and did not
    owner: str = ""  # its workload, as Kind/name


class PodReady(Observed, kind="pod-ready"): ...


class PodUnready(Observed, kind="pod-unready"): ...


class PodTerminating(Observed, kind="pod-terminating"): ...


class PodDeleted(Observed, kind="pod-deleted"): ...


class PodUnschedulable(Observed, kind="pod-unschedulable"):
    message: str
    lacks_resources: bool = False  # no node has enough free CPU or memory


class ImageMissing(Observed, kind="image-missing"):
    image: str


class ContainerStarted(Observed, kind="container-started"):
    """A container started for the first time."""

    container: str = ""


class ContainerExited(Observed, kind="container-exited"):
    """A container exited. The event is `bad` if it failed while its pod was meant to run."""

    repeats_namespace_in_data = True

    container: str
    exit_code: int
    reason: str
    log: list[str]  # the last lines before the exit
    previous: bool = False  # the kubelet had already restarted the container when it reported this exit
    may_restart_at_once: bool = Field(default=False, exclude=True)  # only the first restart has no backoff


class ContainerRestarted(Observed, kind="container-restarted"):
    container: str
    count: int


class LastLog(Observed, kind="last-log"):
    """The end of a real program's log, which is read if a wait was missed."""

    container: str
    log: list[str]


class PortsSeen(Observed, kind="ports-seen"):
    """The ports on which a real server's pod listens."""

    ports: list[int]
    on_loopback: list[int]
    with_tls: list[int]  # those that speak TLS and have no use in the input; tried only if a called port is closed


class ReadyAndClosed(Observed, kind="ready-and-closed"):
    """A real server's pod turned Ready while the port that the API server calls was closed."""


class ServerStopped(Observed, kind="server-stopped"):
    """A real server's program exited. The seconds count from when its pod was told to stop."""

    listened: float
    ran: float


class ServerStarted(Observed, kind="server-started"):
    """The toy webhook logged that it has started."""


class Listening(Observed, kind="listening"):
    """The toy webhook logged that its port is open."""


class CertificateReloaded(Observed, kind="certificate-reloaded"):
    """The toy webhook logged that it serves a new certificate."""
