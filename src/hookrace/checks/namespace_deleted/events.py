"""What the situation records. The refused requests of Kubernetes' own controllers are ordinary `Admission` events."""

from hookrace.core.events import EventWithError

PHASE = "delete-namespace"


class NamespaceStuck(EventWithError, kind="namespace-stuck"):
    """A deleted namespace stays Terminating. `error` has the messages of its status conditions."""


class FinalizersStuck(EventWithError, kind="finalizers-stuck"):
    """An object is being deleted, and a failed webhook call refused the update that removes its finalizers."""

    resource: str  # the object's API resource, such as `widgets`
    finalizers: list[str]
