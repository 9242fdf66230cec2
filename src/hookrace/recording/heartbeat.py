"""Detects when a node is too overloaded to run its pods.

A process in the pods' cgroup echoes lines that hookrace sends, and a late echo shows that the pods were starved of CPU.
"""

import threading
from collections import deque
from contextlib import suppress
from typing import NamedTuple

from hookrace.cluster.cluster import Cluster
from hookrace.core import clock
from hookrace.machine import shell

STALL_SECONDS = 0.5  # a longer delay is a stall
_INTERVAL_SECONDS = 0.1
# The kubelet gives all BestEffort pods together 1/300 of the control plane's CPU weight, so on a busy machine they
# never run. The first loop raises their weight, and does so for every line because the kubelet keeps resetting it. The
# second loop moves itself into the cgroup of the BestEffort pods, and echoes each line from there.
_ECHO_SCRIPT = """
exec 2>/dev/null
for top in /sys/fs/cgroup/cpu /sys/fs/cgroup; do
  for pods in $top/kubepods/besteffort $top/kubelet/kubepods/besteffort $top/kubelet.slice/*/*besteffort.slice; do
    [ -d "$pods" ] && break 2
  done
done
if [ -e "$pods/cpu.weight" ]; then file=cpu.weight even=25 least=1; else file=cpu.shares even=640 least=2; fi
beside="$pods/hookrace-pulse"
while read -r line; do
  echo $even > "$pods/$file"
  echo "$line"
done | {
  [ -d "$pods" ] && mkdir -p "$beside" && echo 0 > "$beside/cgroup.procs" && echo $least > "$beside/$file"
  while read -r line; do echo "$line"; done
}
"""


class Stall(NamedTuple):
    """A period in which a cluster component did not respond. Times are seconds since the epoch."""

    start: float
    end: float
    component: str


class Stalls:
    """All the stalls that were measured on one cluster."""

    def __init__(self) -> None:
        self._stalls: deque[Stall] = deque(maxlen=100_000)
        self._lock = threading.Lock()

    def add(self, start: float, end: float, component: str) -> None:
        with self._lock:
            self._stalls.append(Stall(start, end, component))

    def since(self, began: float) -> list[Stall]:
        """Return the stalls that ended after that time, in order. Overlapping stalls are merged."""
        with self._lock:
            recent = sorted(stall for stall in self._stalls if stall.end > began)
        joined: list[Stall] = []
        for stall in recent:
            if joined and stall.start <= joined[-1].end:
                joined[-1] = joined[-1]._replace(end=max(stall.end, joined[-1].end))
            else:
                joined.append(stall)
        return joined


class Heartbeat:
    """Sends a line to the node ten times a second, and times the echo. Run `send` and `receive` in separate threads."""

    def __init__(self, cluster: Cluster, stalls: Stalls) -> None:
        self._process = cluster.engine.stream(cluster.control_plane, _ECHO_SCRIPT)
        self._stalls = stalls
        self._delays: deque[float] = deque(maxlen=30)
        # the time at which the first line that is not yet echoed was due to be sent
        self._next_due: float | None = None

    @property
    def delay_seconds(self) -> float:
        """Return the mean delay of the last 30 echoes, or the duration of an ongoing stall if that is longer."""
        delays = list(self._delays)
        mean = sum(delays) / max(len(delays), 1)
        stall = self._ongoing_stall()
        return max(mean, stall.end - stall.start if stall else 0)

    def note_if_overdue(self) -> None:
        """Record an ongoing stall, if there is one."""
        stall = self._ongoing_stall()
        if stall:
            self._stalls.add(*stall)

    def send(self, closed: threading.Event) -> None:
        """Send lines until `closed` is set.

        Each line holds the time at which it was due, so a delay in hookrace's own process is also measured.
        """
        assert self._process.stdin
        with suppress(OSError), self._process.stdin as stdin:  # if the node is gone, ClusterHealth reports that
            due = clock.now() + _INTERVAL_SECONDS
            while not clock.wait(closed, _INTERVAL_SECONDS):
                stdin.write(b"%f\n" % due)
                stdin.flush()
                due = clock.now() + _INTERVAL_SECONDS
        shell.end(self._process)

    def receive(self) -> None:
        """Read the echoed lines, and note how late each one is."""
        assert self._process.stdout and self._process.stderr
        first_echo = None
        with self._process.stdout as lines, self._process.stderr:
            for line in lines:
                due, now = float(line), clock.now()
                first_echo = first_echo or now
                if due <= first_echo:  # this line was delayed by the start of the echo process, and not by a stall
                    continue
                self._next_due = due + _INTERVAL_SECONDS
                self._delays.append(max(now - due, 0))
                if now - due > STALL_SECONDS:
                    self._stalls.add(due, now, "the node")
        self._next_due = None

    def _ongoing_stall(self) -> Stall | None:
        due, now = self._next_due, clock.now()
        return Stall(due, now, "the node") if due and now - due > STALL_SECONDS else None
