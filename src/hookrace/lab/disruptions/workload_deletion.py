"""Deletes the workloads of webhook servers, and lets the GitOps tool that corrects drift create them again."""

from collections.abc import Sequence

from hookrace.core import events, phases
from hookrace.core.kube import describe
from hookrace.driver.waiter import Waiter
from hookrace.driver.writer import Writer
from hookrace.install.plan import Server
from hookrace.installers.apply_status import location_of
from hookrace.installers.base import Installer
from hookrace.lab.deploying.deployed_version import DeployedVersion
from hookrace.lab.disruptions.outage import Outage
from hookrace.recording.recorder import Recorder


class WorkloadDeletion:
    """Does nothing to a server whose deploy tool would not bring it back."""

    def __init__(self, recorder: Recorder, waiter: Waiter, writer: Writer, outage: Outage) -> None:
        self._recorder = recorder
        self._waiter = waiter
        self._writer = writer
        self._outage = outage

    def run(self, version: DeployedVersion, timeout: float) -> bool:
        """Return True if any workload was deleted and created again. Raise WaitFailed if a webhook prevents that."""
        installers, release = version.installers.targeted_installers, version.targeted_release
        servers = [
            server
            for server in version.servers.expected_to_work_in(release)
            if any(installer.recreates(server.ref) for installer in installers)
        ]
        if not servers:
            return False
        self._recorder.open_phase(phases.DELETE_SERVERS, "the webhook servers' workloads are deleted", release=release)
        for server in servers:
            self._writer.delete(server.workload, timeout)
        self._waiter.wait(
            lambda: not any(self._recorder.latest_state(server.workload) for server in servers),
            timeout,
            what="the webhook servers' workloads to be deleted",
            reason="deletion",
        )
        self._outage.wait_until_none_answers(servers, timeout)
        for installer in installers:
            self._recreate(installer, [server for server in servers if installer.recreates(server.ref)], timeout)
        return True

    def _recreate(self, installer: Installer, servers: Sequence[Server], timeout: float) -> None:
        """One attempt decides, because no webhook can answer before the attempt has succeeded."""
        errors = installer.recreate({server.ref for server in servers}, timeout) if servers else []
        if not errors:
            return
        program = installer.tool.display_name
        for error in errors:
            text = f"{program} cannot apply {describe(error.document.obj)}: {error.message}"
            self._recorder.add(
                events.RecreationRefused(
                    text=text, bad=True, program=program, error=error.message, **location_of(error.document)
                )
            )
        raise self._waiter.record_failed_wait(
            f"{program} does not create {describe(servers[0].workload)} again", "recreation", servers[0].workload
        )
