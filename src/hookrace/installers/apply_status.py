"""Tracks whether each document of an install is applied, is waiting for a retry, or is permanently left out."""

from collections.abc import Iterable, Sequence

from hookrace.core import clock, events
from hookrace.core.errors import NotInstallable, RejectedInput
from hookrace.core.kube import CONFIGURATION_KINDS, Object, ObjectRef, describe, dig, group_of, name_of, namespace_of
from hookrace.core.unknown_values import UNKNOWN_VALUE
from hookrace.installers.apply_errors import ApplyError
from hookrace.manifests.manifest import Document
from hookrace.recording.recorder import Recorder

# How long a transient error may last before it counts as a rejection.
_TRANSIENT_SECONDS = 15
# The longer limit for a custom resource whose CRD the install has just applied. A busy API server is slow to start
# serving a new kind.
_NEW_KIND_SECONDS = 90


class ApplyStatus:
    """Decides whether a failed write is tried again, and records each failure on the timeline once."""

    def __init__(self, documents: Sequence[Document], needed: Iterable[ObjectRef], recorder: Recorder) -> None:
        """`needed` are the objects, besides the webhook configurations, without which webhooks cannot be tested."""
        self._needed = set(needed)
        self._recorder = recorder
        # True if the scenario tests the install step itself. A write that a webhook refuses is then recorded as a test
        # result. If False, the install is only setup, and such a write is retried without being recorded.
        self.is_install_under_test = True
        # True if a later stage (see `Document.stage`) is applied only after the earlier stages have been applied.
        self.applies_stages_in_order = True
        self.rejected_documents: set[ObjectRef] = set()
        self._applied: set[ObjectRef] = set()
        self._recorded_refusals: set[ObjectRef] = set()
        self._recorded_tool_failures: set[tuple[ObjectRef, str]] = set()
        self._first_failed_at: dict[ObjectRef, float] = {}
        self._stages = {document.ref: document.stage for document in documents}
        self._namespaces: dict[str, ObjectRef] = {}
        self._crds: dict[tuple[str, str], ObjectRef] = {}
        for document in documents:
            obj = document.obj
            if obj["kind"] == "Namespace":
                self._namespaces[name_of(obj)] = document.ref
            elif obj["kind"] == "CustomResourceDefinition":
                self._crds[dig(obj, "spec", "group"), dig(obj, "spec", "names", "kind")] = document.ref

    def includes(self, document: Document) -> bool:
        """Return True if the install has an object of this group, kind, namespace and name."""
        return document.ref in self._stages

    def mark_applied(self, documents: Iterable[Document]) -> None:
        """Record that the documents now exist on the cluster."""
        self._applied |= {document.ref for document in documents}

    def has_applied_crd(self, document: Document) -> bool:
        """Return True if the install has applied the CRD of the document's kind, which may not be served yet."""
        return self._crd_of(document.obj) in self._applied

    def awaits_prerequisite(self, document: Document) -> bool:
        """Return True if the document's Namespace or CRD is still pending, and can be applied before the document."""
        for prerequisite in self._prerequisites_of(document.obj):
            is_pending = prerequisite not in self._applied and prerequisite not in self.rejected_documents
            waits_for_this_document = self.applies_stages_in_order and self._stages[prerequisite] > document.stage
            if is_pending and not waits_for_this_document:
                return True
        return False

    def should_retry(self, error: ApplyError) -> bool:
        """Return True if a retry may succeed. Otherwise record the rejection, and leave the document out.

        Raise NotInstallable or RejectedInput if nothing can be tested without the document.
        """
        document, classified = error.document, error.classified
        if classified.is_caused_by_webhook:
            self.record_refusal(error)
        if classified.call_failed or (classified.denied and self._is_essential(document)):
            return True
        if self.rejected_documents.intersection(self._prerequisites_of(document.obj)):
            # The rejection of the Namespace or CRD is already on the timeline. This error is only a consequence, so it
            # is not recorded.
            self._leave_out(document, "the Namespace or CustomResourceDefinition that this object needs was rejected")
            return False
        if error.is_transient and not classified.denied and self._may_still_be_transient(document):
            return True
        if UNKNOWN_VALUE in error.message:
            why = "the API server rejects the placeholder for a value that the input does not have"
            text = f"{describe(document.obj)} is left out, because {why}"
            self._recorder.add(events.NotTried(text=text, what=describe(document.obj), why=why))
        elif document.file:
            self._recorder.add(rejection_of(document, error.message))
        else:
            text = f"{describe(document.obj)}, which hookrace supplies, is rejected and left out: {error.message}"
            self._recorder.add(events.DocumentLeftOut(text=text, bad=True, **events.about(document.obj)))
        self._leave_out(document, error.message)
        return False

    def record_refusal(self, error: ApplyError) -> None:
        """Record that writing one of the user's documents failed, because a webhook call failed or was denied."""
        document = error.document
        if not document.file or not self.is_install_under_test or document.ref in self._recorded_refusals:
            return
        self._recorded_refusals.add(document.ref)
        self._recorder.add(
            events.DocumentRefused(
                text=f"{describe(document.obj)} ({_file_and_line(document)}) is refused",
                bad=True,
                error=error.message,
                webhook=error.classified.webhook,
                call_failed=error.classified.call_failed,
                **location_of(document),
            )
        )

    def record_tool_failure(self, command: str, error: ApplyError) -> None:
        """Record that the user's own `command` would exit with this error, even though hookrace retries the write."""
        document, reason = error.document, error.ordering_fault
        if reason is None or (reason == "webhook-call" and not self.is_install_under_test):
            return
        if (document.ref, reason) in self._recorded_tool_failures:
            return
        self._recorded_tool_failures.add((document.ref, reason))
        self._recorder.add(
            events.ToolFailed(
                text=f"{command} fails at {describe(document.obj)} ({_file_and_line(document)}): {error.message}",
                bad=True,
                tool=command,
                reason=reason,
                error=error.message,
                **location_of(document),
            )
        )

    def _may_still_be_transient(self, document: Document) -> bool:
        """Return True if the document's transient error has not yet lasted long enough to count as a rejection."""
        if self.awaits_prerequisite(document):
            return True
        limit_seconds = _NEW_KIND_SECONDS if self.has_applied_crd(document) else _TRANSIENT_SECONDS
        first_failed_at = self._first_failed_at.setdefault(document.ref, clock.monotonic())
        return clock.monotonic() - first_failed_at < limit_seconds

    def _prerequisites_of(self, obj: Object) -> list[ObjectRef]:
        """Return the object's Namespace and CRD, if they are part of the install."""
        return [ref for ref in (self._namespaces.get(namespace_of(obj)), self._crd_of(obj)) if ref]

    def _crd_of(self, obj: Object) -> ObjectRef | None:
        return self._crds.get((group_of(obj), obj["kind"]))

    def _leave_out(self, document: Document, message: str) -> None:
        if self._is_essential(document):
            error_type = NotInstallable if document.file else RejectedInput
            raise error_type(f"{rejection_of(document, message).text}. Correct the object and run hookrace again.")
        self.rejected_documents.add(document.ref)

    def _is_essential(self, document: Document) -> bool:
        return document.obj["kind"] in CONFIGURATION_KINDS or document.ref in self._needed


class Location(events.About):
    """The event fields that identify a document: its object, file, line and release."""

    file: str
    line: int
    release: str


def location_of(document: Document) -> Location:
    """Return the keyword arguments that make an event point at the document."""
    return Location(
        file=document.file, line=document.line, release=document.origin.release, **events.about(document.obj)
    )


def rejection_of(document: Document, message: str, by: events.Rejecter = "the API server") -> events.ObjectRejected:
    """Return the event for a document that can never be installed as it is written."""
    text = f"{_file_and_line(document)}: {by} rejects {describe(document.obj)}: {message}"
    return events.ObjectRejected(text=text, bad=True, error=message, by=by, **location_of(document))


def _file_and_line(document: Document) -> str:
    return f"{document.file}:{document.line}" if document.file else "supplied by hookrace"
