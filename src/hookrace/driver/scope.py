"""The part of a cluster that belongs to one lab."""

from hookrace.cluster.api import Api
from hookrace.core import labels
from hookrace.core.kube import Object, namespace_of
from hookrace.manifests.manifest import copy_of
from hookrace.manifests.renaming import Renaming


class LabScope:
    """The namespaces, labels and names by which one lab's objects are told from those of other labs."""

    def __init__(self, api: Api, run_id: str, lab_id: str, *, exclusive: bool) -> None:
        self._api = api
        self.lab_id = lab_id
        self.exclusive = exclusive  # True if no other lab shares the cluster
        self.namespace = f"{lab_id}-app"
        self.webhook_namespace = f"{lab_id}-webhook"
        self.labels = {labels.RUN: run_id, labels.LAB: lab_id}
        self.name_prefix = f"{lab_id}s-"  # for an install's names, if the cluster is shared
        self._renaming = Renaming() if exclusive else Renaming(self.name_prefix)

    @property
    def renaming(self) -> Renaming:
        """The names that this lab's installs have on the cluster. On an exclusive cluster, no name changes."""
        return self._renaming

    def add_renaming(self, renaming: Renaming) -> None:
        """Apply a renamed install's new names to every object that is written from here on."""
        self._renaming |= renaming

    def owned(self, obj: Object, *, has_its_namespace: bool = False) -> Object:
        """Return a renamed copy with this lab's labels. A namespaced object defaults to the workload's namespace.

        With `has_its_namespace`, the namespace is left as it is, so the object's kind need not be served yet.
        """
        owned = self._renaming.obj(copy_of(obj))
        metadata = owned.setdefault("metadata", {})
        metadata["labels"] = {**(metadata.get("labels") or {}), **self.labels}
        if has_its_namespace:
            return owned
        if self._api.resource(owned["apiVersion"], owned["kind"])["namespaced"]:
            metadata["namespace"] = namespace_of(owned) or self.namespace
        else:
            metadata.pop("namespace", None)
        return owned
