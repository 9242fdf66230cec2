"""Uninstalls with the user's own deploy tool, and tests the webhooks that remain."""

from collections.abc import Sequence
from dataclasses import replace

from hookrace.cluster.api import Refused
from hookrace.core import clock, events, phases
from hookrace.core.error_classifier import classify_error
from hookrace.core.kube import CONFIGURATION_KINDS, Object, describe, dig, name_of, namespace_of, reference
from hookrace.driver.background import BackgroundTasks
from hookrace.driver.connection import Connection
from hookrace.driver.scenario_errors import OutOfTime
from hookrace.driver.waiter import Waiter
from hookrace.driver.writer import Writer
from hookrace.install.probes import samples_for
from hookrace.install.scenario_objects import manifest_of
from hookrace.installers.base import Installer
from hookrace.installers.deletion import refused_deletion
from hookrace.lab.deploying.revision import TIMEOUT, Revision
from hookrace.lab.deploying.revision_history import RevisionHistory
from hookrace.lab.releases.crd_finalizer_nudger import CrdFinalizerNudger
from hookrace.lab.releases.idle_namespaces import waits_only_for_its_controller
from hookrace.lab.releases.leftover_webhooks import LeftoverWebhooks
from hookrace.lab.releases.sample_objects import SampleFinalizer, SampleStore
from hookrace.lab.servers.server_set import shutdown_seconds
from hookrace.manifests.kinds import INITIAL_NAMESPACES
from hookrace.manifests.manifest import Document, Manifest
from hookrace.recording.recorder import Recorder

# A shorter timeout for after the deploy tool has failed, when only deletions already in progress can finish.
_SECONDS_AFTER_A_FAILURE = 10
_KINDS_THAT_EXTEND_THE_API = ("CustomResourceDefinition", "APIService")


def default_uninstall_timeout(revision: Revision) -> float:
    return TIMEOUT / 2 + max(map(shutdown_seconds, revision.install.servers), default=0)


class Uninstaller:
    """Uninstalls the release under test (`Revision.targeted_release`), or else all releases."""

    def __init__(
        self,
        connection: Connection,
        recorder: Recorder,
        waiter: Waiter,
        background: BackgroundTasks,
        writer: Writer,
        history: RevisionHistory,
    ) -> None:
        self._connection = connection
        self._api = connection.api
        self._recorder = recorder
        self._waiter = waiter
        self._background = background
        self._writer = writer
        self._history = history

    def store_samples(self, revision: Revision) -> None:
        """Store an object of each CRD, with a finalizer that is removed once the object is being deleted."""
        documents = revision.install.documents
        objects = [document.obj for document in documents if revision.targeted_release in ("", document.origin.release)]
        manifest = replace(manifest_of(objects), samples=revision.install.samples)
        store = SampleStore(self._connection.uncounted_api, self._recorder, self._writer)
        if samples := store.store(samples_for(manifest, manifest), with_finalizers=True):
            finalizer = SampleFinalizer(self._connection, self._recorder, samples)
            self._background.start_controller(finalizer.reconcile, pause=0.5)

    def uninstall(self, revision: Revision, timeout: float, *, namespaces_too: bool, leftovers_too: bool) -> None:
        """Remove the revision, and wait until it is gone. `Installed.uninstall` describes the options."""
        revision.sender.delete_created()
        text = f"{revision.targeted_release or 'the install'} is removed"
        self._recorder.open_phase(phases.UNINSTALL, text, release=revision.targeted_release)
        nudger = CrdFinalizerNudger(self._api, self._recorder, self._writer)
        self._background.start_controller(nudger.reconcile, pause=1)
        for installer in _last_installed_first(revision.installers.in_focus):
            installer.uninstall(timeout)
        if any(failure.verb == "uninstall" for failure in self._recorder.events(events.ReleaseFailed)):
            timeout = min(timeout, _SECONDS_AFTER_A_FAILURE)
        self._wait_until_gone(_deleted_documents(revision), timeout)
        if namespaces_too:
            self._test_leftovers(revision, timeout)
            self._delete(revision, self._namespaces_to_delete(revision), timeout)
        if leftovers_too:
            self._delete(revision, _kept_documents(revision), timeout)
        if revision.source:
            self._history.mark_uninstalled(revision, damaged_others=_damages_other_releases(revision))

    def _test_leftovers(self, revision: Revision, timeout: float) -> None:
        for server in revision.install.servers:
            if not server.added and not self._api.find(server.workload):
                revision.replacement.wait_until_stopped(server, "uninstall", timeout)
        LeftoverWebhooks(self._api, self._recorder).test(revision, revision.installers.kept_reasons)

    def _namespaces_to_delete(self, revision: Revision) -> list[Document]:
        """Return the namespaces that the release or its test requests use, and that no other release uses."""
        install = revision.install
        names = set(map(namespace_of, install.objects))
        names |= {name_of(obj) for obj in install.prerequisites if obj["kind"] == "Namespace"}
        # Kubernetes takes 5 s to delete even an empty namespace. So the namespaces of the test requests are deleted
        # only if something could block their deletion.
        if not self._could_block_any_namespace(revision):
            names &= {_namespace_or_own_name(document.obj) for document in install.documents}
        names -= {server.namespace for server in install.servers if server.added}
        names -= {_namespace_or_own_name(document.obj) for document in revision.installers.documents_out_of_focus}
        return [
            Document(reference("v1", "Namespace", name), file="", line=0)
            for name in sorted(names)
            if install.renaming.original(name) not in INITIAL_NAMESPACES and name in self._recorder.namespaces
        ]

    def _could_block_any_namespace(self, revision: Revision) -> bool:
        """Return True if a real program may have run, or a webhook or an API extension is left."""
        if revision.install.images or self._recorder.every(*CONFIGURATION_KINDS):
            return True
        objects = [document.obj for document in revision.install.documents]
        return any(obj["kind"] in _KINDS_THAT_EXTEND_THE_API and self._recorder.latest(obj) for obj in objects)

    def _delete(self, revision: Revision, documents: Sequence[Document], timeout: float) -> None:
        revision.installers.direct.delete([document.obj for document in documents], timeout)
        self._wait_until_gone(documents, timeout)

    def _wait_until_gone(self, documents: Sequence[Document], timeout: float) -> None:
        """Wait until the objects are deleted. The timeout restarts after each deletion, as a busy cluster is slow."""
        remaining = list(documents)

        def any_was_deleted() -> bool:
            count = len(remaining)
            remaining[:] = filter(self._exists, remaining)
            return len(remaining) < count

        try:
            while remaining:
                self._waiter.wait(
                    any_was_deleted, timeout, what="the deleted objects to disappear", reason="uninstall", poll=0.25
                )
        except OutOfTime:
            for document in remaining:
                if live := self._read(document):
                    self._record_left_behind(document, live, timeout)
            raise

    def _exists(self, document: Document) -> bool:
        # Check the watch first, because the API server needs about 0.1 s to return a large CRD.
        return bool(self._recorder.latest(document.obj) or self._read(document))

    def _read(self, document: Document) -> Object | None:
        try:
            return self._api.find(document.obj)
        except Refused:  # it exists, but cannot be read without its conversion webhook
            return document.obj

    def _record_left_behind(self, document: Document, live: Object, waited: float) -> None:
        began = clock.now() - waited
        requests = [request for request in self._recorder.events(events.Admission) if request.t > began]
        if waits_only_for_its_controller(live, self._recorder.every("Pod"), requests):
            text = (
                f"the namespace controller has not processed {describe(live)} yet, although nothing blocks its deletion"
            )
            self._recorder.add(events.NodeStalled(t=began, lane="cluster", text=text, seconds=waited))
        # If a failing conversion webhook stops a controller from listing the objects that it must delete, the error
        # appears only in the status conditions.
        for condition in dig(live, "status", "conditions", default=[]):
            message = dig(condition, "message", default="")
            if classify_error(message).call_failed:
                self._recorder.add(refused_deletion(document.obj, message))
        self._recorder.add(
            events.LeftBehind(
                text=f"{describe(document.obj)} still exists after its deletion",
                bad=True,
                file=document.file,
                line=document.line,
                **events.about(document.obj),
            )
        )


def _last_installed_first(installers: Sequence[Installer]) -> list[Installer]:
    """Reverse the releases, and the stages of each. The installers of one stage keep their order."""
    releases = [installer.batch.release.name for installer in installers]
    return sorted(
        installers, key=lambda installer: (-releases.index(installer.batch.release.name), -installer.batch.stage)
    )


def _deleted_documents(revision: Revision) -> list[Document]:
    """Return the objects that the deploy tools delete, and the objects that are garbage-collected as a result."""
    removed, original = revision.installers.removed_documents, revision.install.renaming.original
    owners = {(document.ref.kind, original(document.ref.name)) for document in removed if not document.ref.namespace}
    garbage_collected = [
        document
        for document in revision.install.documents
        if (dig(document.origin.owner, "kind"), dig(document.origin.owner, "name")) in owners
    ]
    return [*removed, *garbage_collected]


def _kept_documents(revision: Revision) -> list[Document]:
    kept = revision.installers.kept_reasons
    documents = revision.install.documents
    return [document for document in documents if document.ref in kept and document.ref.kind != "Namespace"]


def _damages_other_releases(revision: Revision) -> bool:
    """Return True if another release shares an object with the removed one, or uses its namespaces or its CRDs."""
    if any(document.origin.later_copies for document in revision.install.documents):
        return True
    removed = revision.installers.removed_documents
    namespaces = {document.ref.name for document in removed if document.ref.kind == "Namespace"}
    kinds = Manifest(removed, []).crds
    return any(
        document.ref.namespace in namespaces or (document.ref.group, document.ref.kind) in kinds
        for document in revision.installers.documents_out_of_focus
    )


def _namespace_or_own_name(obj: Object) -> str:
    return name_of(obj) if obj["kind"] == "Namespace" else namespace_of(obj)
