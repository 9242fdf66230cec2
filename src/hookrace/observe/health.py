"""Notices a fault of the cluster or of hookrace's own threads, so that it is never read as a verdict on a webhook."""

import threading
import time
from collections.abc import Callable

from hookrace import stop
from hookrace.cluster.api import Refused
from hookrace.cluster.cluster import Cluster
from hookrace.errors import Interrupted, MachineError
from hookrace.kube import Object, dig, name_of

_SILENCE_SECONDS = 15
# Each renews its lease at least every 2 s, and exits if it cannot for 10 s.
_LEADERS = ("kube-controller-manager", "kube-scheduler")
_LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
_KUBE_PROXY_PORT = 10256


class Health:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.closed = threading.Event()
        self.failure: str | None = None
        self.outage_expected = False
        # A webhook or a scenario has harmed the control plane. What follows from that is a result, and no fault.
        self._disturbed = False
        self._last_silence = 0.0
        self._renewals = dict.fromkeys(_LEADERS, ("", time.monotonic()))
        self._collecting = threading.Lock()
        self._logs: tuple[float, dict[str, str]] | None = None

    def in_background(self, what: str, work: Callable[[], None]) -> None:
        threading.Thread(target=self.guarded, args=(what, work), daemon=True).start()

    def guarded(self, what: str, work: Callable[[], None]) -> None:
        try:
            work()
        except Interrupted:
            pass
        except Exception as error:
            if not self.closed.is_set():
                self.failure = self.failure or f"hookrace failed while {what}: {type(error).__name__}: {error}"

    def run(self) -> None:
        last_answer = time.monotonic()
        while not self.closed.wait(1) and not self.failure:
            self._disturbed |= self.outage_expected
            if self.outage_expected or self._answers("/livez/ping") or self.outage_expected:
                last_answer = time.monotonic()
                self._read_leases()
                self.failure = self.failure or self._stopped_leader(time.monotonic() - _SILENCE_SECONDS)
                continue
            self._last_silence = time.monotonic()
            if problem := self._cluster.node_problem():
                self.failure = problem
            elif time.monotonic() - last_answer > _SILENCE_SECONDS:
                self.failure = f"the API server of {self._cluster.record.name} has stopped answering"

    def audited(self, entry: Object) -> None:
        """Look out for a webhook that refuses or holds up the leases of the control plane."""
        if dig(entry, "objectRef", "resource") == "leases" and dig(entry, "objectRef", "name") in _LEADERS:
            self._disturbed |= "webhook" in f"{entry.get('responseStatus')} {entry.get('annotations')}"

    def expect_harm(self) -> None:
        """A hanging webhook holds up leases, and a renewal that its client gives up on may name no webhook."""
        self._disturbed = True

    def check(self) -> None:
        if self.failure:
            raise MachineError(self.failure)
        if self.closed.is_set():
            raise Interrupted

    def check_since(self, began: float, *, stuck: bool) -> None:
        """Before a verdict stands: was the API server there throughout, and is all that had to run pods alive?"""
        self.check()
        if self._last_silence > began:
            raise MachineError(f"the API server of {self._cluster.record.name} did not answer for part of this variant")
        if not stuck:
            return
        now = time.monotonic()
        while self._stopped_leader(now):  # until each has renewed its lease once more, or is given up for dead
            stop.sleep(0.2)
            self.check()
        if problem := self._node_fault():
            raise MachineError(problem)

    def node_logs(self) -> dict[str, str]:
        """Collected once for all the variants that one failure ends."""
        with self._collecting:
            if self._logs is None or (time.monotonic() - self._logs[0] > 60 and not self.failure):
                self._logs = (time.monotonic(), self._cluster.node_logs())
            return self._logs[1]

    def _stopped_leader(self, since: float) -> str | None:
        for name, (_, changed) in self._renewals.items():
            if changed < since and not self._disturbed and not self.outage_expected:
                return f"{name} of {self._cluster.record.name} has stopped: it no longer renews its lease"
        return None

    def _read_leases(self) -> None:
        try:
            leases = self._cluster.api.request("GET", _LEASES, timeout=5, retry=False).obj["items"]
        except (MachineError, Refused):
            return  # they then look stale, which they are if etcd is down
        for lease in leases:
            name, renewed = name_of(lease), dig(lease, "spec", "renewTime")
            if name in _LEADERS and renewed != self._renewals[name][0]:
                self._renewals[name] = (renewed, time.monotonic())

    def _node_fault(self) -> str | None:
        node = self._cluster.control_plane
        if not self._answers(f"/api/v1/nodes/{node}/proxy/healthz"):
            return f"the kubelet on {node} does not answer"
        if not self._disturbed and not self._answers(f"/api/v1/nodes/{node}:{_KUBE_PROXY_PORT}/proxy/healthz"):
            return f"kube-proxy on {node} is not healthy"
        try:
            self._cluster.engine.execute(node, "ctr version", timeout=20)
        except MachineError:
            return f"containerd on {node} does not answer"
        return None

    def _answers(self, path: str) -> bool:
        try:
            self._cluster.api.request("GET", path, timeout=10)
        except Refused as refusal:
            return refusal.by_webhook  # a request through the API server's proxy meets admission too
        except MachineError:
            return False
        return True
