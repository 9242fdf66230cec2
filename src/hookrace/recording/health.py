"""Notices a fault of the cluster or of hookrace's own threads, so that it is never read as a verdict on a webhook."""

import threading
from collections.abc import Callable
from math import inf

from hookrace.cluster.api import Refused
from hookrace.cluster.cluster import Cluster
from hookrace.core import clock, labels
from hookrace.core.error_classifier import classify_error
from hookrace.core.errors import Interrupted, MachineError
from hookrace.core.kube import Object, dig, name_of
from hookrace.recording.heartbeat import Stalls
from hookrace.recording.system_components import API_SERVER, LEADERS

# For how long each may go on before the cluster is given up. A shorter one is a stall.
_PAUSE_SECONDS = 17
_SILENCE_SECONDS = 45
_LEADERLESS_SECONDS = 15
_RESTART_SECONDS = 90  # for a leader that has lost its lease in a stall

_SLOW_ANSWER_SECONDS = 2
_LATE_RENEWAL_SECONDS = 6  # a leader renews its lease at least every 2 s, and exits if it cannot for 10 s
_FRESH_LOGS_SECONDS = 60
_LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
_KUBE_PROXY_PORT = 10256


class Health:
    """Reads the control plane's leases once a second, which shows that the API server and the leaders are alive."""

    def __init__(self, cluster: Cluster) -> None:
        self.closed = threading.Event()
        self.failure: str | None = None  # the first fault, which ends every variant on the cluster
        self.outage_expected = False  # a scenario sets this while it restarts the API server
        self.stalls = Stalls()
        self._cluster = cluster
        # A webhook or a scenario has harmed the control plane. What follows from that is a result, and not a fault.
        self._is_disturbed = False
        # These are times of day.
        self._last_expected_outage = -inf
        self._unanswered_since: float | None = None
        # These are monotonic times.
        self._last_long_stall = -inf
        self._renewed_at = dict.fromkeys(LEADERS, clock.monotonic())
        self._node_logs_read_at = -inf

        self._lease_times = dict.fromkeys(LEADERS, "")  # each lease's spec.renewTime
        self._node_logs: dict[str, str] | None = None
        self._node_logs_lock = threading.Lock()

    def in_background(self, activity: str, work: Callable[[], None]) -> None:
        """Run the work in a thread, `guarded`."""
        threading.Thread(target=self.guarded, args=(activity, work), daemon=True).start()

    def guarded(self, activity: str, work: Callable[[], None]) -> None:
        """Run the work, and keep an exception from it as the cluster's failure."""
        try:
            work()
        except Interrupted:
            pass
        except Exception as error:
            if not self.closed.is_set():
                self._fail(f"hookrace failed while {activity}: {type(error).__name__}: {error}")

    def run(self) -> None:
        """Look at the cluster once a second, until it fails or is closed."""
        while not clock.wait(self.closed, 1) and not self.failure:
            if self.outage_expected:
                self._is_disturbed = True
                self._last_expected_outage = clock.now()
            self._unanswered_since = self._unanswered_since or clock.now()
            has_answered = not self.outage_expected and self._read_leases()
            if has_answered or self.outage_expected:  # the outage may have begun during the request
                self.note_if_overdue()
                self._unanswered_since = None
                self._fail(self._leader_fault())
            else:
                self._fail(self._api_server_fault(clock.now() - self._unanswered_since))

    def note_if_overdue(self) -> None:
        """Count it as a stall if the API server's answer or a leader's renewal is late."""
        now, since = clock.now(), self._unanswered_since
        unanswered_seconds = now - since if since else 0
        if unanswered_seconds > _SLOW_ANSWER_SECONDS and not self.outage_expected:
            self.stalls.add(now - unanswered_seconds, now, API_SERVER)
        leader = self._leader_silent_since(clock.monotonic() - _LATE_RENEWAL_SECONDS)
        if leader:
            self.stalls.add(now - (clock.monotonic() - self._renewed_at[leader]), now, leader)
        if unanswered_seconds > _LATE_RENEWAL_SECONDS:
            self._last_long_stall = clock.monotonic()

    def inspect_audit_entry(self, entry: Object) -> None:
        """Look out for a failure of hookrace's own webhook, and for a webhook that holds up the leaders' leases."""
        message = dig(entry, "responseStatus", "message", default="")
        if labels.SWAP in classify_error(message).webhooks:
            self._fail(f"hookrace could not put its stand-ins into a pod: {message}")
        if dig(entry, "objectRef", "resource") == "leases" and dig(entry, "objectRef", "name") in LEADERS:
            self._is_disturbed |= "webhook" in f"{entry.get('responseStatus')} {entry.get('annotations')}"

    def was_outage_expected(self, when: float) -> bool:
        """Return True if a watch that dropped at that time did so because a scenario restarted the API server."""
        return self.outage_expected or when < self._last_expected_outage + _SLOW_ANSWER_SECONDS

    def expect_harm(self) -> None:
        """Say that the scenario is about to harm the control plane.

        The audit log may not show it: a renewal that its client gives up on, at a hanging webhook, names no webhook.
        """
        self._is_disturbed = True

    def has_recovered(self) -> bool:
        """Return True if the leaders work again after any harm. From then on, their failure is a fault again."""
        lately = clock.monotonic() - _SLOW_ANSWER_SECONDS
        if all(renewed_at >= lately for renewed_at in self._renewed_at.values()):
            self._is_disturbed = False
        return not self._is_disturbed

    def check(self) -> None:
        """Raise an error if the cluster has failed or is closed."""
        if self.failure:
            raise MachineError(self.failure)
        if self.closed.is_set():
            raise Interrupted

    def check_before_a_verdict(self, *, stuck: bool) -> None:
        """Do `check`. If a wait ran out, also make sure that every part that runs pods was alive."""
        self.check()
        if not stuck:
            return
        began = clock.monotonic()
        while self._leader_silent_since(began):  # until each leader has renewed once more, or `run` gives it up
            clock.sleep(0.2)
            self.check()
        fault = self._node_fault()
        if fault:
            raise MachineError(fault)

    def node_logs(self) -> dict[str, str]:
        """Return the node's own logs. They are collected once for all the variants that one failure ends."""
        with self._node_logs_lock:
            are_old = clock.monotonic() - self._node_logs_read_at > _FRESH_LOGS_SECONDS
            if self._node_logs is None or (are_old and not self.failure):
                self._node_logs_read_at = clock.monotonic()
                self._node_logs = self._cluster.node_logs()
            return self._node_logs

    def _fail(self, fault: str | None) -> None:
        self.failure = self.failure or fault

    def _api_server_fault(self, silent_seconds: float) -> str | None:
        fault = self._cluster.node_problem(pause_counts=silent_seconds > _PAUSE_SECONDS)
        if not fault and silent_seconds > _SILENCE_SECONDS:
            return f"the API server of {self._cluster.record.name} has stopped answering"
        return fault

    def _leader_fault(self) -> str | None:
        now = clock.monotonic()
        may_be_restarting = now - self._last_long_stall < _RESTART_SECONDS
        leader = self._leader_silent_since(now - _LEADERLESS_SECONDS)
        if not leader or may_be_restarting:
            return None
        return f"{leader} of {self._cluster.record.name} has stopped: it no longer renews its lease"

    def _leader_silent_since(self, since: float) -> str | None:
        """Return a leader that has not renewed its lease since that time, although nothing has harmed it."""
        if self._is_disturbed or self.outage_expected:
            return None
        return next((leader for leader, renewed_at in self._renewed_at.items() if renewed_at < since), None)

    def _read_leases(self) -> bool:
        """Note which leases were renewed. Return False if the API server does not answer."""
        try:
            leases = self._cluster.api.request("GET", _LEASES, timeout=3, retry=False).obj["items"]
        except (MachineError, Refused):
            return False
        for lease in leases:
            leader, renew_time = name_of(lease), dig(lease, "spec", "renewTime")
            if leader in LEADERS and renew_time != self._lease_times[leader]:
                self._lease_times[leader] = renew_time
                self._renewed_at[leader] = clock.monotonic()
        return True

    def _node_fault(self) -> str | None:
        node = self._cluster.control_plane
        # The kubelet has each request to it reviewed, and a webhook that is down may refuse that review.
        kubelet_is_excused = self._is_disturbed and self._succeeds("systemctl is-active kubelet")
        if not kubelet_is_excused and not self._answers(f"/api/v1/nodes/{node}/proxy/healthz"):
            return f"the kubelet on {node} does not answer"
        if not self._is_disturbed and not self._answers(f"/api/v1/nodes/{node}:{_KUBE_PROXY_PORT}/proxy/healthz"):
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
