"""Streams two logs from the control plane node.

The audit log shows every rejected request. The API server's own log is the only source for why a webhook call failed
when failurePolicy: Ignore let the request through ("failing open").
"""

import json
import re
import shlex
import threading
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial
from subprocess import Popen
from typing import NamedTuple

from hookrace.cluster import api_retries
from hookrace.cluster.api import RequestRefused
from hookrace.cluster.cluster import Cluster
from hookrace.cluster.kind_config import AUDIT_LOG
from hookrace.core import clock, labels
from hookrace.core.errors import MachineError
from hookrace.core.kube import Object, dig
from hookrace.core.polling import poll
from hookrace.machine import shell
from hookrace.recording.health import ClusterHealth

# The script prints the audit log to stdout, and the API server's log lines about failing open to stderr. It starts 20
# lines back, in case the first marker request (see AuditLog) was sent before the script started. It keeps looking for
# the newest log file, because each restart of the API server creates a new file. The script exits when its stdin
# closes, so it also exits if hookrace is killed.
_FOLLOW_SCRIPT = f"""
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
_FAILING_OPEN = re.compile(r"^(\S+) .*Failed calling webhook, failing open (\S+): (.*)")
_START_SECONDS = 60  # how long to wait for the first audit log entry
_ENTRY_SECONDS = 0.1  # an audit entry usually arrives within this time after the response to its request
_LONGEST_WRITE_SECONDS = 35  # the API server gives up on a write after 34 s
# The marker request deletes this object. The request is audited, but calls no webhook because the object does not
# exist.
_MARKER_PATH = "/apis/node.k8s.io/v1/runtimeclasses/hookrace-marker"


class _FailedCall(NamedTuple):
    t: float
    webhook: str
    error: str


class _MarkerTimes(NamedTuple):
    sent: float
    received_on_node: float  # by the node's clock
    answered: float


class AuditLog:
    """Passes each audit entry to `deliver`, from a background thread.

    The log arrives with a delay. To catch up, this class sends a harmless "marker" request and waits for its audit
    entry. By then, the entries of all earlier requests have arrived too.
    """

    def __init__(self, cluster: Cluster, health: ClusterHealth, deliver: Callable[[Object], None]) -> None:
        self.clock_offset = 0.0  # seconds by which the node's clock is ahead of the local clock
        self._api = cluster.api.with_user_agent(labels.UNRECORDED_USER_AGENT)
        self._deliver = deliver
        self._marker_arrivals: dict[str, float | None] = {}  # when the node received each marker, by Audit-ID
        self._awaited_entries: dict[str, threading.Event] = {}  # by Audit-ID
        self._failed_calls: deque[_FailedCall] = deque(maxlen=20_000)
        self._cluster = cluster
        self._health = health
        self._script_errors: deque[str] = deque(maxlen=5)  # the script's last stderr lines, other than failed calls
        self._process: Popen[bytes] | None = None

    def start(self) -> None:
        """Start delivering entries, and measure the node's clock offset (Docker Desktop has its own clock).

        Delivery must not start in the constructor. The log's last entries arrive at once, and `deliver` may need this
        object.
        """
        marker = self._first_marker()
        if not marker.sent <= marker.received_on_node <= marker.answered:
            self.clock_offset = marker.received_on_node - (marker.sent + marker.answered) / 2

    def catch_up(self) -> None:
        """Wait until the audit entries of all requests that have completed so far have been delivered."""
        if not self._send_marker(30):
            raise MachineError("the audit log has stopped arriving from the node")

    @contextmanager
    def delivering(self, audit_id: str) -> Iterator[None]:
        """Wrap a write that is sent with this Audit-ID. When the block ends, the write's entry has been delivered."""
        arrived = self._awaited_entries[audit_id] = threading.Event()
        try:
            yield
            if not clock.wait(arrived, _ENTRY_SECONDS):  # the request may never have been sent
                self.catch_up()
        finally:
            del self._awaited_entries[audit_id]

    def local_time(self, timestamp: str) -> float:
        """Convert a timestamp from the node to seconds since the epoch on the local clock."""
        return parse_time(timestamp) - self.clock_offset

    def reason_for_failing_open(self, webhook: str, answered: float) -> str:
        """Return the error that the API server logged for this webhook closest to `answered`, or an empty string."""
        calls = [call for call in list(self._failed_calls) if call.webhook == webhook]
        nearest = min(calls, key=lambda call: abs(call.t - answered), default=None)
        return nearest.error if nearest and abs(nearest.t - answered) < _LONGEST_WRITE_SECONDS else ""

    def close(self) -> None:
        """End the script on the node."""
        if self._process:
            assert self._process.stdin
            self._process.stdin.close()
            shell.end(self._process)

    def _start_script(self) -> Popen[bytes]:
        command = f"exec setsid -w sh -c {shlex.quote(_FOLLOW_SCRIPT)}"
        process = self._cluster.engine.stream(self._cluster.control_plane, command)
        self._health.in_background("reading the audit log", partial(self._read_entries, process))
        self._health.in_background("reading the API server's log", partial(self._read_failed_calls, process))
        return process

    def _first_marker(self) -> _MarkerTimes:
        """Send marker requests until the audit entry of one arrives.

        On a busy machine the container engine may fail to start the script, so restart the script if it has exited.
        """
        deadline = clock.monotonic() + _START_SECONDS
        self._process = self._start_script()
        while True:
            marker = self._send_marker(1)
            if marker:
                return marker
            self._health.raise_if_failed()
            exit_status = self._process.poll()
            if clock.monotonic() >= deadline:
                state = "is still running" if exit_status is None else f"exited with {exit_status}"
                output = " ".join(self._script_errors) or "nothing"
                raise MachineError(
                    f"timed out after {_START_SECONDS} s waiting for the audit log. The command that streams the "
                    f"log from the node {state}, and said: {output}"
                )
            if exit_status is not None:
                self.close()
                self._process = self._start_script()

    def _send_marker(self, timeout: float) -> _MarkerTimes | None:
        """Send a marker request and wait for its audit entry. Return None if the entry does not arrive in time."""
        audit_id, sent = str(uuid.uuid4()), clock.now()
        self._marker_arrivals[audit_id] = None
        with suppress(RequestRefused):
            self._api.request("DELETE", _MARKER_PATH, headers={"Audit-ID": audit_id}, timeout=15)
        answered = clock.now()
        try:
            received = poll(lambda: self._marker_arrivals[audit_id], "the audit log", timeout, interval=0.02)
        except MachineError:
            return None
        finally:
            del self._marker_arrivals[audit_id]
        return _MarkerTimes(sent, received, answered)

    def _read_entries(self, process: Popen[bytes]) -> None:
        assert process.stdout
        with process.stdout as lines:
            for line in lines:
                try:
                    entry = json.loads(line)
                except ValueError:
                    continue  # tail began in the middle of a line
                self._handle(entry)

    def _handle(self, entry: Object) -> None:
        audit_id = entry["auditID"]
        if audit_id in self._marker_arrivals:
            self._marker_arrivals[audit_id] = parse_time(entry["requestReceivedTimestamp"])
        elif entry.get("userAgent") != labels.UNRECORDED_USER_AGENT:
            self._deliver(entry)
            arrived = self._awaited_entries.get(audit_id)
            if arrived and not _will_be_retried(entry):
                arrived.set()

    def _read_failed_calls(self, process: Popen[bytes]) -> None:
        assert process.stderr
        with process.stderr as lines:
            for line in lines:
                text = line.decode(errors="replace")
                match = _FAILING_OPEN.match(text)
                if match:
                    timestamp, webhook, error = match.groups()
                    self._failed_calls.append(_FailedCall(self.local_time(timestamp), webhook, error))
                else:
                    self._script_errors.append(text.strip())


def _will_be_retried(entry: Object) -> bool:
    """Return True if our client sends this request again, under the same Audit-ID."""
    status = dig(entry, "responseStatus", default={})
    return api_retries.is_api_server_failure("", status.get("code", 0), status.get("message", ""))


def parse_time(timestamp: str) -> float:
    """Return a Kubernetes timestamp as seconds since the epoch."""
    return datetime.fromisoformat(timestamp).timestamp()
