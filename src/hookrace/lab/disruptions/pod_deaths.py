"""Kills the pods of an install's webhook servers, and keeps their replacements from starting for a while.

The workloads are not changed, because some servers take zero replicas for an uninstall, and remove their webhooks.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from hookrace.cluster.api import RequestRefused
from hookrace.core.errors import InputError
from hookrace.core.kube import Object, describe, dig
from hookrace.driver.background import BackgroundTasks
from hookrace.driver.connection import Connection
from hookrace.driver.pods import node_of
from hookrace.driver.scope import LabScope
from hookrace.driver.waiter import Waiter
from hookrace.install.plan import Server
from hookrace.lab.deploying.deployed_version import DeployedVersion
from hookrace.lab.disruptions.forced_deletion import force_delete
from hookrace.lab.disruptions.outage import Outage
from hookrace.lab.servers.node_scripts import (
    CONTAINER_NAME,
    container_id,
    kill_script,
    running_container_ids,
    signal_matching_script,
    signal_script,
)
from hookrace.lab.servers.server_set import ServerSet
from hookrace.recording.recorder import Recorder
from hookrace.stand_ins import StandIns
from hookrace.stand_ins.pod_swapping.pod_webhook import HOLD_CONTAINER

# How long the workloads' controllers get to report that the pods are gone. A webhook may refuse that report.
_STATUS_SECONDS = 5


class PodDeaths:
    """An outage as users meet it. It works alike for stand-ins and for real images."""

    def __init__(
        self,
        connection: Connection,
        scope: LabScope,
        recorder: Recorder,
        waiter: Waiter,
        background: BackgroundTasks,
        stand_ins: StandIns,
        outage: Outage,
    ) -> None:
        self._connection = connection
        self._scope = scope
        self._recorder = recorder
        self._waiter = waiter
        self._background = background
        self._stand_ins = stand_ins
        self._outage = outage

    @contextmanager
    def lasting(self, version: DeployedVersion, timeout: float | None) -> Iterator[None]:
        """Keep the servers of the release under test down for as long as the block lasts."""
        if not self._scope.has_cluster_to_itself:
            raise InputError("pods_killed would disturb other variants. Declare the scenario with exclusive=True.")
        servers = version.servers.expected_to_work_in(version.targeted_release)
        own = [server for server in servers if not server.replaces_external_server]
        external = [server for server in servers if server.replaces_external_server]
        with self._waiter.blocking_call(has_own_timeout=True):
            self._stand_ins.hold_new_pods(server.workload for server in own)
            self._outage.open_phase(version.targeted_release)
            self._outage.set_running(external, timeout, on=False)
            pods = [pod for server in own for pod in version.servers.active_pods_of(server)]
            self._kill(pods)
        version.pod_replacement.wait_until_terminating(pods, timeout)
        self._waiter.holds_within(_STATUS_SECONDS, lambda: not any(map(self._has_ready_replicas, own)))
        self._outage.wait_until_calls_fail(servers, timeout)
        yield
        self._stand_ins.hold_new_pods([])
        self._outage.set_running(external, timeout, on=True)
        self._background.start_controller(partial(self._release_held_pods, version.servers))

    def _kill(self, pods: Sequence[Object]) -> None:
        """Delete the pods and kill their containers, all at once as far as any controller can tell.

        Every server must still answer while the pods are deleted, since its own webhook may be asked. And none may
        answer when the first replacement is created, or else a webhook that blocks its own pods would go unnoticed.
        """
        api, engine = self._connection.unrecorded_api, self._connection.cluster.engine
        self._signal_kubelets_and_controllers("STOP")
        try:
            for pod in pods:
                try:
                    force_delete(api, pod)
                except RequestRefused as refusal:
                    text = f"{describe(pod)} cannot be deleted: {refusal.message}"
                    raise self._waiter.record_failed_wait(text, "stop", pod) from None
            for pod in pods:
                if containers := running_container_ids(pod):
                    engine.execute(node_of(pod), kill_script(containers))
        finally:
            self._signal_kubelets_and_controllers("CONT")

    def _signal_kubelets_and_controllers(self, signal: str) -> None:
        cluster = self._connection.cluster
        signal_controllers = signal_matching_script([f"{CONTAINER_NAME}==kube-controller-manager"], signal)
        script = f"systemctl kill --kill-who=main -s {signal} kubelet\n{signal_controllers}"
        for node in cluster.record.nodes:
            cluster.engine.execute(node, script)

    def _has_ready_replicas(self, server: Server) -> bool:
        status = dig(self._recorder.latest_state(server.workload), "status")
        return bool(dig(status, "readyReplicas") or dig(status, "numberReady"))

    def _release_held_pods(self, servers: ServerSet) -> None:
        """End each holding init container. A pod may reach that container only after the outage has ended."""
        for _, pod in servers.pods:
            for status in dig(pod, "status", "initContainerStatuses", default=[]):
                if status["name"] == HOLD_CONTAINER and dig(status, "state", "running"):
                    script = f"{signal_script(container_id(status), 'SIGTERM')} 2>/dev/null || true"
                    self._connection.cluster.engine.execute(node_of(pod), script)
