"""Deploys a user's install: normally, as a restore from backup, or interrupted halfway."""

from collections.abc import Sequence

from hookrace.core import events, phases
from hookrace.core.scenario_spec.install_orderings import FILE_ORDER, Ordering
from hookrace.driver.deadline import Deadline
from hookrace.driver.object_waits import ObjectWaits
from hookrace.driver.scenario_errors import OutOfTime
from hookrace.driver.waiter import Waiter
from hookrace.driver.writer import Writer
from hookrace.install.subject import Subject
from hookrace.installers.base import Installer
from hookrace.lab.deploying.orderings import OrderedInstall
from hookrace.lab.deploying.revision import TIMEOUT, Revision
from hookrace.lab.deploying.revision_history import RevisionHistory
from hookrace.lab.deploying.served_kinds import wait_until_crds_are_served
from hookrace.lab.handover import Handover
from hookrace.recording.recorder import Recorder

# After an interrupted install, how long real images get to finish their rollout.
_FIRST_ACTIONS_SECONDS = 20


class Deployer:
    """Writes an install's objects to the cluster.

    Each method returns once the objects are written or queued for retry. `Readiness` then waits for the webhooks.
    """

    def __init__(
        self,
        recorder: Recorder,
        deadline: Deadline,
        waiter: Waiter,
        writer: Writer,
        object_waits: ObjectWaits,
        history: RevisionHistory,
        ordered: OrderedInstall,
        inherited: Handover | None,
    ) -> None:
        self._recorder = recorder
        self._deadline = deadline
        self._waiter = waiter
        self._writer = writer
        self._object_waits = object_waits
        self._history = history
        self._ordered = ordered
        self._inherited = inherited

    def install(self, subject: Subject, ordering: Ordering | None, *, probing: bool) -> Revision:
        """Install the subject in the phases of `ordering`.

        If `ordering` is None or "as-written", the subject's own deploy tool (such as Helm or kubectl) installs it.
        """
        if subject.install.is_earlier:
            self._recorder.open_phase(
                phases.EARLIER_RELEASE, "the earlier version is installed", release=subject.targeted_release
            )
        # Only this lab's first install can reuse the install that the previous lab left running.
        inherited, self._inherited = self._inherited, None
        partly_removed = self._history.take_partly_removed()
        if ordering is None and inherited and inherited.install is subject.install.without_overrides:
            return self._take_over(subject, inherited)
        if partly_removed:
            return self._reinstall_release(subject, partly_removed)
        if ordering is not None and ordering[0] is not FILE_ORDER:
            revision = self._history.prepare_without_tools(subject)
            self._ordered.install_revision(revision, ordering)
            return revision
        revision = self._history.prepare(subject)
        revision.apply_status.is_install_under_test = ordering is not None
        self._run_tools(revision, revision.installers.all, probing=probing)
        return revision

    def restore(self, subject: Subject) -> Revision:
        """Simulate a restore: create the webhook configurations first, and then install all releases at once."""
        revision = self._history.prepare(subject)
        self._deadline.start_at_install()
        for installer in revision.installers.all:
            installer.restore_configurations(TIMEOUT)
            self._object_waits.wait_until_in_force(*(document.obj for document in installer.configurations))
        self._run_tools(revision, revision.installers.all, gated=False)
        return revision

    def install_halfway(self, subject: Subject) -> Revision:
        """Install each release up to its first webhook configuration."""
        revision = self._history.prepare(subject)
        revision.apply_status.is_install_under_test = False
        self._deadline.start_at_install()
        self._recorder.open_phase(
            phases.INTERRUPT, "the install will be interrupted at its first webhook configuration"
        )
        stopped_releases: set[str] = set()
        for installer in revision.installers.all:
            if installer.batch.release.name not in stopped_releases:
                installer.install_halfway(revision.default_timeout())
            if installer.configurations:
                stopped_releases.add(installer.batch.release.name)
        # In practice, by the time a user cancels an install, its CRDs are established and its containers have started.
        # Wait for that state.
        wait_until_crds_are_served(self._writer, [document.obj for document in revision.install.documents])
        if revision.install.images:
            self._waiter.holds_within(_FIRST_ACTIONS_SECONDS, revision.servers.are_rolled_out)
        return revision

    def _take_over(self, subject: Subject, inherited: Handover) -> Revision:
        revision = self._history.prepare_running(subject, inherited.known_failures)
        self._deadline.start_at_install()
        self._recorder.add(events.Action(text="the running install is reused from the previous situation"))
        revision.apply_status.mark_applied(subject.install.documents)
        revision.apply_status.left_out |= inherited.rejected_documents
        revision.sender.created += inherited.probe_objects
        for document in subject.install.documents:  # so that the writer tracks them as if this lab had written them
            self._writer.prepare_install_object(document.obj)
        return revision

    def _reinstall_release(self, subject: Subject, partly_removed: Revision) -> Revision:
        """Reinstall only the release under test (`subject.targeted_release`). The other releases are still running."""
        revision = self._history.prepare(subject, partly_removed.known_failures)
        running = [
            document for document in revision.install.documents if document.origin.release != subject.targeted_release
        ]
        revision.apply_status.is_install_under_test = False
        revision.apply_status.mark_applied(running)
        revision.apply_status.left_out |= partly_removed.apply_status.left_out
        self._run_tools(revision, revision.installers.in_focus)
        return revision

    def _run_tools(
        self, revision: Revision, installers: Sequence[Installer], *, gated: bool = True, probing: bool = False
    ) -> None:
        timeout = revision.default_timeout()
        self._deadline.start_at_install()
        with self._waiter.blocking(timed=True):
            try:
                revision.staged_install.install(installers, timeout, gated=gated, probing=probing)
            except OutOfTime:
                # The servers are up, so a misconfigured webhook may be what blocks the install.
                if revision.servers.are_rolled_out():
                    revision.connectivity.try_misconfigurations()
                raise
            revision.registration.wait(timeout)
            if probing:
                revision.prober.survey(own=False)
