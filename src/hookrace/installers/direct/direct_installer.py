"""Writes through the API: the matrix's phases, what hookrace supplies, and what a server would register."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from hookrace.cluster.api import Refused, UnknownKind
from hookrace.core.kube import CONFIGURATION_KINDS, Object, namespace_of, reference
from hookrace.driver import namespaces
from hookrace.installers.apply_errors import Refusal
from hookrace.installers.installer import Tool, refused_deletion
from hookrace.installers.kubectl.kubectl_installer import Kubectl
from hookrace.manifests.manifest import Document

# A quota is not counted yet, a kind is not served yet, another writer came first, or the request timed out.
_PASSING_CODES = (403, 404, 409, 504)


class Direct(Tool):
    def install(self, timeout: float) -> None:
        for document in self.batch.documents:
            self.write(document)
            if document.obj["kind"] in CONFIGURATION_KINDS and document.obj not in self._context.waits.backlog:
                self._context.waits.in_force(document.obj)

    def install_halfway(self, timeout: float) -> None:
        for document in self._before_its_configurations:
            self._try(document)

    def restore_configurations(self, timeout: float) -> None:
        for document in self.configurations:
            self.write(document)

    def upgrade(self, earlier: Sequence[Tool], timeout: float) -> list[Refusal]:
        return Kubectl(self.batch, self._context).upgrade(earlier, timeout)

    def uninstall(self, timeout: float) -> None:
        self.delete([each.obj for each in self.removed], timeout)

    def write(self, document: Document) -> None:
        self._context.waits.backlog.put(document.obj, partial(self._try, document))

    def delete(self, objects: Sequence[Object], timeout: float) -> None:
        for obj in objects:
            try:
                self._state.api.delete(obj)
            except Refused as refusal:
                if refusal.by_webhook:
                    self._state.record(refused_deletion(obj, refusal.message))
            else:
                self._see_deletion_through(obj, timeout)

    def _try(self, document: Document) -> bool:
        ledger, writer = self._context.ledger, self._context.writer
        if document.file and ledger.waits_for_another(document):
            return False
        try:
            writer.wait_until_served(document.obj["apiVersion"], document.obj["kind"])
            self._apply(self._with_owner(writer.as_given(document.obj), document.origin.owner))
        except Refused as refusal:
            if refusal.reason != "AlreadyExists":
                return ledger.is_final(document, refusal.message, may_pass=refusal.code in _PASSING_CODES)
        ledger.went_in([document])
        return True

    def _with_owner(self, obj: Object, owner: Object | None) -> Object:
        """The garbage collector then removes a registered configuration together with its owner."""
        if owner and {"apiVersion", "kind", "name"} <= owner.keys():
            with suppress(UnknownKind):
                wanted = self._state.owned(reference(owner["apiVersion"], owner["kind"], owner["name"]))
                if not namespace_of(wanted) and (live := self._state.api.find(wanted)):
                    named = {key: live["metadata"][key] for key in ("name", "uid")}
                    owners = [{"apiVersion": live["apiVersion"], "kind": live["kind"], **named}]
                    return obj | {"metadata": obj["metadata"] | {"ownerReferences": owners}}
        return obj

    def _apply(self, obj: Object) -> None:
        try:
            if obj["kind"] == "Namespace":
                namespaces.create(self._state.api, obj)
            else:
                self._state.api.apply(obj)
        except Refused as refusal:
            if refusal.by_webhook or isinstance(refusal, UnknownKind):
                raise
            self._state.api.create(obj)  # server-side apply is stricter about unknown fields and repeated keys


class Registering(Direct):
    """The stand-in for a server that writes its own configurations. A real one is left to."""

    def install(self, timeout: float) -> None:
        dumped = [each for each in self.batch.documents if not each.origin.live]
        Direct(replace(self.batch, documents=dumped), self._context).install(timeout)

    def install_halfway(self, timeout: float) -> None:
        """It has not got that far."""

    def uninstall(self, timeout: float) -> None:
        """Nothing removes them."""

    def upgrade(self, earlier: Sequence[Tool], timeout: float) -> list[Refusal]:
        self.install(timeout)
        return []

    def why_kept(self, document: Document) -> str:
        return "its server registers it, so it is in no release"
