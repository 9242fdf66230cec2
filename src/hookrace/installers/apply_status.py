"""What became of each of an install's documents: which went in, which wait, and which never will."""

import time
from collections.abc import Callable, Iterable, Sequence

from hookrace.cluster.api import is_call_failure
from hookrace.core import events
from hookrace.core.errors import NotInstallable, RejectedInput
from hookrace.core.kube import CONFIGURATION_KINDS, Object, ObjectRef, describe, dig, group_of, name_of, namespace_of
from hookrace.installers.apply_errors import reason_for
from hookrace.manifests.manifest import Document
from hookrace.recording.admissions import webhook_named_in

_PASSING_SECONDS = 15
_NEW_KIND_SECONDS = 90


class Ledger:
    def __init__(
        self,
        documents: Sequence[Document],
        is_server: Callable[[Object], bool],
        record: Callable[[events.Observed], None],
    ) -> None:
        self._is_server, self._record = is_server, record
        self.is_racing = True  # so what a webhook refuses is a result, and no step on the way to one
        self.heeds_stages = True  # so a later stage waits for an earlier one
        self.left_out: set[ObjectRef] = set()
        self._written: set[ObjectRef] = set()
        self._refused: set[ObjectRef] = set()
        self._failures: set[tuple[ObjectRef, str]] = set()
        self._first_refused: dict[ObjectRef, float] = {}
        self._stages = {each.ref: each.stage for each in documents}
        self._homes = {name_of(each.obj): each.ref for each in documents if each.obj["kind"] == "Namespace"}
        self._definitions = {
            (dig(each.obj, "spec", "group"), dig(each.obj, "spec", "names", "kind")): each.ref
            for each in documents
            if each.obj["kind"] == "CustomResourceDefinition"
        }

    def went_in(self, documents: Iterable[Document]) -> None:
        self._written |= {each.ref for each in documents}

    def waits_for_another(self, document: Document) -> bool:
        """Its namespace or its definition comes later in the install, and does not wait for this one in turn."""
        return any(
            each not in self._written | self.left_out
            and (self._stages[each] <= document.stage or not self.heeds_stages)
            for each in self._needed_by(document.obj)
        )

    def has(self, document: Document) -> bool:
        return document.ref in self._stages

    def is_final(self, document: Document, error: str, *, may_pass: bool) -> bool:
        """Whether another try is pointless. Then it is on the timeline, and left out or the end of the install."""
        by_webhook = is_call_failure(error) or "denied the request" in error
        if by_webhook:
            self.refused(document, error)
        if is_call_failure(error) or (by_webhook and self._is_essential(document.obj)):
            return False
        if self.left_out.intersection(self._needed_by(document.obj)):  # that is the fault, and this only follows
            self._leave_out(document, "its namespace or its CustomResourceDefinition is rejected")
            return True
        if may_pass and not by_webhook and self._is_still_new(document):
            return False
        if document.file:
            self._record(rejection_of(document, error))
        else:
            text = f"{describe(document.obj)}, which hookrace supplies, is rejected and left out: {error}"
            self._record(events.DocumentLeftOut(text=text, bad=True, **events.about(document.obj)))
        self._leave_out(document, error)
        return True

    def refused(self, document: Document, error: str) -> None:
        if document.file and self.is_racing and document.ref not in self._refused:
            self._refused.add(document.ref)
            refused = events.DocumentRefused(
                text=f"{describe(document.obj)} ({_line_of(document)}) is refused",
                bad=True,
                error=error,
                webhook=webhook_named_in(error),
                call_failed=is_call_failure(error),
                **location_of(document),
            )
            self._record(refused)

    def tool_failed(self, tool: str, document: Document, error: str) -> None:
        """Record that the user's tool would stop here with an error, although hookrace tries again."""
        reason = reason_for(error)
        if not reason or (reason == "webhook-call" and not self.is_racing) or (document.ref, reason) in self._failures:
            return
        self._failures.add((document.ref, reason))
        text = f"{tool} fails at {describe(document.obj)} ({_line_of(document)}): {error}"
        self._record(
            events.ToolFailed(text=text, bad=True, tool=tool, reason=reason, error=error, **location_of(document))
        )

    def _is_still_new(self, document: Document) -> bool:
        if self.waits_for_another(document):
            return True
        obj = document.obj
        is_new = self._definitions.get((group_of(obj), obj["kind"])) in self._written
        seconds = _NEW_KIND_SECONDS if is_new else _PASSING_SECONDS
        return time.monotonic() - self._first_refused.setdefault(document.ref, time.monotonic()) < seconds

    def _needed_by(self, obj: Object) -> list[ObjectRef]:
        needed = (self._homes.get(namespace_of(obj)), self._definitions.get((group_of(obj), obj["kind"])))
        return [each for each in needed if each]

    def _leave_out(self, document: Document, why: str) -> None:
        if self._is_essential(document.obj):
            failure = NotInstallable if document.file else RejectedInput
            raise failure(f"{rejection_of(document, why).text}. Correct it and run it again.")
        self.left_out.add(document.ref)

    def _is_essential(self, obj: Object) -> bool:
        return obj["kind"] in CONFIGURATION_KINDS or self._is_server(obj)


def rejection_of(document: Document, error: str, by: events.Rejecter = "the API server") -> events.ObjectRejected:
    text = f"{_line_of(document)}: {by} rejects {describe(document.obj)}: {error}"
    return events.ObjectRejected(text=text, bad=True, error=error, by=by, **location_of(document))


class Location(events.About):
    file: str
    line: int
    release: str


def location_of(document: Document) -> Location:
    """The fields by which an event names a document."""
    return Location(
        file=document.file, line=document.line, release=document.origin.release, **events.about(document.obj)
    )


def _line_of(document: Document) -> str:
    return f"{document.file}:{document.line}" if document.file else "what hookrace supplies"
