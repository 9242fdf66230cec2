"""Detects a webhook pod that cannot be scheduled, when nothing in progress could make room for it."""

from hookrace.core import clock, events
from hookrace.core.kube import ObjectRef, dig, has_condition
from hookrace.driver.pods import node_of
from hookrace.driver.waiter import AbortReason
from hookrace.install.plan import Server
from hookrace.lab.servers.server_set import ServerSet
from hookrace.recording.recorder import Recorder

_STANDSTILL_SECONDS = 10


class UnschedulablePods:
    """Detects unschedulable pods.

    Call `find_abort_reason` repeatedly during a wait, because it tracks when the free room on the nodes could
    last have changed.
    """

    def __init__(self, recorder: Recorder, servers: ServerSet) -> None:
        self._recorder = recorder
        self._servers = servers
        self._last_change = 0.0

    def find_abort_reason(self) -> AbortReason | None:
        """Return an AbortReason if a pod has been unschedulable for a while in which nothing changed."""
        failures = self._recorder.events(events.PodUnschedulable)
        if not failures:
            return None
        if self._servers.has_terminating_pod() or self._has_cordoned_node():
            self._last_change = clock.now()
        for server, pod in self._servers.pods:
            pod_failures = [failure for failure in failures if failure.ref == ObjectRef.of(pod)]
            # Too little memory or CPU for a real image is a limit of the test machine, and not a fault of the install.
            if not pod_failures or node_of(pod) or pod_failures[-1].lacks_resources:
                continue
            if self._has_starting_pod(server):  # once that pod is Ready, the rollout removes an old one
                self._last_change = clock.now()
            unchanged_for = clock.now() - max(pod_failures[0].t, self._last_change)
            if unchanged_for > _STANDSTILL_SECONDS + server.lifecycle.min_ready_seconds:
                return AbortReason(
                    f"a pod of {server.name} cannot be scheduled on any node", "no-room", server.workload
                )
        return None

    def _has_cordoned_node(self) -> bool:
        return any(dig(node, "spec", "unschedulable") for node in self._recorder.objects_of_kind("Node"))

    def _has_starting_pod(self, server: Server) -> bool:
        return any(node_of(pod) and not has_condition(pod, "Ready") for pod in self._servers.active_pods_of(server))
