"""Ends the discovery of webhooks early if the only workloads that are not up cannot even start a container."""

from collections.abc import Callable

from hookrace.core import clock
from hookrace.core.kube import Object
from hookrace.driver.pods import container_statuses
from hookrace.driver.waiter import AbortReason
from hookrace.lab.servers.server_set import ServerSet
from hookrace.lab.servers.startup_failures import CrashLoops
from hookrace.recording.recorder import Recorder

# The kubelet retries a mount after 8, 16 and 32 s, so this is enough for a Secret that a server has just written.
_SECONDS_AFTER_REGISTRATION = 35


class BlockedWorkloads(CrashLoops):
    """Looks for crash loops, and for a pod that stays Pending long after webhooks have been registered.

    Such a pod may mount a Secret that nothing writes. The wait for it would last as long as the slowest startupProbe.
    """

    def __init__(self, recorder: Recorder, workloads: ServerSet, has_registered: Callable[[], object]) -> None:
        super().__init__(recorder, workloads)
        self._has_registered = has_registered
        self._registered_at: float | None = None

    def find_abort_reason(self) -> AbortReason | None:
        if self._registered_at is None and self._has_registered():
            self._registered_at = clock.monotonic()
        if self._registered_at is not None and clock.monotonic() - self._registered_at > _SECONDS_AFTER_REGISTRATION:
            for workload in self._servers.expected_to_work:
                pods = self._servers.active_pods_of(workload)
                if pods and all(map(_has_started_no_container, pods)):
                    return AbortReason(f"no pod of {workload.name} starts", "ready", workload.workload)
        return super().find_abort_reason()


def _has_started_no_container(pod: Object) -> bool:
    return all("waiting" in status["state"] and not status["restartCount"] for status in container_statuses(pod))
