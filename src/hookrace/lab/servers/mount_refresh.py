"""Controls when the kubelet refreshes the Secrets that the servers' pods have mounted."""

from hookrace.core import clock, events
from hookrace.core.kube import dig
from hookrace.driver.waiter import Waiter
from hookrace.driver.writer import Writer
from hookrace.install.plan import Server
from hookrace.lab.servers.server_set import ServerSet
from hookrace.recording.audit import AuditLog
from hookrace.recording.recorder import Recorder

# The kubelet has its own watch on a Secret, which may be behind hookrace's. So each pod is annotated twice.
_TOUCH_AFTER_SECONDS = (0.2, 2)
_LAST_SYNC_SECONDS = 3  # from a pod's turning Ready to the end of the sync that follows


class MountRefresher:
    """Left alone, the kubelet refreshes a mount at its next sync, 60 to 90 s later. Changing the pod forces one."""

    def __init__(self, audit: AuditLog, recorder: Recorder, waiter: Waiter, writer: Writer, servers: ServerSet) -> None:
        self._audit = audit
        self._recorder = recorder
        self._waiter = waiter
        self._writer = writer
        self._servers = servers
        self._touches_due: dict[str, list[float]] = {}  # by the key of each server that has its certificate
        self._last_touch = 0.0

    def refresh_now(self) -> None:
        """Make the kubelet refresh the mounts of every server's pods."""
        self._writer.touch(pod for _, pod in self._servers.pods)

    def reconcile(self) -> float | None:
        """Refresh the pods that mounted their Secret while it was empty, once it holds the certificate."""
        for server in self._servers.working:
            if server.key not in self._touches_due and self._servers.has_certificate(server):
                self._touches_due[server.key] = self._schedule_touches(server)
            due = self._touches_due.get(server.key)
            if due and due[0] <= clock.monotonic():
                due.pop(0)
                self._writer.touch(self._servers.pods_of(server))
                self._last_touch = clock.now()
        return 0.1 if any(self._touches_due.values()) else None

    def wait_out_the_last_sync(self) -> None:
        """Wait until the kubelet has finished the sync that follows a pod's last change."""
        last_change = self._last_touch
        for _, pod in self._servers.pods:
            for condition in dig(pod, "status", "conditions", default=[]):
                if stamp := condition.get("lastTransitionTime"):
                    last_change = max(last_change, self._audit.local_time(stamp) + 1)  # it is rounded down to 1 s
        self._waiter.sleep(_LAST_SYNC_SECONDS - max(clock.now() - last_change, 0))

    def _schedule_touches(self, server: Server) -> list[float]:
        mounts_early = any(credentials.mounts_early for credentials in server.credentials)
        if not mounts_early or not self._servers.pods_of(server):
            return []
        text = f"the pods of {server.name} are annotated, so that the kubelet refreshes their mounts"
        self._recorder.add(events.Action(text=text))
        return [clock.monotonic() + seconds for seconds in _TOUCH_AFTER_SECONDS]
