"""Detects failures of the cluster or of hookrace's own threads, so that they are never blamed on a webhook.

In this module, the "leaders" are kube-controller-manager and kube-scheduler, which must keep renewing their leader
election Leases. A "stall" is a temporary period in which a component does not respond.
"""

import threading
from collections.abc import Callable
from math import inf

from hookrace.cluster.api import RequestRefused
from hookrace.cluster.cluster import Cluster
from hookrace.core import clock, labels
from hookrace.core.error_classifier import classify_error
from hookrace.core.errors import Interrupted, MachineError
from hookrace.core.kube import Object, dig, name_of
from hookrace.recording.heartbeat import Stalls
from hookrace.recording.system_components import API_SERVER, LEADERS

# How long each condition may last before the cluster counts as failed. Anything shorter is only a stall.
_PAUSE_SECONDS = 17  # the node's container is paused
_SILENCE_SECONDS = 45  # the API server does not answer
_LEADERLESS_SECONDS = 15  # a leader does not renew its Lease
_RESTART_SECONDS = 90  # a leader is restarting because it lost its Lease during a stall

_SLOW_ANSWER_SECONDS = 2  # an API server response that takes longer counts as a stall
_LATE_RENEWAL_SECONDS = 6  # a leader renews its lease at least every 2 s, and exits if it cannot for 10 s
_FRESH_LOGS_SECONDS = 60  # how long collected node logs are reused
_LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
_KUBE_PROXY_PORT = 10256


class ClusterHealth:
    """Monitors the control plane by reading the leaders' Leases once a second, which also tests the API server."""

    def __init__(self, cluster: Cluster) -> None:
        self.closed = threading.Event()
        self.failure: str | None = None  # the first fault, which ends every variant on the cluster
        self.outage_expected = False  # a scenario sets this while it restarts the API server
        self.stalls = Stalls()
        self._cluster = cluster
        # True while a webhook or a scenario has disrupted the control plane. Control plane problems are then part of
        # the test result, and not a failure of the cluster.
        self._is_disturbed = False
        # Wall-clock times.
        self._last_expected_outage = -inf
        self._unanswered_since: float | None = None
        # Monotonic times.
        self._last_long_stall = -inf
        self._renewed_at = dict.fromkeys(LEADERS, clock.monotonic())
        self._node_logs_read_at = -inf

        self._lease_times = dict.fromkeys(LEADERS, "")  # each lease's spec.renewTime
        self._node_logs: dict[str, str] | None = None
        self._node_logs_lock = threading.Lock()

    def in_background(self, activity: str, work: Callable[[], None]) -> None:
        """Run `work` in a background thread, through `run_and_record_failure`."""
        threading.Thread(target=self.run_and_record_failure, args=(activity, work), daemon=True).start()

    def run_and_record_failure(self, activity: str, work: Callable[[], None]) -> None:
        """Run `work`. If it raises an exception, record that as the cluster's failure."""
        try:
            work()
        except Interrupted:
            pass
        except Exception as error:
            if not self.closed.is_set():
                self._fail(f"hookrace failed while {activity}: {type(error).__name__}: {error}")

    def run(self) -> None:
        """Check the cluster once a second, until the cluster fails or `closed` is set."""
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
        """Record a stall if the API server's response or a leader's Lease renewal is overdue."""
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
        """Detect a failure of hookrace's own webhook, or a user's webhook that interferes with the leaders' Leases."""
        message = dig(entry, "responseStatus", "message", default="")
        if labels.STAND_IN_WEBHOOK in classify_error(message).webhooks:
            self._fail(f"hookrace could not replace a pod's containers with its stand-ins: {message}")
        if dig(entry, "objectRef", "resource") == "leases" and dig(entry, "objectRef", "name") in LEADERS:
            self._is_disturbed |= "webhook" in f"{entry.get('responseStatus')} {entry.get('annotations')}"

    def was_outage_expected(self, when: float) -> bool:
        """Return True if a watch that dropped at that time did so because a scenario restarted the API server."""
        return self.outage_expected or when < self._last_expected_outage + _SLOW_ANSWER_SECONDS

    def expect_disruption(self) -> None:
        """Declare that the scenario is about to disrupt the control plane.

        The audit log does not always reveal the disruption. If a Lease renewal times out at a hanging webhook, its
        audit entry names no webhook.
        """
        self._is_disturbed = True

    def has_recovered(self) -> bool:
        """Return True if the leaders have recovered from any disruption. Later problems count as failures again."""
        recent_cutoff = clock.monotonic() - _SLOW_ANSWER_SECONDS
        if all(renewed_at >= recent_cutoff for renewed_at in self._renewed_at.values()):
            self._is_disturbed = False
        return not self._is_disturbed

    def raise_if_failed(self) -> None:
        """Raise an error if the cluster has failed or is closed."""
        if self.failure:
            raise MachineError(self.failure)
        if self.closed.is_set():
            raise Interrupted

    def check_before_a_verdict(self, *, stuck: bool) -> None:
        """Run `raise_if_failed`. If the variant is `stuck`, also verify the components that run pods.

        This prevents a timeout that a dead kubelet or scheduler caused from being blamed on the webhook.
        """
        self.raise_if_failed()
        if not stuck:
            return
        began = clock.monotonic()
        # Wait until each leader has renewed its Lease again, or until `run` reports the leader as failed.
        while self._leader_silent_since(began):
            clock.sleep(0.2)
            self.raise_if_failed()
        fault = self._node_fault()
        if fault:
            raise MachineError(fault)

    def node_logs(self) -> dict[str, str]:
        """Return the node's system logs. They are cached, because one failure ends many variants that all need them."""
        with self._node_logs_lock:
            is_cache_stale = clock.monotonic() - self._node_logs_read_at > _FRESH_LOGS_SECONDS
            if self._node_logs is None or (is_cache_stale and not self.failure):
                self._node_logs_read_at = clock.monotonic()
                self._node_logs = self._cluster.node_logs()
            return self._node_logs

    def _fail(self, fault: str | None) -> None:
        self.failure = self.failure or fault

    def _api_server_fault(self, silent_seconds: float) -> str | None:
        fault = self._cluster.node_problem(include_paused=silent_seconds > _PAUSE_SECONDS)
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
        """Return a leader that has not renewed its Lease since that time. Return None during an expected disruption."""
        if self._is_disturbed or self.outage_expected:
            return None
        return next((leader for leader, renewed_at in self._renewed_at.items() if renewed_at < since), None)

    def _read_leases(self) -> bool:
        """Note which leases were renewed. Return False if the API server does not answer."""
        try:
            leases = self._cluster.api.request("GET", _LEASES, timeout=3, retry=False).obj["items"]
        except (MachineError, RequestRefused):
            return False
        for lease in leases:
            leader, renew_time = name_of(lease), dig(lease, "spec", "renewTime")
            if leader in LEADERS and renew_time != self._lease_times[leader]:
                self._lease_times[leader] = renew_time
                self._renewed_at[leader] = clock.monotonic()
        return True

    def _node_fault(self) -> str | None:
        node = self._cluster.control_plane
        # The kubelet authorizes each request through the API server, and an unavailable webhook may block that review.
        # During a disruption, it is therefore enough that the kubelet's service is active.
        skip_kubelet_healthz = self._is_disturbed and self._command_succeeds("systemctl is-active kubelet")
        if not skip_kubelet_healthz and not self._path_responds(f"/api/v1/nodes/{node}/proxy/healthz"):
            return f"the kubelet on {node} does not answer"
        if not self._is_disturbed and not self._path_responds(f"/api/v1/nodes/{node}:{_KUBE_PROXY_PORT}/proxy/healthz"):
            return f"kube-proxy on {node} is not healthy"
        return None if self._command_succeeds("ctr version") else f"containerd on {node} does not answer"

    def _command_succeeds(self, command: str) -> bool:
        try:
            self._cluster.engine.execute(self._cluster.control_plane, command, timeout=20)
        except MachineError:
            return False
        return True

    def _path_responds(self, path: str) -> bool:
        try:
            self._cluster.api.request("GET", path, timeout=10)
        except RequestRefused as refusal:
            # A webhook can also reject a proxied request. That does not mean that the component is down.
            return refusal.is_caused_by_webhook
        except MachineError:
            return False
        return True
