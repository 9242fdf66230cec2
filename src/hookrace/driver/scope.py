"""The part of a cluster that belongs to one lab."""

from hookrace.cluster.api import Api
from hookrace.core import labels
from hookrace.core.kube import Object, namespace_of
from hookrace.manifests.manifest import copy_of
from hookrace.manifests.renaming import Renaming


class LabScope:
    """The namespaces, labels and names that distinguish one lab's objects from the objects of other labs."""

    def __init__(self, api: Api, run_id: str, lab_id: str, *, has_cluster_to_itself: bool) -> None:
        self._api = api
        self.lab_id = lab_id
        self.has_cluster_to_itself = has_cluster_to_itself  # True if no other lab shares the cluster
        self.namespace = f"{lab_id}-app"
        self.webhook_namespace = f"{lab_id}-webhook"
        self.labels = {labels.RUN: run_id, labels.LAB: lab_id}
        # On a shared cluster, this prefix is added to the names in the user's install.
        self.name_prefix = f"{lab_id}s-"
        self._renaming = Renaming() if has_cluster_to_itself else Renaming(self.name_prefix)

    @property
    def renaming(self) -> Renaming:
        """Maps names in the user's files to names on the cluster. Nothing is renamed on an exclusive cluster."""
        return self._renaming

    def add_renaming(self, renaming: Renaming) -> None:
        """Apply these new names to every object that is written from now on."""
        self._renaming |= renaming

    def scoped_copy(self, obj: Object, *, keep_namespace: bool = False) -> Object:
        """Return a copy of the object, renamed for this lab and with this lab's labels.

        A namespaced object without a namespace is put in `self.namespace`. With `keep_namespace`, the namespace is
        left unchanged. That skips API discovery, so it also works for a kind whose CRD is not installed yet.
        """
        owned = self._renaming.rename_object(copy_of(obj))
        metadata = owned.setdefault("metadata", {})
        metadata["labels"] = {**(metadata.get("labels") or {}), **self.labels}
        if keep_namespace:
            return owned
        if self._api.api_resource(owned["apiVersion"], owned["kind"])["namespaced"]:
            metadata["namespace"] = namespace_of(owned) or self.namespace
        else:
            metadata.pop("namespace", None)
        return owned
