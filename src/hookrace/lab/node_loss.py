"""Kills a worker that runs the servers, and waits until Kubernetes has noticed."""

from collections import Counter
from collections.abc import Sequence

from hookrace.core import events
from hookrace.core.errors import InputError
from hookrace.core.kube import Object, dig, has_condition
from hookrace.install.plan import Server
from hookrace.lab import traffic
from hookrace.lab.deployed import Deployed
from hookrace.lab.draining import cordoned
from hookrace.lab.parts import Parts

_PER_SECOND = 8
_MARKING_SECONDS = 120  # kube-controller-manager waits 40 or 50 s, by its version
# For the endpoints and kube-proxy to follow, and for a call on a dead connection to time out.
_SETTLE_SECONDS = 20
_UNREACHABLE = "node.kubernetes.io/unreachable"


class NodeLoss:
    def __init__(self, parts: Parts, deployed: Deployed) -> None:
        if len(parts.state.cluster.workers) < 2:
            raise InputError("lose_a_node needs a node that is left. Declare the scenario with workers=2.")
        self._parts, self._state, self._deployed, self._servers = parts, parts.state, deployed, deployed.servers

    def run(self, timeout: float) -> None:
        state, prober = self._state, self._deployed.prober
        node = self._gather(timeout)
        self._deployed.prober.wait_until_answering([], timeout, None)
        lost = self._pods_on(node)
        with traffic.of_probes(state, self._deployed, prober.fewest(), _PER_SECOND):
            state.record(events.Action(lane="cluster", text=f"{node} is about to be killed", verb="lose"))
            state.cluster.kill(node)
            tolerated = {server.key: _tolerated(pod) for server, pod in lost}
            text = f"{node} stops with no warning"
            state.record(
                events.NodeLost(lane="cluster", text=text, bad=True, servers=list(tolerated), tolerated=tolerated)
            )
            marked = lambda: state.recorder.of(events.NodeMarkedLost)  # noqa: E731
            state.wait(marked, "Kubernetes to mark the node as lost", "event", timeout=_MARKING_SECONDS)
            state.within(
                _SETTLE_SECONDS, lambda: not any(has_condition(pod, "Ready") for _, pod in self._pods_on(node))
            )
            state.within(_SETTLE_SECONDS, self._is_settled, poll=0.5)
        for server in self._servers.working:
            self._servers.leave_out(server)

    def _is_settled(self) -> bool:
        """All answer that still have a pod that is Ready."""
        up = {key for server, pod in self._servers.pods if has_condition(pod, "Ready") for key in server.webhooks}
        return self._deployed.prober.all_answer(up)

    def _gather(self, timeout: float) -> str:
        """One worker then has a pod of each server, as it may have on any cluster. So one loss tests them all."""
        workers = self._state.cluster.workers
        counts = Counter(
            node for _, node in {(server.key, dig(pod, "spec", "nodeName")) for server, pod in self._servers.pods}
        )
        node = max(workers, key=lambda each: counts[each])
        there = {server.key for server, _ in self._pods_on(node)}
        movers = list(
            {
                server.key: pod for server, pod in self._servers.pods if server.key not in there and not server.added
            }.values()
        )
        for pod in movers:
            with cordoned(self._state, [each for each in workers if each != node]):
                self._parts.writer.delete(pod, timeout)
                self._servers.wait_until_replaced([pod], timeout)
                self._state.within(_SETTLE_SECONDS, self._are_all_placed)
            self._servers.wait_until_up(timeout)
        self._servers.wait_until_none_is_stopping(timeout)
        return node

    def _are_all_placed(self) -> bool:
        placed = Counter(server.key for server, pod in self._servers.pods if dig(pod, "spec", "nodeName"))
        return all(placed[each.key] >= each.replicas for each in self._servers.working)

    def _pods_on(self, node: str) -> Sequence[tuple[Server, Object]]:
        return [(server, pod) for server, pod in self._servers.pods if dig(pod, "spec", "nodeName") == node]


def _tolerated(pod: Object) -> float | None:
    """For how long it stays on a node that is marked as lost. Kubernetes goes by the first toleration that fits."""
    for each in dig(pod, "spec", "tolerations", default=[]):
        if each.get("key", "") in ("", _UNREACHABLE) and each.get("effect", "") in ("", "NoExecute"):
            seconds: float | None = each.get("tolerationSeconds")
            return seconds
    return 0
