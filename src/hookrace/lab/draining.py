"""Evicts the servers' pods, as `kubectl drain` does."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from hookrace.cluster.api import Refused
from hookrace.core import events
from hookrace.core.kube import Object, describe, dig, has_condition, labels_of, namespace_of, reference
from hookrace.driver.state import LabState
from hookrace.install.plan import Server
from hookrace.install.probes.subresource_requests import body_of
from hookrace.lab.servers import Servers
from hookrace.manifests.selectors import selector_matches
from hookrace.recording.pod_events import why_unschedulable

_MARK_SECONDS = 60


def drain(state: LabState, servers: Servers, timeout: float | None) -> None:
    """A cluster of one node cannot cordon it, so there all the pods are evicted and come back to it."""
    if not state.cluster.workers:
        servers.wait_until_replaced(_Evictions(state, servers.pods).run(timeout), timeout)
    for node in state.cluster.workers:
        if pods := [(server, pod) for server, pod in servers.pods if dig(pod, "spec", "nodeName") == node]:
            with cordoned(state, [node]):
                evicted = _Evictions(state, pods).run(timeout)
                servers.wait_until_replaced(evicted, timeout)
                servers.wait_until_none_is_stopping(timeout)
            servers.wait_until_up(timeout)


@contextmanager
def cordoned(state: LabState, nodes: Sequence[str]) -> Iterator[None]:
    def mark(*, closed: bool) -> None:
        for name in nodes:
            state.record(events.Action(lane="cluster", text=f"{name} is {'cordoned' if closed else 'uncordoned'}"))
            state.writer.patch(
                reference("v1", "Node", name), {"spec": {"unschedulable": closed}}, timeout=_MARK_SECONDS
            )

    mark(closed=True)
    yield
    mark(closed=False)


class _Evictions:
    """All at once, and again while refused."""

    def __init__(self, state: LabState, pods: Sequence[tuple[Server, Object]]) -> None:
        self._state = state
        self._left = [(server, pod) for server, pod in pods if server.kind != "DaemonSet" and not server.added]
        self._refusals_at_full_strength = 0

    def run(self, timeout: float | None) -> list[Object]:
        """Returns the pods that were evicted."""
        asked = list(self._left)
        self._state.wait(self._step, "the servers' pods to be evicted", "stop", timeout=timeout, poll=1)
        return [pod for server, pod in asked if (server, pod) not in self._left]

    def _step(self) -> bool:
        settled = all(self._is_at_full_strength(server) for server, _ in self._left)
        errors = [self._evict(pod) for _, pod in self._left]
        self._left = [each for each, error in zip(self._left, errors, strict=True) if error]
        self._refusals_at_full_strength = self._refusals_at_full_strength + 1 if settled and all(errors) else 0
        if self._refusals_at_full_strength < 3:
            return not self._left
        for (server, pod), error in zip(self._left, errors, strict=True):
            text = f"{describe(pod)} cannot be evicted: {error}"
            has_no_room = any(map(why_unschedulable, self._staying(server)))
            facts = {"server": server.key, "error": error, "has_no_room": has_no_room, **events.about(pod)}
            self._state.record(
                events.EvictionRefused.model_validate({"lane": "webhook", "text": text, "bad": True} | facts)
            )
        return True

    def _evict(self, pod: Object) -> str:
        api = self._state.api
        try:
            api.request("POST", api.path(pod, "eviction"), body_of(pod, "eviction"), retry=False)
        except Refused as refusal:
            return "" if refusal.code == 404 else refusal.message
        return ""

    def _staying(self, server: Server) -> list[Object]:
        return [
            each
            for each in self._state.api.items(reference("v1", "Pod", namespace=server.namespace))
            if selector_matches(server.selector, labels_of(each)) and not dig(each, "metadata", "deletionTimestamp")
        ]

    def _is_at_full_strength(self, server: Server) -> bool:
        """All its replicas that fit are ready and its budgets know it, so waiting would allow no more than now."""
        api, pods = self._state.api, self._staying(server)
        ready = sum(has_condition(each, "Ready") for each in pods)
        if ready + sum(bool(why_unschedulable(each)) for each in pods) < server.replicas:
            return False
        return all(
            dig(budget, "status", "currentHealthy", default=0) >= ready and not dig(budget, "status", "disruptedPods")
            for budget in api.items(reference("policy/v1", "PodDisruptionBudget", namespace=namespace_of(pods[0])))
            if "selector" in budget["spec"] and selector_matches(budget["spec"]["selector"], labels_of(pods[0]))
        )
