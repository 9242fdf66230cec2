"""Notices a cluster that has died, so that its death is never read as a verdict on a webhook."""

import threading
import time

from hookrace.cluster.api import Refused, Unreachable
from hookrace.cluster.cluster import Cluster
from hookrace.errors import MachineError

_SILENCE_SECONDS = 15


class Health:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.failure: str | None = None
        self.outage_expected = False
        self._last_silence = 0.0
        self._collecting = threading.Lock()
        self._logs: tuple[float, dict[str, str]] | None = None

    def run(self, closed: threading.Event) -> None:
        last_answer = time.monotonic()
        while not closed.wait(1):
            if self.outage_expected or self._answers("/livez/ping") or self.outage_expected:
                last_answer = time.monotonic()
                continue
            self._last_silence = time.monotonic()
            if time.monotonic() - last_answer > _SILENCE_SECONDS:
                self.failure = f"the API server of {self._cluster.record.name} has stopped answering"
                return

    def check(self) -> None:
        if self.failure:
            raise MachineError(self.failure)

    def check_since(self, began: float, *, stuck: bool) -> None:
        """Before a verdict stands: was the API server there throughout, and is the node that had to run pods alive?"""
        if self._last_silence > began:
            raise MachineError(f"the API server of {self._cluster.record.name} did not answer for part of this variant")
        node = self._cluster.control_plane
        if stuck and not self._answers(f"/api/v1/nodes/{node}/proxy/healthz"):
            raise MachineError(f"the kubelet on {node} does not answer")

    def node_logs(self) -> dict[str, str]:
        """Collected once for all the variants that one failure ends."""
        with self._collecting:
            if self._logs is None or (time.monotonic() - self._logs[0] > 60 and not self.failure):
                self._logs = (time.monotonic(), self._cluster.node_logs())
            return self._logs[1]

    def _answers(self, path: str) -> bool:
        try:
            self._cluster.api.request("GET", path, timeout=10)
        except (Unreachable, Refused):
            return False
        return True
