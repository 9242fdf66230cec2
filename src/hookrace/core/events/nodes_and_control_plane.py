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

    servers: list[str]  # those that had a pod on the node, as namespace/name
    tolerated: dict[str, float | None] = Field(default_factory=dict)  # seconds that each pod stays; None is for ever


class NodeMarkedLost(Observed, kind="node-marked-lost"):
    """A node's Ready condition turned Unknown."""


class CsrFiled(Observed, kind="csr-filed"):
    """A CertificateSigningRequest was created."""


class CsrApproved(Observed, kind="csr-approved"):
    """A CertificateSigningRequest was approved."""


class CanApprove(Observed, kind="can-approve"):
    """A service account may approve CertificateSigningRequests."""

    account: str  # namespace:name


class ApiDown(Observed, kind="api-down"):
    """The scenario stopped the API server."""


class ApiUp(Observed, kind="api-up"):
    """The API server answers again."""


class StaticPod(Observed, kind="static-pod"):
    """The state of the API server's static pod after a sidecar was added to it."""

    gating: str | None  # the sidecar whose startup probe holds the API server back
    api_server_started: bool
    log: list[str]  # of the sidecar
