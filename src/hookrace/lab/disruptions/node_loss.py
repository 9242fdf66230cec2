"""Kills a worker node that runs webhook servers, and waits until Kubernetes marks the node as unreachable."""

from collections import Counter

from hookrace.cluster.cluster import Cluster
from hookrace.core import events, phases
from hookrace.core.errors import InputError, MachineError
from hookrace.core.kube import Object, dig, has_condition, reference
from hookrace.driver.pods import node_of
from hookrace.driver.waiter import Waiter
from hookrace.driver.writer import Writer
from hookrace.lab.disruptions.cordon import cordoned
from hookrace.lab.probing.answer_wait import AnswerWait
from hookrace.lab.probing.prober import Prober
from hookrace.lab.probing.traffic import ProbeTraffic
from hookrace.lab.servers.pod_replacement import PodReplacement
from hookrace.lab.servers.server_set import ServerPod, ServerSet
from hookrace.lab.servers.server_startup import ServerStartup
from hookrace.recording.recorder import Recorder
from hookrace.recording.system_components import CONTROLLERS, component_blocked_by

_REQUESTS_PER_SECOND = 8
# kube-controller-manager marks a node as unreachable after 40 or 50 s, depending on its version.
_NODE_UNREACHABLE_SECONDS = 120
# Time for the EndpointSlices and kube-proxy to be updated, and for a call on a dead connection to time out.
_SETTLE_SECONDS = 20
_UNREACHABLE_TAINT = "node.kubernetes.io/unreachable"


class NodeLoss:
    """Moves one pod of every webhook server to the same worker node, and then kills that node.

    The scheduler could produce this placement on any cluster, and it lets a single node failure test all servers.
    """

    def __init__(
        self,
        cluster: Cluster,
        recorder: Recorder,
        waiter: Waiter,
        writer: Writer,
        servers: ServerSet,
        startup: ServerStartup,
        replacement: PodReplacement,
        prober: Prober,
        answers: AnswerWait,
        traffic: ProbeTraffic,
    ) -> None:
        self._cluster = cluster
        self._recorder = recorder
        self._waiter = waiter
        self._writer = writer
        self._servers = servers
        self._startup = startup
        self._replacement = replacement
        self._prober = prober
        self._answers = answers
        self._traffic = traffic

    def run(self, timeout: float) -> None:
        """Kill the node while test requests are sent. Later waits skip the servers, which may never recover."""
        if len(self._cluster.workers) < 2:
            raise InputError(
                "lose_a_node needs at least two worker nodes, so that one "
                "survives. Declare the scenario with workers=2."
            )
        node = max(self._cluster.workers, key=lambda worker: len(self._server_keys_on(worker)))
        self._move_a_pod_of_each_server_to(node, timeout)
        self._answers.wait([], timeout, patience=None)
        with self._traffic.sending(_REQUESTS_PER_SECOND):
            self._kill(node)
            self._wait_until_marked_as_lost()
            self._waiter.holds_within(_SETTLE_SECONDS, lambda: not self._has_ready_pod(node))
            self._waiter.holds_within(_SETTLE_SECONDS, self._survivors_answer, poll=0.5)
        self._servers.give_up_on([server.key for server in self._servers.expected_to_work])

    def _wait_until_marked_as_lost(self) -> None:
        first_event_index = len(self._recorder.recorded_events)
        with self._waiter.blocking_call(has_own_timeout=True), self._waiter.measuring("the node to be marked as lost"):
            if self._waiter.holds_within(
                _NODE_UNREACHABLE_SECONDS, lambda: self._recorder.events(events.NodeMarkedLost)
            ):
                return
        requests = self._recorder.events(events.Admission, first_event_index)
        if not any(component_blocked_by(request) == CONTROLLERS for request in requests):
            raise MachineError(f"Kubernetes did not mark the node as lost within {_NODE_UNREACHABLE_SECONDS} s")
        raise self._waiter.record_failed_wait(
            f"{CONTROLLERS} is blocked by a webhook, and does not mark the node as lost",
            "system",
            reference("", "Component", CONTROLLERS),
            waited=_NODE_UNREACHABLE_SECONDS,
        )

    def _move_a_pod_of_each_server_to(self, node: str, timeout: float) -> None:
        present = self._server_keys_on(node)
        pods_to_move = {
            server.key: pod
            for server, pod in self._servers.pods
            if server.key not in present and not server.replaces_external_server
        }
        other_workers = [worker for worker in self._cluster.workers if worker != node]
        for pod in pods_to_move.values():
            with cordoned(self._recorder, self._writer, other_workers):
                self._writer.delete(pod, timeout)
                self._replacement.wait_until_terminating([pod], timeout)
                self._waiter.holds_within(_SETTLE_SECONDS, self._are_all_scheduled)
            self._startup.wait_until_up(timeout)
        self._replacement.wait_until_none_is_terminating(timeout)

    def _kill(self, node: str) -> None:
        tolerated = {server.key: _toleration_seconds(pod) for server, pod in self._pods_on(node)}
        self._recorder.open_phase(phases.LOSE_NODE, f"{node} is about to be killed", lane="cluster")
        self._cluster.kill_worker(node)
        text = f"node {node} stops without warning"
        self._recorder.add(
            events.NodeLost(lane="cluster", text=text, bad=True, servers=list(tolerated), tolerated=tolerated)
        )

    def _survivors_answer(self) -> bool:
        """Return True if the webhooks of all servers that still have a Ready pod answer."""
        survivors = [server for server, pod in self._servers.pods if has_condition(pod, "Ready")]
        return self._prober.all_answer({key for server in survivors for key in server.webhook_keys})

    def _are_all_scheduled(self) -> bool:
        scheduled = Counter(server.key for server, pod in self._servers.pods if node_of(pod))
        return all(scheduled[server.key] >= server.replicas for server in self._servers.expected_to_work)

    def _has_ready_pod(self, node: str) -> bool:
        return any(has_condition(pod, "Ready") for _, pod in self._pods_on(node))

    def _server_keys_on(self, node: str) -> set[str]:
        return {server.key for server, _ in self._pods_on(node)}

    def _pods_on(self, node: str) -> list[ServerPod]:
        return [server_pod for server_pod in self._servers.pods if node_of(server_pod.pod) == node]


def _toleration_seconds(pod: Object) -> float | None:
    """Return the seconds until a pod is evicted from an unreachable node, or None if it is never evicted.

    The first matching toleration applies.
    """
    for toleration in dig(pod, "spec", "tolerations", default=[]):
        if toleration.get("key", "") in ("", _UNREACHABLE_TAINT) and toleration.get("effect", "") in ("", "NoExecute"):
            seconds: float | None = toleration.get("tolerationSeconds")
            return seconds
    return 0
