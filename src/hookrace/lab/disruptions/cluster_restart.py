"""Restarts a cluster as if all its nodes were replaced.

The node containers keep running, so the firewall rules that isolate the cluster stay in place.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from hookrace.cluster import dns
from hookrace.cluster.api import RequestRefused
from hookrace.core import clock, events, phases
from hookrace.core.errors import InputError, MachineError
from hookrace.core.kube import Object, ObjectRef, describe, dig, reference
from hookrace.driver.connection import Connection
from hookrace.driver.pods import is_running
from hookrace.driver.scope import LabScope
from hookrace.driver.waiter import Waiter
from hookrace.driver.writer import Writer
from hookrace.lab.disruptions.forced_deletion import force_delete
from hookrace.lab.servers.node_scripts import CONTAINER_NAME, signal_matching_script
from hookrace.lab.servers.server_set import ServerSet
from hookrace.lab.servers.server_startup import ServerStartup
from hookrace.recording.pod_events import is_static
from hookrace.recording.recorder import Recorder
from hookrace.recording.system_components import API_SERVER, CONTROLLERS, LEADERS, PROXY, component_blocked_by

# etcd keeps running because it represents the cluster's persistent state. swapper and coredns belong to hookrace.
_CONTAINERS_KEPT_RUNNING = ("etcd", "swapper", "coredns")
# A new node has no iptables rules for Services until kube-proxy runs, so this script deletes them. Calls to a Service
# are then refused immediately. The rules for the API server and for DNS are kept, so that a real image can always reach
# both while it starts.
_DELETE_SERVICE_RULES = """
rules=$(iptables-save -t nat | sed -n '/default.kubernetes:\\|kube-dns:/d; /^-A KUBE-SERVICES -d/s/^-A/-D/p')
printf '*nat\\n%s\\nCOMMIT\\n' "$rules" | iptables-restore -w --noflush
"""
_API_SERVER_SECONDS = 120
# A component whose writes are refused for this long counts as blocked. It retries several times in this period.
_REFUSED_SECONDS = 25


class ClusterRestart:
    """Removes every pod, starts the control plane again, and waits for Kubernetes' own components to come back."""

    def __init__(
        self,
        connection: Connection,
        scope: LabScope,
        recorder: Recorder,
        waiter: Waiter,
        writer: Writer,
        servers: ServerSet,
        startup: ServerStartup,
    ) -> None:
        self._cluster = connection.cluster
        self._health = connection.health
        self._api = connection.unrecorded_api
        self._scope = scope
        self._recorder = recorder
        self._waiter = waiter
        self._writer = writer
        self._servers = servers
        self._startup = startup

    def run(self, timeout: float, while_no_pod_runs: Callable[[], object]) -> None:
        if not self._scope.has_cluster_to_itself:
            raise InputError("restart_cluster would disturb other variants. Declare the scenario with exclusive=True.")
        self._recorder.open_phase(phases.REBOOT, "the cluster is restarted", lane="cluster")
        self._health.expect_disruption()
        self._on_each_node("systemctl stop kubelet")
        self._kill_containers(*(f"{CONTAINER_NAME}=={leader}" for leader in LEADERS))
        self._release_leases()
        self._delete_pods()
        self._kill_all_containers_except(*_CONTAINERS_KEPT_RUNNING, "kube-apiserver")
        while_no_pod_runs()
        first_event_index = len(self._recorder.recorded_events)
        self._restart_api_server(first_event_index)
        for leader in LEADERS:
            self._wait_for(leader, partial(self._holds_its_lease, leader), first_event_index, timeout)
        self._wait_for(
            CONTROLLERS, partial(self._controllers_are_running, first_event_index), first_event_index, timeout
        )
        self._startup.wait_until_up(timeout)
        self._wait_for(PROXY, self._kube_proxy_runs, first_event_index, timeout)

    def _release_leases(self) -> None:
        """Release the leader election Leases, as a graceful shutdown would. Otherwise each new leader waits 15 s."""
        for leader in LEADERS:
            with suppress(RequestRefused):
                self._api.patch(_lease(leader), {"spec": {"holderIdentity": ""}})

    def _delete_pods(self) -> None:
        """Delete all pods except static pods and hookrace's DNS pod.

        The webhook containers are still running, so they can admit the deletions. kube-controller-manager is already
        stopped, so the pods are not replaced.
        """
        for pod in self._api.items(reference("v1", "Pod")):
            if is_static(pod) or ObjectRef.of(pod) == ObjectRef.of(dns.POD):
                continue
            try:
                force_delete(self._api, pod)
            except RequestRefused as refusal:
                text = f"{describe(pod)} cannot be deleted, so it is restarted and not replaced: {refusal.message}"
                self._recorder.add(events.NotTried(text=text, what=f"replacing {describe(pod)}", why="not deleted"))

    def _restart_api_server(self, first_event_index: int) -> None:
        self._health.outage_expected = True
        self._recorder.add(events.ApiDown(lane="cluster", text="every pod is gone, and the API server stops"))
        self._kill_all_containers_except(*_CONTAINERS_KEPT_RUNNING)
        self._on_each_node(f"{_DELETE_SERVICE_RULES}\nsystemctl start kubelet")
        self._wait_for(API_SERVER, self._cluster.api.is_ready, first_event_index, _API_SERVER_SECONDS)
        self._recorder.add(events.ApiUp(lane="cluster", text="the API server answers again"))
        self._health.outage_expected = False

    def _wait_for(self, component: str, is_back: Callable[[], bool], first_event_index: int, timeout: float) -> None:
        """Wait for a Kubernetes component. Raise MachineError if it stays down although no webhook blocked it."""
        began = clock.now()

        def is_blocked_by_webhook() -> bool:
            times = [refusal.t for refusal in self._refusals_of(component, first_event_index) if refusal.t >= began]
            keeps_being_refused = bool(times) and times[-1] - times[0] > _REFUSED_SECONDS
            return keeps_being_refused and not self._servers.has_running_real_server()

        came_back = False

        def is_recovered_or_blocked() -> bool:
            nonlocal came_back
            came_back = is_back()
            return came_back or is_blocked_by_webhook()

        self._waiter.holds_within(timeout, is_recovered_or_blocked, poll=0.5)
        if came_back:
            return
        if not self._refusals_of(component, first_event_index):
            raise MachineError(f"{component} did not come back after the restart")
        about = reference("", "Component", component)
        raise self._waiter.record_failed_wait(
            f"{component} does not recover after the cluster restart", "system", about, waited=clock.now() - began
        )

    def _refusals_of(self, component: str, first_event_index: int) -> list[events.Admission]:
        requests = self._recorder.events(events.Admission, first_event_index)
        return [request for request in requests if component_blocked_by(request) == component]

    def _holds_its_lease(self, leader: str) -> bool:
        return bool(dig(self._api.find(_lease(leader)), "spec", "holderIdentity"))

    def _controllers_are_running(self, first_event_index: int) -> bool:
        """Return True once the DaemonSet controller has tried to create a kube-proxy pod.

        The Lease is not a reliable sign: on a busy node, it is acquired long before the controllers start to work.
        """
        return bool(self._refusals_of(PROXY, first_event_index) or self._kube_proxy_pods())

    def _kube_proxy_runs(self) -> bool:
        if sum(map(is_running, self._kube_proxy_pods())) >= len(self._cluster.record.nodes):
            return True
        # Updating the DaemonSet makes its controller retry immediately, without its backoff.
        self._writer.touch([reference("apps/v1", "DaemonSet", "kube-proxy", "kube-system")])
        return False

    def _kube_proxy_pods(self) -> list[Object]:
        return self._api.items(reference("v1", "Pod", namespace="kube-system"), "k8s-app=kube-proxy")

    def _kill_all_containers_except(self, *names: str) -> None:
        self._kill_containers(",".join([CONTAINER_NAME, *(f"{CONTAINER_NAME}!={name}" for name in names)]))

    def _kill_containers(self, *filters: str) -> None:
        """Kill the containers that match any of these containerd filters."""
        self._on_each_node(signal_matching_script(filters, "KILL"))

    def _on_each_node(self, script: str) -> None:
        for node in self._cluster.record.nodes:
            self._cluster.engine.execute(node, script)


def _lease(leader: str) -> Object:
    return reference("coordination.k8s.io/v1", "Lease", leader, "kube-system")
