"""Events for namespaces, nodes and the control plane."""

from pydantic import Field

from hookrace.core.events.observed import Observed


class ClusterWarning(Observed, kind="warning"):
    """Kubernetes recorded an Event of the type Warning."""


class NamespaceTerminating(Observed, kind="namespace-terminating"): ...


class NamespaceDeleted(Observed, kind="namespace-deleted"): ...


class NodeJoined(Observed, kind="node-joined"): ...


class NodeDeleted(Observed, kind="node-deleted"): ...


class NodeLost(Observed, kind="node-lost"):
    """hookrace killed a node's container."""

    servers: list[str]  # the webhook servers that had a pod on the node, as namespace/name
    # For each of those servers, how many seconds its pod tolerates the lost node before eviction. None means forever.
    tolerated: dict[str, float | None] = Field(default_factory=dict)


class NodeMarkedLost(Observed, kind="node-marked-lost"):
    """A node's Ready condition turned Unknown."""


class CsrFiled(Observed, kind="csr-filed"):
    """A CertificateSigningRequest was created."""


class CsrApproved(Observed, kind="csr-approved"):
    """A CertificateSigningRequest was approved."""


class CanApprove(Observed, kind="can-approve"):
    """A ServiceAccount has permission to approve CertificateSigningRequests."""

    account: str  # the ServiceAccount, as namespace:name


class ApiDown(Observed, kind="api-down"):
    """The scenario stopped the API server."""


class ApiUp(Observed, kind="api-up"):
    """The API server answers again."""


class StaticPod(Observed, kind="static-pod"):
    """The state of the API server's static pod after a sidecar was added to it."""

    gating: str | None  # the name of the sidecar whose startup probe keeps the API server from starting, if any
    api_server_started: bool
    log: list[str]  # the last lines of the sidecar's log
