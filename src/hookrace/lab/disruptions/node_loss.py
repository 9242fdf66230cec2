"""Kills a worker that runs the servers, and waits until Kubernetes has noticed."""

from collections import Counter

from hookrace.cluster.cluster import Cluster
from hookrace.core import events, phases
from hookrace.core.errors import InputError
from hookrace.core.kube import Object, dig, has_condition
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

_REQUESTS_PER_SECOND = 8
_MARKING_SECONDS = 120  # kube-controller-manager waits 40 or 50 s, depending on its version
# For the endpoints and kube-proxy to follow, and for a call on a dead connection to time out.
_SETTLE_SECONDS = 20
_UNREACHABLE_TAINT = "node.kubernetes.io/unreachable"


class NodeLoss:
    """First gathers a pod of every server on one worker, as may happen on any cluster. One loss then tests them all."""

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
        """Kill the worker under steady requests. Afterwards, nothing waits for the servers."""
        if len(self._cluster.workers) < 2:
            raise InputError("lose_a_node needs a node that is left. Declare the scenario with workers=2.")
        node = max(self._cluster.workers, key=lambda worker: len(self._server_keys_on(worker)))
        self._gather_on(node, timeout)
        self._answers.wait([], timeout, patience=None)
        with self._traffic.sending(_REQUESTS_PER_SECOND):
            self._kill(node)
            self._waiter.wait(
                lambda: self._recorder.events(events.NodeMarkedLost),
                _MARKING_SECONDS,
                what="Kubernetes to mark the node as lost",
                reason="event",
            )
            self._waiter.holds_within(_SETTLE_SECONDS, lambda: not self._has_ready_pod(node))
            self._waiter.holds_within(_SETTLE_SECONDS, self._survivors_answer, poll=0.5)
        self._servers.leave_out([server.key for server in self._servers.working])

    def _gather_on(self, node: str, timeout: float) -> None:
        present = self._server_keys_on(node)
        pods_to_move = {
            server.key: pod for server, pod in self._servers.pods if server.key not in present and not server.added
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
        self._cluster.kill(node)
        text = f"{node} stops with no warning"
        self._recorder.add(
            events.NodeLost(lane="cluster", text=text, bad=True, servers=list(tolerated), tolerated=tolerated)
        )

    def _survivors_answer(self) -> bool:
        """Return True if every webhook answers whose server still has a Ready pod."""
        survivors = [server for server, pod in self._servers.pods if has_condition(pod, "Ready")]
        return self._prober.all_answer({key for server in survivors for key in server.webhooks})

    def _are_all_scheduled(self) -> bool:
        scheduled = Counter(server.key for server, pod in self._servers.pods if node_of(pod))
        return all(scheduled[server.key] >= server.replicas for server in self._servers.working)

    def _has_ready_pod(self, node: str) -> bool:
        return any(has_condition(pod, "Ready") for _, pod in self._pods_on(node))

    def _server_keys_on(self, node: str) -> set[str]:
        return {server.key for server, _ in self._pods_on(node)}

    def _pods_on(self, node: str) -> list[ServerPod]:
        return [server_pod for server_pod in self._servers.pods if node_of(server_pod.pod) == node]


def _toleration_seconds(pod: Object) -> float | None:
    """Return how long a pod stays on an unreachable node, or None for ever. The first matching toleration counts."""
    for toleration in dig(pod, "spec", "tolerations", default=[]):
        if toleration.get("key", "") in ("", _UNREACHABLE_TAINT) and toleration.get("effect", "") in ("", "NoExecute"):
            seconds: float | None = toleration.get("tolerationSeconds")
            return seconds
    return 0
