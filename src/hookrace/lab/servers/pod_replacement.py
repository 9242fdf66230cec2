"""Replaces the webhook servers' pods, and waits for the old pods to be deleted."""

from collections.abc import Iterable

from hookrace.core import events
from hookrace.core.kube import Object, dig
from hookrace.driver.object_waits import ObjectWaits
from hookrace.driver.waiter import Waiter
from hookrace.driver.writer import Writer
from hookrace.install.plan import Server
from hookrace.lab.servers.scheduling import UnschedulablePods
from hookrace.lab.servers.server_set import ServerSet


class PodReplacement:
    """Restarts servers and waits for their old pods to stop. `ServerStartup` waits for the new pods."""

    def __init__(
        self,
        waiter: Waiter,
        writer: Writer,
        object_waits: ObjectWaits,
        servers: ServerSet,
        unschedulable: UnschedulablePods,
    ) -> None:
        self._waiter = waiter
        self._writer = writer
        self._object_waits = object_waits
        self._servers = servers
        self._unschedulable = unschedulable

    def restart(self, timeout: float | None) -> None:
        """Restart the install's servers, as `kubectl rollout restart` does, and wait until the old pods are gone."""
        servers = [server for server in self._servers.expected_to_work if not server.replaces_external_server]

        def current_uids() -> set[str]:
            return _uids(pod for server in servers for pod in self._servers.pods_of(server))

        old_uids = current_uids()
        for server in servers:
            self._writer.restart(server.workload, timeout)
            if dig(self._writer.get(server.workload), "spec", "updateStrategy", "type") == "OnDelete":
                for pod in self._servers.pods_of(server):
                    self._writer.delete(pod, timeout)
        self._waiter.wait(
            lambda: old_uids.isdisjoint(current_uids()),
            timeout,
            what="the old pods to be deleted",
            reason="stop",
            abort_if=self._unschedulable.find_abort_reason,
        )

    def wait_until_terminating(self, pods: Iterable[Object], timeout: float | None) -> None:
        """Wait until each of these pods is terminating or gone."""
        old_uids = _uids(pods)
        self._waiter.wait(
            lambda: old_uids.isdisjoint(_uids(pod for _, pod in self._servers.pods)),
            timeout,
            what="the old pods to start terminating",
            reason="stop",
        )

    def wait_until_none_is_terminating(self, timeout: float | None) -> None:
        self._waiter.wait(
            lambda: not self._servers.has_terminating_pod(), timeout, what="the old pods to be deleted", reason="stop"
        )

    def wait_until_stopped(self, server: Server, reason: events.WaitReason, timeout: float | None) -> None:
        """Wait until the server's pods are gone, or until a write is refused: its webhook may block their removal."""
        self._object_waits.wait_for_pods_to_stop(server.workload, server.selector, reason, timeout)


def _uids(pods: Iterable[Object]) -> set[str]:
    return {dig(pod, "metadata", "uid") for pod in pods}
