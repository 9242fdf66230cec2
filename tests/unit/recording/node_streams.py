"""Stands in for the long-running scripts on a node: the one that prints the audit log, and the heartbeat's echo."""

import io
import json
import queue
from datetime import UTC, datetime

from hookrace.core import clock


class Lines:
    """A process's output. `send` returns once the reader has handled the line."""

    def __init__(self):
        self._queue = queue.Queue()

    def send(self, line):
        self._queue.put(line.encode())
        self._queue.join()

    def end(self):
        self._queue.put(None)

    def __iter__(self):
        while (line := self._queue.get()) is not None:
            try:
                yield line
            finally:
                self._queue.task_done()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        pass


class Script:
    """The process of one script. It exits when its input is closed, as the real ones do."""

    def __init__(self, exit_status=None):
        self.stdin, self.stdout, self.stderr = io.BytesIO(), Lines(), Lines()
        self.exit_status = exit_status

    def poll(self):
        return 0 if self.stdin.closed else self.exit_status


class NodeStreams:
    """Gives a fake cluster both scripts, and audits the marker requests as a real API server would."""

    def __init__(self, cluster):
        self.audit, self.echo = Script(), Script()
        self.clock_ahead = 0
        self.audits_markers = True
        self.failing_starts = 0  # how often the audit script exits at once
        self._is_audit_running = False
        cluster.engine.stream = self._stream
        cluster.server.before("delete", "RuntimeClass", self._audit_marker)

    def timestamp(self):
        return datetime.fromtimestamp(clock.now() + self.clock_ahead, UTC).isoformat()

    def send_entry(self, entry):
        times = {"requestReceivedTimestamp": self.timestamp(), "stageTimestamp": self.timestamp()}
        self.audit.stdout.send(json.dumps(times | entry))

    def end(self):
        for lines in (self.audit.stdout, self.audit.stderr, self.echo.stdout):
            lines.end()

    def _stream(self, node, script):
        if "tail -F" not in script:
            return self.echo
        if self.failing_starts:
            self.failing_starts -= 1
            failed = Script(exit_status=126)
            failed.stdout, failed.stderr = io.BytesIO(), io.BytesIO(b"exec failed")
            return failed
        self._is_audit_running = True
        return self.audit

    def _audit_marker(self, request):
        if self.audits_markers and self._is_audit_running:
            self.send_entry({"auditID": request.headers["Audit-ID"]})
