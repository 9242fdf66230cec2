"""The real kubectl, on the documents as they were read."""

import json
import re
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

from hookrace.cluster.api import is_call_failure
from hookrace.core import events
from hookrace.core.kube import CONFIGURATION_KINDS, Object, group_of, name_of, namespace_of
from hookrace.installers.apply_errors import Refusal, file_for, refusals_in
from hookrace.installers.installer import Tool, refused_deletion
from hookrace.machine import scratch
from hookrace.manifests.manifest import Document

_RETRY_SECONDS = 2
# What passes once the objects before it have taken effect.
_MAY_PASS = re.compile(
    r"no matches for kind|not found|could not find the requested|unknown for quota|has been modified|being terminated"
    r"|Timeout|unable to handle the request|failed to download openapi"
)


class Kubectl(Tool):
    flags: Sequence[str] = ()
    field_manager = "kubectl"

    def install(self, timeout: float) -> None:
        self._state.record(events.Action(text=" ".join(["kubectl apply", *self.flags])))
        for step in steps_of(self.batch.documents, self._context.is_server):
            seen = len(self._state.recorder.observed)
            self._let_take_effect(self._put(step, timeout, self._note_failure), seen)

    def install_halfway(self, timeout: float) -> None:
        self._state.record(events.Action(text=" ".join(["kubectl apply", *self.flags])))
        self.apply(self._before_its_configurations, timeout)

    def restore_configurations(self, timeout: float) -> None:
        self._put(self.configurations, timeout, lambda _: None)

    def upgrade(self, earlier: Sequence[Tool], timeout: float) -> list[Refusal]:
        self._state.record(events.Action(text=" ".join(["kubectl apply", *self.flags])))
        give_up, refused = time.monotonic() + timeout, self.apply(self.batch.documents, timeout)
        self._note_failure(refused)
        while time.monotonic() < give_up and refused and all(map(may_pass, refused)):
            self._state.sleep(_RETRY_SECONDS)
            refused = self.apply([each.document for each in refused], timeout)
        return [each for each in refused if not may_pass(each)] or refused

    def uninstall(self, timeout: float) -> None:
        self._delete(self.removed, timeout)

    def _delete(self, documents: Sequence[Document], timeout: float) -> None:
        for step in steps_of(documents, self._context.is_server):
            refused = self._kubectl(["delete", "--wait=false", "--ignore-not-found"], step, timeout)
            for document, error in refused:
                if is_call_failure(error) or "denied the request" in error:
                    self._state.record(refused_deletion(document.obj, error))
            for document in step:
                if all(each.document is not document for each in refused):
                    self._see_deletion_through(document.obj, timeout)

    def would_refuse(self, timeout: float) -> list[Refusal]:
        found = self.apply(self.batch.documents, timeout, "--dry-run=server")
        return [each for each in found if not may_pass(each) and "denied the request" not in each.error]

    def apply(self, documents: Sequence[Document], timeout: float, *more: str) -> list[Refusal]:
        return self._kubectl(["apply", *self.flags, *more], documents, timeout)

    def _note_failure(self, refused: Sequence[Refusal]) -> None:
        """kubectl exits 1 if any object is refused.

        That is not due to the pause after a configuration: one kubectl run is refused by a configuration too, even
        for the very next object.
        """
        for refusal in refused if self.batch.is_one_kubectl_apply else []:
            self._context.ledger.tool_failed("kubectl apply", *refusal)

    def _let_take_effect(self, written: Iterable[Document], seen: int) -> None:
        """Milliseconds would otherwise decide what follows a configuration or a server."""
        for obj in (each.obj for each in written):
            if obj["kind"] in CONFIGURATION_KINDS:
                self._context.waits.in_force(obj)
            elif self._context.is_server(obj):
                self._context.waits.asks_for_a_pod(obj, seen)

    def _put(
        self, documents: Sequence[Document], timeout: float, on_first_try: Callable[[Sequence[Refusal]], None]
    ) -> list[Document]:
        """Returns those that went in at once. The others are applied again until they do."""
        ledger, pending, last_try = self._context.ledger, list(documents), 0.0

        def attempt() -> bool:
            nonlocal pending, last_try
            if time.monotonic() - last_try < _RETRY_SECONDS:
                return False
            refused = self.apply(pending, timeout)
            if not last_try:
                on_first_try(refused)
            last_try = time.monotonic()
            ledger.went_in(each for each in pending if all(one.document is not each for one in refused))
            refused.sort(key=lambda each: each.document.obj["kind"] not in ("Namespace", "CustomResourceDefinition"))
            pending = [each.document for each in refused if not ledger.is_final(*each, may_pass=may_pass(each))]
            return not pending

        if attempt():
            return [each for each in documents if each.ref not in ledger.left_out]
        waiting = {each.ref for each in pending} | ledger.left_out
        self._context.waits.backlog.put(pending[0].obj, attempt)
        return [each for each in documents if each.ref not in waiting]

    def _kubectl(self, arguments: list[str], documents: Sequence[Document], timeout: float) -> list[Refusal]:
        if not documents:
            return []
        with scratch.folder() as folder:
            for at, document in enumerate(documents):
                obj = self._context.writer.as_given(_as_read(document))
                (folder / file_for(at)).write_text(json.dumps(obj, default=str))
            failure = self._run([self._state.kubectl(), *arguments, "--output=name", "-f", folder], timeout)
        if failure is None:
            return []
        return refusals_in(failure.errors or "it gave no reason", documents, not_named_in(failure.output, documents))


class ServerSide(Kubectl):
    flags: Sequence[str] = ("--server-side",)


class Forcing(Kubectl):
    """As a program applies objects: it takes each field over, and lets an unknown one pass."""

    flags: Sequence[str] = ("--server-side", "--force-conflicts", "--validate=warn")


def steps_of(documents: Sequence[Document], is_server: Callable[[Object], bool]) -> Iterator[Sequence[Document]]:
    """One run of kubectl ends after each run of configurations, and after the servers that a configuration follows."""
    start, has_a_server = 0, False
    for at, document in enumerate(documents):
        is_configuration = document.obj["kind"] in CONFIGURATION_KINDS
        follows_one = at > start and documents[at - 1].obj["kind"] in CONFIGURATION_KINDS
        if (is_configuration and has_a_server) or (follows_one and not is_configuration):
            yield documents[start:at]
            start, has_a_server = at, False
        has_a_server |= is_server(document.obj)
    yield documents[start:]


def not_named_in(output: str, documents: Sequence[Document]) -> list[int]:
    """kubectl prints each that went through, though without its namespace. Not every error names its object."""
    names = [
        f"{each.obj['kind'].lower()}.{group_of(each.obj)}".rstrip(".") + f"/{name_of(each.obj)}" for each in documents
    ]
    missing = Counter(names) - Counter(output.splitlines())
    return [at for at, name in enumerate(names) if name in missing]


def _as_read(document: Document) -> Object:
    """One that names no namespace goes to that of --namespace, as it would to that of the user's context."""
    if document.raw is None:
        return document.obj
    home = {"namespace": namespace_of(document.obj)} if namespace_of(document.obj) else {}
    return document.raw | {"metadata": document.raw["metadata"] | home}


def may_pass(refusal: Refusal) -> bool:
    return is_call_failure(refusal.error) or bool(_MAY_PASS.search(refusal.error))
