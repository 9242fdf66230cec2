"""Follows the audit log, which has every refusal, and the API server's log, which alone says why a call failed open."""

import json
import re
import shlex
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime

from hookrace.cluster import api_retries
from hookrace.cluster.api import Refused
from hookrace.cluster.cluster import Cluster
from hookrace.cluster.kind_config import AUDIT_LOG
from hookrace.core import labels
from hookrace.core.errors import MachineError
from hookrace.core.kube import Object, dig
from hookrace.core.polling import poll
from hookrace.machine import shell
from hookrace.recording.health import Health

# It starts a little way back, to catch a first marker that was sent before it ran.
# Each restart of the API server starts a new log file. The script ends when its input does, so also if we are killed.
_FOLLOW = f"""
exec 3<&0
{{
  tail -F -n 20 {AUDIT_LOG} &
  (seen=
   while :; do
     log=$(ls -t /var/log/pods/kube-system_kube-apiserver-*/kube-apiserver/*.log | head -n 1)
     [ "$log" = "$seen" ] || tail -F -n +1 "$log" | grep --line-buffered 'failing open' >&2 &
     seen=$log
     sleep 2
   done) 2>&4 &
}} 4>&2 2>/dev/null
read _ <&3
kill 0
"""
_ENTRY_SECONDS = 0.1
_FAILING_OPEN = re.compile(r"^(\S+) .*Failed calling webhook, failing open (\S+): (.*)")


def _is_sent_again(entry: Object) -> bool:
    status = dig(entry, "responseStatus", default={})
    return api_retries.is_server_trouble("", status.get("code", 0), status.get("message", ""))


def parse_time(stamp: str) -> float:
    return datetime.fromisoformat(stamp).timestamp()


class AuditLog:
    def __init__(self, cluster: Cluster, health: Health, deliver: Callable[[Object], None]) -> None:
        self._api, self._deliver = cluster.api.as_agent(labels.MARKER_AGENT), deliver
        self._markers: dict[str, float | None] = {}
        self._awaited: dict[str, threading.Event] = {}
        self._failures: deque[tuple[float, str, str]] = deque(maxlen=20_000)
        self.clock_offset = 0.0
        self._process = cluster.engine.stream(cluster.control_plane, f"exec setsid -w sh -c {shlex.quote(_FOLLOW)}")
        health.in_background("reading the audit log", self._read_entries)
        health.in_background("reading the API server's log", self._read_failures)

    def start(self) -> None:
        """Wait until the log flows, and learn how far the node's clock is from ours (Docker Desktop has its own)."""
        before, there, after = poll(lambda: self._round_trip(1), "the audit log", 60, interval=0)
        if not before <= there <= after:
            self.clock_offset = there - (before + after) / 2

    def catch_up(self) -> None:
        """Return once every request answered so far has been delivered."""
        if not self._round_trip(30):
            raise MachineError("the audit log has stopped arriving from the node")

    @contextmanager
    def delivering(self, audit_id: str) -> Iterator[None]:
        """Around a write with this Audit-ID. Afterwards its entry has been delivered."""
        arrived = self._awaited[audit_id] = threading.Event()
        try:
            yield
            if not arrived.wait(_ENTRY_SECONDS):  # it may never have been sent
                self.catch_up()
        finally:
            del self._awaited[audit_id]

    def local_time(self, stamp: str) -> float:
        return parse_time(stamp) - self.clock_offset

    def reason_for_failing_open(self, webhook: str, answered: float) -> str:
        near = [(abs(at - answered), error) for at, name, error in list(self._failures) if name == webhook]
        distance, error = min(near, default=(0, ""))
        return error if distance < 35 else ""  # a write may take 34 s

    def close(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        shell.end(self._process)

    def _round_trip(self, seconds: float) -> tuple[float, float, float] | None:
        marker, before = str(uuid.uuid4()), time.time()
        self._markers[marker] = None
        with suppress(Refused):  # it does not exist, so no webhook is asked
            path = "/apis/node.k8s.io/v1/runtimeclasses/hookrace-marker"
            self._api.request("DELETE", path, headers={"Audit-ID": marker}, timeout=15)
        after = time.time()
        try:
            return before, poll(lambda: self._markers[marker], "the audit log", seconds, interval=0.02), after
        except MachineError:
            return None
        finally:
            del self._markers[marker]

    def _read_entries(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                try:
                    entry = json.loads(line)
                except ValueError:
                    continue  # tail began in the middle of a line
                if entry["auditID"] in self._markers:
                    self._markers[entry["auditID"]] = parse_time(entry["requestReceivedTimestamp"])
                elif entry.get("userAgent") != labels.MARKER_AGENT:
                    self._deliver(entry)
                    if (arrived := self._awaited.get(entry["auditID"])) and not _is_sent_again(entry):
                        arrived.set()

    def _read_failures(self) -> None:
        assert self._process.stderr
        with self._process.stderr as lines:
            for line in lines:
                if found := _FAILING_OPEN.match(line.decode(errors="replace")):
                    self._failures.append((self.local_time(found[1]), found[2], found[3]))
