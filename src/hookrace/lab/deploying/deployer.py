"""Deploys a user's install: normally, as a restore from backup, or interrupted halfway."""

from collections.abc import Sequence

from hookrace.core import events, phases
from hookrace.core.scenario_spec.install_orderings import FILE_ORDER, Ordering
from hookrace.driver.deadline import Deadline
from hookrace.driver.object_waits import ObjectWaits
from hookrace.driver.scenario_errors import WaitFailed
from hookrace.driver.waiter import Waiter
from hookrace.driver.writer import Writer
from hookrace.install.subject import Subject
from hookrace.installers.base import Installer
from hookrace.lab.deploying.deployed_version import BASE_TIMEOUT_SECONDS, DeployedVersion
from hookrace.lab.deploying.orderings import OrderedInstall
from hookrace.lab.deploying.served_kinds import wait_until_crds_are_served
from hookrace.lab.deploying.version_history import VersionHistory
from hookrace.lab.handover import Handover
from hookrace.recording.recorder import Recorder

# After an interrupted install, how long real images get to start, and then to take a Lease or to write a Secret.
# Many never become Ready without their webhook configuration.
_START_SECONDS = 15
_FIRST_ACTIONS_SECONDS = 5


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
        history: VersionHistory,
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

    def install(self, subject: Subject, ordering: Ordering | None, *, send_probes: bool) -> DeployedVersion:
        """Install the subject in the phases of `ordering`.

        If `ordering` is None or "as-written", the subject's own deploy tool (such as Helm or kubectl) installs it.
        """
        if subject.install.is_earlier_version:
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
            deployed_version = self._history.prepare_without_tools(subject)
            self._ordered.install_version(deployed_version, ordering)
            return deployed_version
        deployed_version = self._history.prepare(subject)
        deployed_version.apply_status.is_install_under_test = ordering is not None
        self._run_tools(deployed_version, deployed_version.installers.all, send_probes=send_probes)
        return deployed_version

    def restore(self, subject: Subject) -> DeployedVersion:
        """Simulate a restore: create the webhook configurations first, and then install all releases at once."""
        deployed_version = self._history.prepare(subject)
        self._deadline.start_timeline_at_first_install()
        for installer in deployed_version.installers.all:
            installer.restore_configurations(BASE_TIMEOUT_SECONDS)
            self._object_waits.wait_until_in_force(*(document.obj for document in installer.configurations))
        self._run_tools(deployed_version, deployed_version.installers.all, wait_for_other_releases=False)
        return deployed_version

    def install_halfway(self, subject: Subject) -> DeployedVersion:
        """Install each release up to its first webhook configuration."""
        deployed_version = self._history.prepare(subject)
        deployed_version.apply_status.is_install_under_test = False
        self._deadline.start_timeline_at_first_install()
        self._recorder.open_phase(
            phases.INTERRUPT, "the install will be interrupted at its first webhook configuration"
        )
        stopped_releases: set[str] = set()
        for installer in deployed_version.installers.all:
            if installer.batch.release.name not in stopped_releases:
                installer.install_halfway(deployed_version.default_timeout())
            if installer.configurations:
                stopped_releases.add(installer.batch.release.name)
        # In practice, by the time a user cancels an install, its CRDs are established and its containers have started.
        # Wait for that state.
        wait_until_crds_are_served(self._writer, [document.obj for document in deployed_version.install.documents])
        if deployed_version.install.real_images:
            servers = deployed_version.servers
            self._waiter.holds_within(_START_SECONDS, servers.have_running_pods)
            self._waiter.holds_within(_FIRST_ACTIONS_SECONDS, servers.are_rolled_out)
        return deployed_version

    def _take_over(self, subject: Subject, inherited: Handover) -> DeployedVersion:
        deployed_version = self._history.prepare_running(subject, inherited.known_failures)
        self._deadline.start_timeline_at_first_install()
        self._recorder.add(events.Action(text="the running install is reused from the previous situation"))
        deployed_version.apply_status.mark_applied(subject.install.documents)
        deployed_version.apply_status.rejected_documents |= inherited.rejected_documents
        deployed_version.probe_sender.created_objects += inherited.probe_objects
        deployed_version.webhook_status.confirmed_earlier = inherited.confirmed_probes
        for document in subject.install.documents:  # so that the writer tracks them as if this lab had written them
            self._writer.prepare_install_object(document.obj)
        return deployed_version

    def _reinstall_release(self, subject: Subject, partly_removed: DeployedVersion) -> DeployedVersion:
        """Reinstall only the release under test (`subject.targeted_release`). The other releases are still running."""
        deployed_version = self._history.prepare(subject, partly_removed.known_failures)
        running = [
            document
            for document in deployed_version.install.documents
            if document.origin.release != subject.targeted_release
        ]
        deployed_version.apply_status.is_install_under_test = False
        deployed_version.apply_status.mark_applied(running)
        deployed_version.apply_status.rejected_documents |= partly_removed.apply_status.rejected_documents
        self._run_tools(deployed_version, deployed_version.installers.targeted_installers)
        return deployed_version

    def _run_tools(
        self,
        deployed_version: DeployedVersion,
        installers: Sequence[Installer],
        *,
        wait_for_other_releases: bool = True,
        send_probes: bool = False,
    ) -> None:
        timeout = deployed_version.default_timeout()
        self._deadline.start_timeline_at_first_install()
        with self._waiter.blocking_call(has_own_timeout=True):
            try:
                deployed_version.staged_install.install(
                    installers, timeout, wait_for_other_releases=wait_for_other_releases, send_probes=send_probes
                )
            except WaitFailed:
                # The servers are up, so a misconfigured webhook may be what blocks the install.
                if deployed_version.servers.are_rolled_out():
                    deployed_version.connectivity.try_misconfigurations()
                raise
            deployed_version.registration.wait(timeout)
            if send_probes:
                deployed_version.prober.send_and_record_probes(include_own_requests=False)
