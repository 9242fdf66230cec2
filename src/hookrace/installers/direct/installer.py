"""Writes objects with the API client and no deploy tool.

This is used for the steps of the startup matrix, for objects that hookrace supplies, and for the webhook configurations
that a server would create for itself.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Self

from hookrace.cluster.api import RequestRefused, UnknownKind
from hookrace.core.kube import Object, namespace_of, reference
from hookrace.driver import namespaces
from hookrace.driver.retry import Retry
from hookrace.installers.apply_errors import ApplyError
from hookrace.installers.base import Installer, before_first_configuration, is_configuration
from hookrace.installers.batches import Batch
from hookrace.installers.context import InstallContext
from hookrace.installers.deletion import refused_deletion, wait_until_deletion_is_effective
from hookrace.installers.kubectl.installer import KubectlInstaller
from hookrace.installers.kubectl.tool import KUBECTL
from hookrace.installers.steps import Steps
from hookrace.manifests.manifest import Document

# These statuses may clear on a retry: a ResourceQuota's usage is not calculated yet (403), a kind is not served yet
# (404), another writer updated the object first (409), or the request timed out (504).
_TRANSIENT_STATUS_CODES = (403, 404, 409, 504)


class DirectInstaller(Installer):
    """Applies one object at a time with hookrace's own API client."""

    @classmethod
    def for_documents(cls, documents: Sequence[Document], context: InstallContext) -> Self:
        """Return an installer that writes the documents directly, whichever deploy tool they belong to."""
        return cls(Batch(KUBECTL, documents), context)

    def install(self, timeout: float) -> Steps[None]:
        self._write_in_order(self.batch.documents)
        yield from ()  # This makes the method a generator, although it never has to wait.

    def install_halfway(self, timeout: float) -> None:
        for document in before_first_configuration(self.batch.documents):
            self._try_to_write(document)

    def restore_configurations(self, timeout: float) -> None:
        for document in self.configurations:
            self.write(document)

    def upgrade(self, earlier: Sequence[Installer], timeout: float) -> list[ApplyError]:
        return KubectlInstaller(self.batch, self._context).upgrade(earlier, timeout)

    def uninstall(self, timeout: float) -> None:
        self.delete([document.obj for document in self.removed_documents], timeout)

    def write(self, document: Document) -> None:
        """Write a document, which need not be in the batch. If the write fails, the retry queue repeats it."""
        self._context.retry_queue.put(document.obj, Retry(lambda: self._try_to_write(document)))

    def delete(self, objects: Iterable[Object], timeout: float) -> None:
        """Delete the objects in order, and record each deletion that a webhook refuses.

        They need not be in the batch.
        """
        for obj in objects:
            try:
                self._context.connection.api.delete(obj)
            except RequestRefused as refusal:
                if refusal.is_caused_by_webhook:
                    self._context.recorder.add(refused_deletion(obj, refusal.message))
            else:
                wait_until_deletion_is_effective(self._context, obj, timeout)

    def _write_in_order(self, documents: Iterable[Document]) -> None:
        for document in documents:
            self.write(document)
            if is_configuration(document) and document.obj not in self._context.retry_queue:
                self._context.object_waits.wait_until_in_force(document.obj)

    def _try_to_write(self, document: Document) -> bool:
        """Return True if the document needs no retry, because it was either written or left out."""
        status, writer = self._context.apply_status, self._context.writer
        if document.file and status.awaits_prerequisite(document):
            return False
        try:
            writer.wait_until_served(document.obj["apiVersion"], document.obj["kind"])
            obj = writer.prepare_install_object(document.obj)
            self._apply_or_create(self._with_owner_reference(obj, document.origin.owner_reference))
        except RequestRefused as refusal:
            if refusal.reason != "AlreadyExists":
                error = ApplyError.parse(document, refusal.message)
                return not status.should_retry(replace(error, is_transient=refusal.code in _TRANSIENT_STATUS_CODES))
        status.mark_applied([document])
        return True

    def _with_owner_reference(self, obj: Object, dumped_owner: Object | None) -> Object:
        """Add the ownerReference of a configuration from --registered, using the owner's UID on this cluster.

        The garbage collector then deletes the configuration together with its owner, as on the user's cluster.
        """
        if not dumped_owner or not {"apiVersion", "kind", "name"} <= dumped_owner.keys():
            return obj
        owner = reference(dumped_owner["apiVersion"], dumped_owner["kind"], dumped_owner["name"])
        try:
            owner = self._context.scope.scoped_copy(owner)
            # A cluster-scoped object can have only a cluster-scoped owner.
            live_owner = None if namespace_of(owner) else self._context.connection.api.find(owner)
        except UnknownKind:
            return obj
        if not live_owner:
            return obj
        owner_reference = {
            "apiVersion": live_owner["apiVersion"],
            "kind": live_owner["kind"],
            "name": live_owner["metadata"]["name"],
            "uid": live_owner["metadata"]["uid"],
        }
        return obj | {"metadata": obj["metadata"] | {"ownerReferences": [owner_reference]}}

    def _apply_or_create(self, obj: Object) -> None:
        api = self._context.connection.api
        try:
            if obj["kind"] == "Namespace":
                namespaces.create(api, obj)
            else:
                api.apply(obj)
        except RequestRefused as refusal:
            if refusal.is_caused_by_webhook or isinstance(refusal, UnknownKind):
                raise
            api.create(obj)  # Fall back to a create, which is less strict about unknown fields and duplicate keys.


class SelfRegistrationInstaller(DirectInstaller):
    """Writes the webhook configurations that a server would create for itself at run time.

    A configuration is skipped if the server's real image runs and creates that configuration itself.
    """

    def install(self, timeout: float) -> Steps[None]:
        self._register()
        yield from ()  # This makes the method a generator, although it never has to wait.

    def install_halfway(self, timeout: float) -> None:
        """Do nothing, because the server has not started yet."""

    def upgrade(self, earlier: Sequence[Installer], timeout: float) -> list[ApplyError]:
        self._register()
        return []

    def uninstall(self, timeout: float) -> None:
        """Do nothing, because no deploy tool manages these configurations."""

    def kept_reason(self, document: Document) -> str:
        return "the webhook server creates it at run time, so no deploy tool deletes it"

    def _register(self) -> None:
        self._write_in_order(document for document in self.batch.documents if not document.origin.was_seen_on_cluster)
