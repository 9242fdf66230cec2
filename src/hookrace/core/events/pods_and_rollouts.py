"""Events for Services, rollouts, pods and the programs in them."""

from pydantic import Field

from hookrace.core.events.base import TimelineEvent


class ServiceCreated(TimelineEvent, kind="service-created"): ...


class ServiceDeleted(TimelineEvent, kind="service-deleted"): ...


class EndpointsChanged(TimelineEvent, kind="endpoints"):
    """The number of a Service's ready endpoints changed."""

    service: str  # namespace/name
    ready: int  # the new number of ready endpoints


class RolloutChange(TimelineEvent):
    """A Deployment, a StatefulSet or a DaemonSet began or completed a rollout."""

    replicas: int  # the desired number of pods


class RolloutStarted(RolloutChange, kind="rollout-started"): ...


class RolloutComplete(RolloutChange, kind="rollout-complete"): ...


class RolloutDeleted(TimelineEvent, kind="rollout-deleted"): ...


class RolloutCondition(TimelineEvent, kind="rollout-condition"):
    """A condition in a workload's status changed."""

    type: str  # the condition's type, such as Available or ReplicaFailure
    status: str  # "True", "False" or "Unknown"
    message: str
    account: str  # the ServiceAccount of the workload's pods, as namespace:name


class PodCreated(TimelineEvent, kind="pod-created"):
    """A pod was admitted and stored."""

    repeats_namespace_in_data = True

    component: str  # the pod's `app` or `app.kubernetes.io/name` label, or else the pod's name
    account: str  # the name of the pod's ServiceAccount
    mutated: bool  # True if the webhook under test mutated the pod
    missing: str | None  # describes the expected mutation that the pod did not get; None if nothing is missing
    owner: str = ""  # the workload that owns the pod, as Kind/name; the pod itself if it has no controller


class PodReady(TimelineEvent, kind="pod-ready"): ...


class PodUnready(TimelineEvent, kind="pod-unready"): ...


class PodTerminating(TimelineEvent, kind="pod-terminating"): ...


class PodDeleted(TimelineEvent, kind="pod-deleted"): ...


class PodUnschedulable(TimelineEvent, kind="pod-unschedulable"):
    message: str  # the scheduler's explanation
    lacks_resources: bool = False  # no node has enough free CPU or memory


class ImageMissing(TimelineEvent, kind="image-missing"):
    image: str


class ContainerStarted(TimelineEvent, kind="container-started"):
    """A container started for the first time."""

    container: str = ""


class ContainerExited(TimelineEvent, kind="container-exited"):
    """A container exited. The event is `bad` if the exit code is not 0 and the pod was not terminating."""

    repeats_namespace_in_data = True

    container: str
    exit_code: int
    reason: str  # the kubelet's reason, such as Error or OOMKilled
    log: list[str]  # the last lines before the exit
    previous: bool = False  # the kubelet had already restarted the container when it reported this exit
    # True for a container's first exit, which the kubelet follows with a restart without back-off.
    may_restart_at_once: bool = Field(default=False, exclude=True)


class ContainerRestarted(TimelineEvent, kind="container-restarted"):
    container: str
    count: int  # the container's restartCount after this restart


class LastLog(TimelineEvent, kind="last-log"):
    """The last log lines of a container that runs its real image. They are read only if a wait timed out."""

    container: str
    log: list[str]


class PortsSeen(TimelineEvent, kind="ports-seen"):
    """The ports on which a webhook server's pod listens. Recorded only for a server that runs its real image."""

    ports: list[int]  # ports that are reachable from outside the pod
    on_loopback: list[int]  # ports that are bound only to the loopback address
    # Open ports that serve TLS, but that the manifests do not use. Tested only if the port that the API server calls is
    # closed, to suggest the correct port.
    with_tls: list[int]


class ReadyWithClosedPort(TimelineEvent, kind="ready-and-closed"):
    """A pod with the real server image became Ready while the port that the API server calls was still closed."""


class ServerStopped(TimelineEvent, kind="server-stopped"):
    """The process of a webhook server that runs its real image exited, after its pod began terminating."""

    listened: float  # seconds from the start of termination until the server closed its port
    ran: float  # seconds from the start of termination until the process exited


class ServerStarted(TimelineEvent, kind="server-started"):
    """The built-in sample webhook logged that it has started."""


class ServerListening(TimelineEvent, kind="listening"):
    """The built-in sample webhook logged that its port is open."""


class CertificateReloaded(TimelineEvent, kind="certificate-reloaded"):
    """The built-in sample webhook logged that it serves a new certificate."""
