"""Detects that an install's servers cannot start, so that a wait can end well before its timeout."""

from hookrace.driver.waiter import AbortCheck, AbortReason
from hookrace.lab.servers.crash_loops import find_crash_loop
from hookrace.lab.servers.jobs import InstallJobs
from hookrace.lab.servers.port_scanner import PortScanner
from hookrace.lab.servers.scheduling import UnschedulablePods
from hookrace.lab.servers.server_set import ServerSet
from hookrace.recording.recorder import Recorder


class CrashLoops:
    """Looks only for a server in a crash loop."""

    def __init__(self, recorder: Recorder, servers: ServerSet) -> None:
        self._recorder = recorder
        self._servers = servers

    def abort_check(self, timeout: float | None) -> AbortCheck | None:
        """Return the `abort_if` for a wait. Return None if the wait has no timeout, so that it runs to the deadline."""
        return None if timeout is None else self.find_abort_reason

    def find_abort_reason(self) -> AbortReason | None:
        """Return why the servers cannot start, if that is known."""
        return find_crash_loop(self._recorder, self._servers)


class StartupFailures(CrashLoops):
    """Looks for crash loops, unschedulable pods, and Jobs that keep failing."""

    def __init__(
        self,
        recorder: Recorder,
        servers: ServerSet,
        ports: PortScanner,
        unschedulable: UnschedulablePods,
        jobs: InstallJobs,
    ) -> None:
        super().__init__(recorder, servers)
        self._ports = ports
        self._unschedulable = unschedulable
        self._jobs = jobs

    def find_abort_reason(self) -> AbortReason | None:
        """Return why the servers cannot start, if that is known. A failing Job raises NotInstallable instead."""
        self._ports.scan_if_due()  # so that the timeline shows the open ports, should the wait fail
        if abort := super().find_abort_reason() or self._unschedulable.find_abort_reason():
            return abort
        self._jobs.raise_if_failing()
        return None
