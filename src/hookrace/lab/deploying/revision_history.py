"""Creates the revisions of one lab's installs, and tracks which revisions are on the cluster."""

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
from hookrace.lab.deploying.cluster_preparation import ClusterPreparation, supplied_refs
from hookrace.lab.deploying.revision import KnownFailures, Revision
from hookrace.lab.deploying.revision_builder import RevisionBuilder
from hookrace.recording.recorder import Recorder

_NO_FAILURES = KnownFailures()


class RevisionHistory:
    """Prepares and tracks revisions.

    The `prepare` methods build a revision and create its prerequisites. They do not write the install's own objects.
    """

    def __init__(
        self,
        connection: Connection,
        scope: LabScope,
        recorder: Recorder,
        waiter: Waiter,
        builder: RevisionBuilder,
        preparation: ClusterPreparation,
    ) -> None:
        self._connection = connection
        self._scope = scope
        self._recorder = recorder
        self._waiter = waiter
        self._builder = builder
        self._preparation = preparation
        self._current: dict[Subject, Revision] = {}
        self._partly_removed: Revision | None = None
        self._other_releases_damaged = False
        self.revisions: list[Revision] = []  # every revision that was built, oldest first

    def prepare(self, subject: Subject, known_failures: KnownFailures = _NO_FAILURES) -> Revision:
        """Return the subject's current revision, and prepare one if it has none."""
        if subject not in self._current:
            self._prepare(subject, subject.install.without_overrides, known_failures, present=())
        return self._current[subject]

    def prepare_without_tools(self, subject: Subject) -> Revision:
        """Like `prepare`, for an install that is written directly and not by its deploy tools."""
        revision = self.prepare(subject)
        self._current[subject] = replace(revision, installers=revision.installers.without_tools())
        return self._current[subject]

    def prepare_running(self, subject: Subject, known_failures: KnownFailures) -> Revision:
        """Like `prepare`, for an install that an earlier lab has left running."""
        if subject not in self._current:
            source, present = subject.install.without_overrides, supplied_refs(subject.install)
            self._prepare(subject, source, known_failures, present, is_running=True)
        return self._current[subject]

    def prepare_upgrade(self, earlier: Revision, to: Subject) -> Revision:
        """Return the revision that replaces `earlier`. Raise InputError if the chart fails to render as an upgrade."""
        kubeconfig = None
        if self._scope.exclusive:
            # Helm renders an upgrade against the cluster, so other products' CRDs must be served by then.
            self._preparation.provide_crds(earlier, to.install)
            kubeconfig = self._connection.kubeconfig
        rendered = to.rendered_for_upgrade(kubeconfig)
        self._current.clear()
        # hookrace must not overwrite an object of the earlier version with one of its own placeholder objects.
        present = {document.ref for document in earlier.install.documents}
        return self._prepare(rendered, to.install.without_overrides, earlier.known_failures, present)

    def prepare_rollback(self, earlier: Revision) -> Revision:
        """Return a new revision of the earlier version. Its webhooks must be confirmed to answer again."""
        self._current.clear()
        revision = self._build(earlier.install, earlier.source, earlier.targeted_release, earlier.known_failures)
        self._preparation.provide(revision, supplied_refs(earlier.install), is_running=False)
        return revision

    def of_objects(self, objects: Sequence[Object]) -> Revision:
        """Return a revision for a scenario's own objects, which need no preparation."""
        install = install_of_objects(objects, self._scope.namespace, self._recorder.namespaces)
        revision = self._build(install, None, ALL_RELEASES, _NO_FAILURES)
        return replace(revision, installers=revision.installers.without_tools())

    def mark_uninstalled(self, revision: Revision, *, damaged_others: bool) -> None:
        """Record that the release under test was uninstalled.

        `damaged_others` is True if the uninstall also deleted objects that other releases need.
        """
        self._current.clear()
        if revision.targeted_release:
            self._partly_removed = revision
            self._other_releases_damaged |= damaged_others

    def take_partly_removed(self) -> Revision | None:
        """Return the revision from which one release has just been uninstalled, if any, and forget it."""
        revision, self._partly_removed = self._partly_removed, None
        return revision

    def only_intact_revision(self) -> Revision | None:
        """Return the revision on the cluster if there is just one, and no uninstall has damaged it."""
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
    ) -> Revision:
        install = subject.install
        if not self._scope.exclusive:
            install = renamed_for_shared_cluster(install, self._scope.name_prefix)
            self._scope.add_renaming(install.renaming)
        revision = self._current[subject] = self._build(install, source, subject.targeted_release, known_failures)
        with self._waiter.blocking(timed=True):
            self._preparation.provide(revision, present, is_running=is_running)
        return revision

    def _build(
        self, install: Install, source: Install | None, targeted_release: str, known_failures: KnownFailures
    ) -> Revision:
        self.revisions.append(self._builder.build(install, source, targeted_release, known_failures))
        return self.revisions[-1]


class OwnObjects:
    """Objects that a scenario defines and installs. Their revision is built lazily, because it is rarely needed."""

    def __init__(self, objects: Sequence[Object], history: RevisionHistory) -> None:
        self.objects = objects
        self._history = history

    @cached_property
    def revision(self) -> Revision:
        return self._history.of_objects(self.objects)
