"""Uninstalls with the user's own deploy tool, and tests the webhooks that remain."""

from collections.abc import Sequence
from dataclasses import replace

from hookrace.cluster.api import RequestRefused
from hookrace.core import clock, events, phases
from hookrace.core.error_classifier import classify_error
from hookrace.core.kube import CONFIGURATION_KINDS, Object, describe, dig, name_of, namespace_of, reference
from hookrace.driver.background import BackgroundTasks
from hookrace.driver.connection import Connection
from hookrace.driver.scenario_errors import WaitFailed
from hookrace.driver.waiter import Waiter
from hookrace.driver.writer import Writer
from hookrace.install.probes import samples_for
from hookrace.install.scenario_objects import manifest_of
from hookrace.installers.base import Installer
from hookrace.installers.deletion import refused_deletion
from hookrace.lab.deploying.deployed_version import BASE_TIMEOUT_SECONDS, DeployedVersion
from hookrace.lab.deploying.version_history import VersionHistory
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


def default_uninstall_timeout(deployed_version: DeployedVersion) -> float:
    return BASE_TIMEOUT_SECONDS / 2 + max(map(shutdown_seconds, deployed_version.install.servers), default=0)


class Uninstaller:
    """Uninstalls the release under test (`DeployedVersion.targeted_release`), or else all releases."""

    def __init__(
        self,
        connection: Connection,
        recorder: Recorder,
        waiter: Waiter,
        background: BackgroundTasks,
        writer: Writer,
        history: VersionHistory,
    ) -> None:
        self._connection = connection
        self._api = connection.api
        self._recorder = recorder
        self._waiter = waiter
        self._background = background
        self._writer = writer
        self._history = history

    def store_samples(self, deployed_version: DeployedVersion) -> None:
        """Store an object of each CRD, with a finalizer that is removed once the object is being deleted."""
        documents = deployed_version.install.documents
        objects = [
            document.obj for document in documents if deployed_version.targeted_release in ("", document.origin.release)
        ]
        manifest = replace(manifest_of(objects), samples=deployed_version.install.samples)
        store = SampleStore(self._connection.diagnostic_api, self._recorder, self._writer)
        if samples := store.store(samples_for(manifest, manifest), with_finalizers=True):
            finalizer = SampleFinalizer(self._connection, self._recorder, samples)
            self._background.start_controller(finalizer.reconcile, pause=0.5)

    def uninstall(
        self, deployed_version: DeployedVersion, timeout: float, *, namespaces_too: bool, leftovers_too: bool
    ) -> None:
        """Remove the version, and wait until it is gone. `Installed.uninstall` describes the options."""
        deployed_version.probe_sender.delete_created()
        text = f"{deployed_version.targeted_release or 'the install'} is removed"
        self._recorder.open_phase(phases.UNINSTALL, text, release=deployed_version.targeted_release)
        nudger = CrdFinalizerNudger(self._api, self._recorder, self._writer)
        self._background.start_controller(nudger.reconcile, pause=1)
        for installer in _last_installed_first(deployed_version.installers.targeted_installers):
            installer.uninstall(timeout)
        if any(failure.verb == "uninstall" for failure in self._recorder.events(events.ReleaseFailed)):
            timeout = min(timeout, _SECONDS_AFTER_A_FAILURE)
        self._wait_until_gone(_deleted_documents(deployed_version), timeout)
        if namespaces_too:
            self._test_leftovers(deployed_version, timeout)
            self._delete(deployed_version, self._namespaces_to_delete(deployed_version), timeout)
        if leftovers_too:
            self._delete(deployed_version, _kept_documents(deployed_version), timeout)
        if deployed_version.loaded_install:
            self._history.mark_uninstalled(
                deployed_version, damaged_other_releases=_damages_other_releases(deployed_version)
            )

    def _test_leftovers(self, deployed_version: DeployedVersion, timeout: float) -> None:
        for server in deployed_version.install.servers:
            if not server.replaces_external_server and not self._api.find(server.workload):
                deployed_version.pod_replacement.wait_until_stopped(server, "uninstall", timeout)
        LeftoverWebhooks(self._api, self._recorder).find_failing(
            deployed_version, deployed_version.installers.kept_reasons
        )

    def _namespaces_to_delete(self, deployed_version: DeployedVersion) -> list[Document]:
        """Return the namespaces that the release or its test requests use, and that no other release uses."""
        install = deployed_version.install
        names = set(map(namespace_of, install.objects))
        names |= {name_of(obj) for obj in install.prerequisites if obj["kind"] == "Namespace"}
        # Kubernetes takes 5 s to delete even an empty namespace. So the namespaces of the test requests are deleted
        # only if something could block their deletion.
        if not self._could_block_any_namespace(deployed_version):
            names &= {_namespace_or_own_name(document.obj) for document in install.documents}
        names -= {server.namespace for server in install.servers if server.replaces_external_server}
        names -= {
            _namespace_or_own_name(document.obj) for document in deployed_version.installers.documents_of_other_releases
        }
        return [
            Document(reference("v1", "Namespace", name), file="", line=0)
            for name in sorted(names)
            if install.renaming.without_prefix(name) not in INITIAL_NAMESPACES and name in self._recorder.namespaces
        ]

    def _could_block_any_namespace(self, deployed_version: DeployedVersion) -> bool:
        """Return True if a real program may have run, or a webhook or an API extension is left."""
        if deployed_version.install.real_images or self._recorder.objects_of_kind(*CONFIGURATION_KINDS):
            return True
        objects = [document.obj for document in deployed_version.install.documents]
        return any(obj["kind"] in _KINDS_THAT_EXTEND_THE_API and self._recorder.latest_state(obj) for obj in objects)

    def _delete(self, deployed_version: DeployedVersion, documents: Sequence[Document], timeout: float) -> None:
        deployed_version.installers.direct_installer.delete([document.obj for document in documents], timeout)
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
        except WaitFailed:
            for document in remaining:
                if live := self._read(document):
                    self._record_left_behind(document, live, timeout)
            raise

    def _exists(self, document: Document) -> bool:
        # Check the watch first, because the API server needs about 0.1 s to return a large CRD.
        return bool(self._recorder.latest_state(document.obj) or self._read(document))

    def _read(self, document: Document) -> Object | None:
        try:
            return self._api.find(document.obj)
        except RequestRefused:  # it exists, but cannot be read without its conversion webhook
            return document.obj

    def _record_left_behind(self, document: Document, live: Object, waited: float) -> None:
        began = clock.now() - waited
        requests = [request for request in self._recorder.events(events.Admission) if request.t > began]
        if waits_only_for_its_controller(live, self._recorder.objects_of_kind("Pod"), requests):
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


def _deleted_documents(deployed_version: DeployedVersion) -> list[Document]:
    """Return the objects that the deploy tools delete, and the objects that are garbage-collected as a result."""
    removed, original = deployed_version.installers.removed_documents, deployed_version.install.renaming.without_prefix
    owners = {(document.ref.kind, original(document.ref.name)) for document in removed if not document.ref.namespace}
    garbage_collected = [
        document
        for document in deployed_version.install.documents
        if (dig(document.origin.owner_reference, "kind"), dig(document.origin.owner_reference, "name")) in owners
    ]
    return [*removed, *garbage_collected]


def _kept_documents(deployed_version: DeployedVersion) -> list[Document]:
    kept = deployed_version.installers.kept_reasons
    documents = deployed_version.install.documents
    return [document for document in documents if document.ref in kept and document.ref.kind != "Namespace"]


def _damages_other_releases(deployed_version: DeployedVersion) -> bool:
    """Return True if another release shares an object with the removed one, or uses its namespaces or its CRDs."""
    if any(document.origin.later_copies for document in deployed_version.install.documents):
        return True
    removed = deployed_version.installers.removed_documents
    namespaces = {document.ref.name for document in removed if document.ref.kind == "Namespace"}
    kinds = Manifest(removed, []).crds
    return any(
        document.ref.namespace in namespaces or (document.ref.group, document.ref.kind) in kinds
        for document in deployed_version.installers.documents_of_other_releases
    )


def _namespace_or_own_name(obj: Object) -> str:
    return name_of(obj) if obj["kind"] == "Namespace" else namespace_of(obj)
