"""Creates the versions of one lab's installs, and tracks which versions are on the cluster."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

from hookrace.core.kube import Object, ObjectRef
from hookrace.driver.connection import Connection
from hookrace.driver.scope import LabScope
from hookrace.driver.waiter import Waiter
from hookrace.install.model import ALL_RELEASES, Install
from hookrace.install.scenario_objects import install_of_objects
from hookrace.install.sharing import renamed_for_shared_cluster
from hookrace.install.subject import Subject
from hookrace.lab.deploying.cluster_preparation import ClusterPreparation, prerequisite_refs
from hookrace.lab.deploying.deployed_version import DeployedVersion, KnownFailures
from hookrace.lab.deploying.version_builder import DeployedVersionBuilder
from hookrace.recording.recorder import Recorder

_NO_FAILURES = KnownFailures()


class VersionHistory:
    """Prepares and tracks versions.

    The `prepare` methods build a version and create its prerequisites. They do not write the install's own objects.
    """

    def __init__(
        self,
        connection: Connection,
        scope: LabScope,
        recorder: Recorder,
        waiter: Waiter,
        builder: DeployedVersionBuilder,
        preparation: ClusterPreparation,
    ) -> None:
        self._connection = connection
        self._scope = scope
        self._recorder = recorder
        self._waiter = waiter
        self._builder = builder
        self._preparation = preparation
        self._current: dict[Subject, DeployedVersion] = {}
        self._partly_removed: DeployedVersion | None = None
        self._other_releases_damaged = False
        self.versions: list[DeployedVersion] = []  # every version that was built, oldest first

    def prepare(self, subject: Subject, known_failures: KnownFailures = _NO_FAILURES) -> DeployedVersion:
        """Return the subject's current version, and prepare one if it has none."""
        if subject not in self._current:
            self._prepare(subject, subject.install.without_overrides, known_failures, present=())
        return self._current[subject]

    def prepare_without_tools(self, subject: Subject) -> DeployedVersion:
        """Like `prepare`, for an install that is written directly and not by its deploy tools."""
        deployed_version = self.prepare(subject)
        self._current[subject] = replace(deployed_version, installers=deployed_version.installers.without_tools())
        return self._current[subject]

    def prepare_running(self, subject: Subject, known_failures: KnownFailures) -> DeployedVersion:
        """Like `prepare`, for an install that an earlier lab has left running."""
        if subject not in self._current:
            source, present = subject.install.without_overrides, prerequisite_refs(subject.install)
            self._prepare(subject, source, known_failures, present, is_running=True)
        return self._current[subject]

    def prepare_upgrade(self, earlier: DeployedVersion, to: Subject) -> DeployedVersion:
        """Return the version that replaces `earlier`. Raise InputError if the chart fails to render as an upgrade."""
        kubeconfig = None
        if self._scope.has_cluster_to_itself:
            # Helm renders an upgrade against the cluster, so other products' CRDs must be served by then.
            self._preparation.provide_crds(earlier, to.install)
            kubeconfig = self._connection.kubeconfig
        rendered = to.rendered_for_upgrade(kubeconfig)
        self._current.clear()
        # hookrace must not overwrite an object of the earlier version with one of its own placeholder objects.
        present = {document.ref for document in earlier.install.documents}
        return self._prepare(rendered, to.install.without_overrides, earlier.known_failures, present)

    def prepare_rollback(self, earlier: DeployedVersion) -> DeployedVersion:
        """Return the earlier version as a new `DeployedVersion`. Its webhooks must be confirmed to answer again."""
        self._current.clear()
        deployed_version = self._build(
            earlier.install, earlier.loaded_install, earlier.targeted_release, earlier.known_failures
        )
        self._preparation.prepare_cluster_for(deployed_version, prerequisite_refs(earlier.install), is_running=False)
        return deployed_version

    def of_objects(self, objects: Sequence[Object]) -> DeployedVersion:
        """Return a version for a scenario's own objects, which need no preparation."""
        install = install_of_objects(objects, self._scope.namespace, self._recorder.namespaces)
        deployed_version = self._build(install, None, ALL_RELEASES, _NO_FAILURES)
        return replace(deployed_version, installers=deployed_version.installers.without_tools())

    def mark_uninstalled(self, deployed_version: DeployedVersion, *, damaged_other_releases: bool) -> None:
        """Record that the release under test was uninstalled.

        `damaged_other_releases` is True if the uninstall also deleted objects that other releases need.
        """
        self._current.clear()
        if deployed_version.targeted_release:
            self._partly_removed = deployed_version
            self._other_releases_damaged |= damaged_other_releases

    def take_partly_removed(self) -> DeployedVersion | None:
        """Return the version from which one release has just been uninstalled, if any, and forget it."""
        deployed_version, self._partly_removed = self._partly_removed, None
        return deployed_version

    def only_intact_version(self) -> DeployedVersion | None:
        """Return the version on the cluster if there is just one, and no uninstall has damaged it."""
        if len(self._current) != 1 or self._other_releases_damaged:
            return None
        return next(iter(self._current.values()))

    def _prepare(
        self,
        subject: Subject,
        source: Install,
        known_failures: KnownFailures,
        present: Collection[ObjectRef],
        *,
        is_running: bool = False,
    ) -> DeployedVersion:
        install = subject.install
        if not self._scope.has_cluster_to_itself:
            install = renamed_for_shared_cluster(install, self._scope.name_prefix)
            self._scope.add_renaming(install.renaming)
        deployed_version = self._current[subject] = self._build(
            install, source, subject.targeted_release, known_failures
        )
        with self._waiter.blocking_call(has_own_timeout=True):
            self._preparation.prepare_cluster_for(deployed_version, present, is_running=is_running)
        return deployed_version

    def _build(
        self, install: Install, source: Install | None, targeted_release: str, known_failures: KnownFailures
    ) -> DeployedVersion:
        version = self._builder.build(install, source, targeted_release, known_failures)
        if source and self.versions and self.versions[-1].loaded_install is source:
            version.webhook_status.confirmed_earlier = self.versions[-1].webhook_status.usable_probes
        self.versions.append(version)
        return self.versions[-1]


class ScenarioObjects:
    """Objects that a scenario defines and installs. Their version is built lazily, because it is rarely needed."""

    def __init__(self, objects: Sequence[Object], history: VersionHistory) -> None:
        self.objects = objects
        self._history = history

    @cached_property
    def deployed_version(self) -> DeployedVersion:
        return self._history.of_objects(self.objects)
