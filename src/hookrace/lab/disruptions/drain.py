"""Evicts the servers' pods, as `kubectl drain` does."""

from collections.abc import Sequence

from hookrace.cluster.api import RequestRefused
from hookrace.core import events, phases
from hookrace.core.kube import Object, describe, dig, has_condition, labels_of, reference
from hookrace.driver.connection import Connection
from hookrace.driver.pods import is_terminating, node_of
from hookrace.driver.retry import Retry
from hookrace.driver.waiter import Waiter
from hookrace.driver.writer import Writer
from hookrace.install.plan import Server
from hookrace.install.probes import body_of
from hookrace.lab.disruptions.cordon import cordoned
from hookrace.lab.servers.pod_replacement import PodReplacement
from hookrace.lab.servers.server_set import ServerPod, ServerSet
from hookrace.lab.servers.server_startup import ServerStartup
from hookrace.manifests.selectors import selector_matches
from hookrace.recording.pod_events import why_unschedulable
from hookrace.recording.recorder import Recorder

_RETRY_SECONDS = 1
# Give up after this many consecutive rounds in which all evictions were refused although all replicas were Ready.
_MAX_REFUSED_ROUNDS = 3


class Drain:
    """Drains the worker nodes one at a time.

    On a single-node cluster, the node is not cordoned, so the replacement pods are scheduled on the same node.
    """

    def __init__(
        self,
        connection: Connection,
        recorder: Recorder,
        waiter: Waiter,
        writer: Writer,
        servers: ServerSet,
        startup: ServerStartup,
        replacement: PodReplacement,
    ) -> None:
        self._api = connection.api
        self._workers = connection.cluster.workers
        self._recorder = recorder
        self._waiter = waiter
        self._writer = writer
        self._servers = servers
        self._startup = startup
        self._replacement = replacement

    def run(self, timeout: float | None) -> None:
        """Return once each pod has been evicted, or its eviction has been recorded as permanently refused."""
        self._recorder.open_phase(phases.EVICT, "the webhook pods are evicted")
        if not self._workers:
            self._evict(self._servers.pods, timeout)
        for node in self._workers:
            pods = [server_pod for server_pod in self._servers.pods if node_of(server_pod.pod) == node]
            if not pods:
                continue
            with cordoned(self._recorder, self._writer, [node]):
                self._evict(pods, timeout)
                self._replacement.wait_until_none_is_terminating(timeout)
            self._startup.wait_until_up(timeout)

    def _evict(self, pods: Sequence[ServerPod], timeout: float | None) -> None:
        """Request all evictions at once, and repeat those that are refused."""
        remaining = [
            ServerPod(server, pod)
            for server, pod in pods
            if server.kind != "DaemonSet" and not server.replaces_external_server
        ]
        evicted: list[Object] = []
        refused_rounds = 0

        def attempt() -> bool:
            nonlocal remaining, refused_rounds
            at_full_strength = all(self._is_at_full_strength(server) for server, _ in remaining)
            results = [(server_pod, self._request_eviction(server_pod.pod)) for server_pod in remaining]
            evicted.extend(server_pod.pod for server_pod, error in results if not error)
            remaining = [server_pod for server_pod, error in results if error]
            is_refused_at_full_strength = at_full_strength and len(remaining) == len(results)
            refused_rounds = refused_rounds + 1 if is_refused_at_full_strength else 0
            if refused_rounds < _MAX_REFUSED_ROUNDS:
                return not remaining
            for server_pod, error in results:
                self._record_refusal(server_pod, error)
            return True

        what = "the webhook pods to be evicted"
        self._waiter.wait(Retry(attempt, _RETRY_SECONDS).poll, timeout, what=what, reason="stop", poll=0.05)
        self._replacement.wait_until_terminating(evicted, timeout)

    def _request_eviction(self, pod: Object) -> str:
        """Return the API server's error, or an empty string if the pod is evicted or already gone."""
        try:
            self._api.request("POST", self._api.path(pod, "eviction"), body_of(pod, "eviction"), retry=False)
        except RequestRefused as refusal:
            return "" if refusal.code == 404 else refusal.message
        return ""

    def _record_refusal(self, server_pod: ServerPod, error: str) -> None:
        server, pod = server_pod
        self._recorder.add(
            events.EvictionRefused(
                lane="webhook",
                text=f"{describe(pod)} cannot be evicted: {error}",
                bad=True,
                server=server.key,
                error=error,
                has_no_room=any(map(why_unschedulable, self._list_active_pods(server))),
                **events.about(pod),
            )
        )

    def _is_at_full_strength(self, server: Server) -> bool:
        """Return True if every schedulable replica is Ready, and the PodDisruptionBudgets' status reflects that."""
        pods = self._list_active_pods(server)
        ready = sum(has_condition(pod, "Ready") for pod in pods)
        unschedulable = sum(bool(why_unschedulable(pod)) for pod in pods)
        if not pods or ready + unschedulable < server.replicas:
            return False
        for budget in self._api.items(reference("policy/v1", "PodDisruptionBudget", namespace=server.namespace)):
            applies = "selector" in budget["spec"] and selector_matches(budget["spec"]["selector"], labels_of(pods[0]))
            is_behind = dig(budget, "status", "currentHealthy", default=0) < ready
            if applies and (is_behind or dig(budget, "status", "disruptedPods")):
                return False
        return True

    def _list_active_pods(self, server: Server) -> list[Object]:
        """List the server's pods through the API, because the watch may not show a recent eviction yet."""
        pods = self._api.items(reference("v1", "Pod", namespace=server.namespace))
        return [pod for pod in pods if selector_matches(server.selector, labels_of(pod)) and not is_terminating(pod)]
