"""Writes through the API: the matrix's phases, what hookrace supplies, and what a server would register."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Self

from hookrace.cluster.api import Refused, UnknownKind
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

# A quota is not counted yet, a kind is not served yet, another writer came first, or the request timed out.
_TRANSIENT_STATUS_CODES = (403, 404, 409, 504)


class DirectInstaller(Installer):
    """Applies one object at a time with hookrace's own API client."""

    @classmethod
    def for_documents(cls, documents: Sequence[Document], context: InstallContext) -> Self:
        """Return an installer for documents that are written without their own tool."""
        return cls(Batch(KUBECTL, documents), context)

    def install(self, timeout: float) -> Steps[None]:
        self._write_in_order(self.batch.documents)
        yield from ()  # nothing here waits for the cluster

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
        """Write any document, and leave it to the retry queue if it does not go in at once."""
        self._context.retry_queue.put(document.obj, Retry(lambda: self._try_to_write(document)))

    def delete(self, objects: Iterable[Object], timeout: float) -> None:
        """Delete any objects in their order, and record each deletion that a webhook refuses."""
        for obj in objects:
            try:
                self._context.connection.api.delete(obj)
            except Refused as refusal:
                if refusal.by_webhook:
                    self._context.recorder.add(refused_deletion(obj, refusal.message))
            else:
                wait_until_deletion_is_effective(self._context, obj, timeout)

    def _write_in_order(self, documents: Iterable[Document]) -> None:
        for document in documents:
            self.write(document)
            if is_configuration(document) and document.obj not in self._context.retry_queue:
                self._context.object_waits.wait_until_in_force(document.obj)

    def _try_to_write(self, document: Document) -> bool:
        """Return True if the document needs no further try, because it is either written or left out."""
        status, writer = self._context.status, self._context.writer
        if document.file and status.awaits_prerequisite(document):
            return False
        try:
            writer.wait_until_served(document.obj["apiVersion"], document.obj["kind"])
            obj = writer.prepare_install_object(document.obj)
            self._apply_or_create(self._with_owner_reference(obj, document.origin.owner))
        except Refused as refusal:
            if refusal.reason != "AlreadyExists":
                error = ApplyError.parse(document, refusal.message)
                return not status.should_retry(replace(error, is_transient=refusal.code in _TRANSIENT_STATUS_CODES))
        status.mark_applied([document])
        return True

    def _with_owner_reference(self, obj: Object, dumped_owner: Object | None) -> Object:
        """Point a dumped configuration at its owner on this cluster, so that it is garbage-collected with the owner."""
        if not dumped_owner or not {"apiVersion", "kind", "name"} <= dumped_owner.keys():
            return obj
        owner = reference(dumped_owner["apiVersion"], dumped_owner["kind"], dumped_owner["name"])
        try:
            owner = self._context.scope.owned(owner)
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
        except Refused as refusal:
            if refusal.by_webhook or isinstance(refusal, UnknownKind):
                raise
            api.create(obj)  # A server-side apply is stricter about unknown fields and repeated keys.


class SelfRegistrationInstaller(DirectInstaller):
    """Writes the configurations that a server would create for itself. A server that really runs creates its own."""

    def install(self, timeout: float) -> Steps[None]:
        self._register()
        yield from ()  # nothing here waits for the cluster

    def install_halfway(self, timeout: float) -> None:
        """Do nothing, because the server has not started yet."""

    def upgrade(self, earlier: Sequence[Installer], timeout: float) -> list[ApplyError]:
        self._register()
        return []

    def uninstall(self, timeout: float) -> None:
        """Do nothing, because no tool knows of these configurations."""

    def kept_reason(self, document: Document) -> str:
        return "its server registers it, so it is in no release"

    def _register(self) -> None:
        self._write_in_order(document for document in self.batch.documents if not document.origin.live)
