"""Restarts a cluster as when all its nodes are replaced. The nodes' containers stay, and so does their network seal."""

import shlex
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from hookrace.cluster import dns
from hookrace.cluster.api import Refused
from hookrace.core import clock, events, phases
from hookrace.core.errors import InputError, MachineError
from hookrace.core.kube import Object, ObjectRef, annotations_of, describe, dig, reference
from hookrace.driver.connection import Connection
from hookrace.driver.pods import is_running
from hookrace.driver.scope import LabScope
from hookrace.driver.waiter import Waiter
from hookrace.driver.writer import Writer
from hookrace.lab.servers.server_set import ServerSet
from hookrace.lab.servers.server_startup import ServerStartup
from hookrace.recording.recorder import Recorder
from hookrace.recording.system_components import API_SERVER, CONTROLLERS, LEADERS, PROXY, component_blocked_by

# etcd stands for the cluster's disk. The other two containers are hookrace's own.
_SPARED_CONTAINERS = ("etcd", "swapper", "coredns")
_CONTAINER_NAME = 'labels."io.kubernetes.container.name"'
# A new node has no rule for any Service until kube-proxy runs, and here a call is then refused at once. The rules for
# the API server and for DNS stay, so that chance does not decide whether a real program finds those as it starts.
_DELETE_SERVICE_RULES = """
rules=$(iptables-save -t nat | sed -n '/default.kubernetes:\\|kube-dns:/d; /^-A KUBE-SERVICES -d/s/^-A/-D/p')
printf '*nat\\n%s\\nCOMMIT\\n' "$rules" | iptables-restore -w --noflush
"""
_API_SERVER_SECONDS = 120
_REFUSED_SECONDS = 25  # a component repeats a refused write several times in this long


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

    def run(self, timeout: float) -> None:
        if not self._scope.exclusive:
            raise InputError("restart_cluster would disturb other variants. Declare the scenario with exclusive=True.")
        self._recorder.open_phase(phases.REBOOT, "the cluster is restarted", lane="cluster")
        self._health.expect_harm()
        self._on_each_node("systemctl stop kubelet")
        self._kill_containers(*(f"{_CONTAINER_NAME}=={leader}" for leader in LEADERS))
        self._release_leases()
        self._delete_pods()
        seen = len(self._recorder.observed)
        self._restart_api_server(seen)
        for leader in LEADERS:
            self._wait_for(leader, partial(self._holds_its_lease, leader), seen, timeout)
        self._wait_for(CONTROLLERS, partial(self._controllers_work, seen), seen, timeout)
        self._startup.wait_until_up(timeout)
        self._wait_for(PROXY, self._kube_proxy_runs, seen, timeout)

    def _release_leases(self) -> None:
        """Do as a leader does that shuts down. Its successor would otherwise wait 15 s."""
        for leader in LEADERS:
            with suppress(Refused):
                self._api.patch(_lease(leader), {"spec": {"holderIdentity": ""}})

    def _delete_pods(self) -> None:
        """The pods' programs still run, so the webhooks admit this. No controller runs that would replace the pods."""
        for pod in self._api.items(reference("v1", "Pod")):
            if "kubernetes.io/config.mirror" in annotations_of(pod) or ObjectRef.of(pod) == ObjectRef.of(dns.POD):
                continue
            try:
                if dig(pod, "metadata", "finalizers"):
                    self._api.patch(pod, {"metadata": {"finalizers": None}})
                self._api.request("DELETE", self._api.path(pod), query={"gracePeriodSeconds": 0})
            except Refused as refusal:
                if refusal.code != 404:
                    text = f"{describe(pod)} cannot be deleted, so it only starts again: {refusal.message}"
                    self._recorder.add(events.NotTried(text=text, what=f"replacing {describe(pod)}", why="not deleted"))

    def _restart_api_server(self, seen: int) -> None:
        self._health.outage_expected = True
        self._recorder.add(events.ApiDown(lane="cluster", text="every pod is gone, and the API server stops"))
        not_spared = [f"{_CONTAINER_NAME}!={name}" for name in _SPARED_CONTAINERS]
        self._kill_containers(",".join([_CONTAINER_NAME, *not_spared]))
        self._on_each_node(f"{_DELETE_SERVICE_RULES}\nsystemctl start kubelet")
        self._wait_for(API_SERVER, self._cluster.api.is_ready, seen, _API_SERVER_SECONDS)
        self._recorder.add(events.ApiUp(lane="cluster", text="the API server answers again"))
        self._health.outage_expected = False

    def _wait_for(self, component: str, is_back: Callable[[], bool], seen: int, timeout: float) -> None:
        """Wait for a component. If it stays down although no webhook refused its writes, the machine is at fault."""
        began = clock.now()

        def is_held_down() -> bool:
            times = [refusal.t for refusal in self._refusals_of(component, seen) if refusal.t >= began]
            keeps_being_refused = bool(times) and times[-1] - times[0] > _REFUSED_SECONDS
            return keeps_being_refused and not self._servers.has_running_real_server()

        came_back = False

        def has_settled() -> bool:
            nonlocal came_back
            came_back = is_back()
            return came_back or is_held_down()

        self._waiter.holds_within(timeout, has_settled, poll=0.5)
        if came_back:
            return
        if not self._refusals_of(component, seen):
            raise MachineError(f"{component} did not come back after the restart")
        about = reference("", "Component", component)
        raise self._waiter.give_up(f"{component} does not come back", "system", about, waited=clock.now() - began)

    def _refusals_of(self, component: str, seen: int) -> list[events.Admission]:
        requests = self._recorder.events(events.Admission, seen)
        return [request for request in requests if component_blocked_by(request) == component]

    def _holds_its_lease(self, leader: str) -> bool:
        return bool(dig(self._api.find(_lease(leader)), "spec", "holderIdentity"))

    def _controllers_work(self, seen: int) -> bool:
        """Return True once a pod of kube-proxy is requested. On a busy node, the lease is held long before that."""
        return bool(self._refusals_of(PROXY, seen) or self._kube_proxy_pods())

    def _kube_proxy_runs(self) -> bool:
        if sum(map(is_running, self._kube_proxy_pods())) >= len(self._cluster.record.nodes):
            return True
        self._writer.touch([reference("apps/v1", "DaemonSet", "kube-proxy", "kube-system")])  # to end its backoff
        return False

    def _kube_proxy_pods(self) -> list[Object]:
        return self._api.items(reference("v1", "Pod", namespace="kube-system"), "k8s-app=kube-proxy")

    def _kill_containers(self, *filters: str) -> None:
        """Kill the containers that match any of these containerd filters."""
        listing = f"ctr -n k8s.io containers ls -q {shlex.join(filters)}"
        self._on_each_node(f"for id in $({listing}); do ctr -n k8s.io tasks kill -s KILL $id 2>/dev/null || true; done")

    def _on_each_node(self, script: str) -> None:
        for node in self._cluster.record.nodes:
            self._cluster.engine.execute(node, script)


def _lease(leader: str) -> Object:
    return reference("coordination.k8s.io/v1", "Lease", leader, "kube-system")
