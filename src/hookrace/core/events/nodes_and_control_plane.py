"""Events for namespaces, nodes and the control plane."""

from pydantic import Field

from hookrace.core.events.base import TimelineEvent


class ClusterWarning(TimelineEvent, kind="warning"):
    """Kubernetes recorded an Event of the type Warning."""


class NamespaceTerminating(TimelineEvent, kind="namespace-terminating"): ...


class NamespaceDeleted(TimelineEvent, kind="namespace-deleted"): ...


class NodeJoined(TimelineEvent, kind="node-joined"): ...


class NodeDeleted(TimelineEvent, kind="node-deleted"): ...


class NodeLost(TimelineEvent, kind="node-lost"):
    """hookrace killed a node's container."""

    servers: list[str]  # the webhook servers that had a pod on the node, as namespace/name
    # For each of those servers, how many seconds its pod tolerates the lost node before eviction. None means forever.
    tolerated: dict[str, float | None] = Field(default_factory=dict)


class NodeMarkedLost(TimelineEvent, kind="node-marked-lost"):
    """A node's Ready condition turned Unknown."""


class CsrFiled(TimelineEvent, kind="csr-filed"):
    """A CertificateSigningRequest was created."""


class CsrApproved(TimelineEvent, kind="csr-approved"):
    """A CertificateSigningRequest was approved."""


class CsrApprovalPermitted(TimelineEvent, kind="can-approve"):
    """A ServiceAccount has permission to approve CertificateSigningRequests."""

    account: str  # the ServiceAccount, as namespace:name


class ApiDown(TimelineEvent, kind="api-down"):
    """The scenario stopped the API server."""


class ApiUp(TimelineEvent, kind="api-up"):
    """The API server answers again."""


class ApiServerPodState(TimelineEvent, kind="static-pod"):
    """The state of the API server's static pod after a sidecar was added to it."""

    gating: str | None  # the name of the sidecar whose startup probe keeps the API server from starting, if any
    api_server_started: bool
    log: list[str]  # the last lines of the sidecar's log
