"""Notices a fault of the cluster or of hookrace's own threads, so that it is never read as a verdict on a webhook."""

import threading
import time
from collections.abc import Callable

from hookrace.cluster.api import Refused
from hookrace.cluster.cluster import Cluster
from hookrace.core import labels, stop
from hookrace.core.errors import Interrupted, MachineError
from hookrace.core.kube import Object, dig, name_of
from hookrace.recording.heartbeat import Stalls

# For how long each may go on before the cluster is given up. A shorter one is a stall.
_PAUSE_SECONDS = 17
_SILENCE_SECONDS = 45
_LEADERLESS_SECONDS = 15
_RESTART_SECONDS = 90  # of a leader that a stall has cost its lease
_SLOW_ANSWER_SECONDS = 2
_LATE_RENEWAL_SECONDS = 6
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
        self._last_expected = float("-inf")  # as the time of day
        # A webhook or a scenario has harmed the control plane. What follows from that is a result, and no fault.
        self._disturbed = False
        self.stalls = Stalls()
        self._asked: float | None = None  # when, if the API server has not answered yet
        self._last_long_stall = float("-inf")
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
        while not self.closed.wait(1) and not self.failure:
            self._disturbed |= self.outage_expected
            self._last_expected = time.time() if self.outage_expected else self._last_expected
            self._asked = self._asked or time.time()
            if self.outage_expected or self._read_leases() or self.outage_expected:
                self.note_if_overdue()
                self._asked = None
                self.failure = self.failure or self._dead_leader()
            else:
                self.failure = self.failure or self._why_silent(time.time() - self._asked)

    def note_if_overdue(self) -> None:
        now, asked = time.time(), self._asked
        if asked and now - asked > _SLOW_ANSWER_SECONDS and not self.outage_expected:
            self.stalls.add(asked, now, "the API server")
        if name := self._stopped_leader(time.monotonic() - _LATE_RENEWAL_SECONDS):
            self.stalls.add(now - (time.monotonic() - self._renewals[name][1]), now, name)
        if asked and now - asked > _LATE_RENEWAL_SECONDS:
            self._last_long_stall = time.monotonic()

    def audited(self, entry: Object) -> None:
        """Look out for a failure of our own webhook, and for one that holds up the control plane's leases."""
        if f'webhook "{labels.SWAP}"' in (message := dig(entry, "responseStatus", "message", default="")):
            self.failure = self.failure or f"hookrace could not put its stand-ins into a pod: {message}"
        if dig(entry, "objectRef", "resource") == "leases" and dig(entry, "objectRef", "name") in _LEADERS:
            self._disturbed |= "webhook" in f"{entry.get('responseStatus')} {entry.get('annotations')}"

    def was_expected(self, began: float) -> bool:
        """Whether a watch that dropped then did so because a scenario restarted the API server."""
        return self.outage_expected or began < self._last_expected + _SLOW_ANSWER_SECONDS

    def expect_harm(self) -> None:
        """A hanging webhook holds up leases, and a renewal that its client gives up on may name no webhook."""
        self._disturbed = True

    def has_recovered(self) -> bool:
        """From any harm, so that what befalls the control plane from now on is a fault again."""
        lately = time.monotonic() - _SLOW_ANSWER_SECONDS
        self._disturbed &= any(changed < lately for _, changed in self._renewals.values())
        return not self._disturbed

    def check(self) -> None:
        if self.failure:
            raise MachineError(self.failure)
        if self.closed.is_set():
            raise Interrupted

    def check_before_a_verdict(self, *, stuck: bool) -> None:
        """If a wait ran out, is all that had to run pods alive?"""
        self.check()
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

    def _why_silent(self, seconds: float) -> str | None:
        problem = self._cluster.node_problem(pause_counts=seconds > _PAUSE_SECONDS)
        if not problem and seconds > _SILENCE_SECONDS:
            return f"the API server of {self._cluster.record.name} has stopped answering"
        return problem

    def _dead_leader(self) -> str | None:
        now = time.monotonic()
        is_restarting = now - self._last_long_stall < _RESTART_SECONDS
        name = None if is_restarting else self._stopped_leader(now - _LEADERLESS_SECONDS)
        return name and f"{name} of {self._cluster.record.name} has stopped: it no longer renews its lease"

    def _stopped_leader(self, since: float) -> str | None:
        if self._disturbed or self.outage_expected:
            return None
        return next((name for name, (_, changed) in self._renewals.items() if changed < since), None)

    def _read_leases(self) -> bool:
        try:
            leases = self._cluster.api.request("GET", _LEASES, timeout=3, retry=False).obj["items"]
        except (MachineError, Refused):
            return False
        for lease in leases:
            name, renewed = name_of(lease), dig(lease, "spec", "renewTime")
            if name in _LEADERS and renewed != self._renewals[name][0]:
                self._renewals[name] = (renewed, time.monotonic())
        return True

    def _node_fault(self) -> str | None:
        node = self._cluster.control_plane
        # The kubelet has each request to it reviewed, and a webhook that is down may refuse that review.
        is_asked = not (self._disturbed and self._succeeds("systemctl is-active kubelet"))
        if is_asked and not self._answers(f"/api/v1/nodes/{node}/proxy/healthz"):
            return f"the kubelet on {node} does not answer"
        if not self._disturbed and not self._answers(f"/api/v1/nodes/{node}:{_KUBE_PROXY_PORT}/proxy/healthz"):
            return f"kube-proxy on {node} is not healthy"
        return None if self._succeeds("ctr version") else f"containerd on {node} does not answer"

    def _succeeds(self, command: str) -> bool:
        try:
            self._cluster.engine.execute(self._cluster.control_plane, command, timeout=20)
        except MachineError:
            return False
        return True

    def _answers(self, path: str) -> bool:
        try:
            self._cluster.api.request("GET", path, timeout=10)
        except Refused as refusal:
            return refusal.by_webhook  # a request through the API server's proxy meets admission too
        except MachineError:
            return False
        return True
