"""Measures when a node kept its pods waiting, by how long a process beside them takes to echo a line."""

import threading
import time
from collections import deque
from contextlib import suppress
from typing import NamedTuple

from hookrace.cluster.cluster import Cluster
from hookrace.machine import shell

_INTERVAL = 0.1
STALL_SECONDS = 0.5
# The kubelet gives all pods without requests together 1/300 of the control plane's share of the processors, so on a
# busy machine they never run. The first loop evens that out, again and again, since the kubelet keeps undoing it.
_ECHO = """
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
    start: float
    end: float
    what: str  # did not answer


class Stalls:
    """What any measure has found on one cluster. Times are of the day."""

    def __init__(self) -> None:
        self._found: deque[Stall] = deque(maxlen=100_000)
        self._lock = threading.Lock()

    def add(self, start: float, end: float, what: str) -> None:
        with self._lock:
            self._found.append(Stall(start, end, what))

    def since(self, began: float) -> list[Stall]:
        """In order, with those that overlap joined."""
        with self._lock:
            found = sorted(each for each in self._found if each.end > began)
        joined: list[Stall] = []
        for each in found:
            if joined and each.start <= joined[-1].end:
                joined[-1] = joined[-1]._replace(end=max(each.end, joined[-1].end))
            else:
                joined.append(each)
        return joined


class Pulse:
    def __init__(self, cluster: Cluster, stalls: Stalls) -> None:
        self._process = cluster.engine.stream(cluster.control_plane, _ECHO)
        self._stalls = stalls
        self._delays: deque[float] = deque(maxlen=30)
        self._last_echoed: float | None = None  # when it was due to be sent

    @property
    def delay(self) -> float:
        """The mean of the last seconds, or how long the present one is overdue."""
        delays = list(self._delays)
        overdue = time.time() - self._last_echoed - _INTERVAL if self._last_echoed else 0
        return max(sum(delays) / max(len(delays), 1), overdue if overdue > STALL_SECONDS else 0)

    def note_if_overdue(self) -> None:
        """A stall that has not ended counts too."""
        if self._last_echoed and (now := time.time()) - self._last_echoed - _INTERVAL > STALL_SECONDS:
            self._stalls.add(self._last_echoed + _INTERVAL, now, "the node")

    def send(self, closed: threading.Event) -> None:
        """Each line is the time at which it was due, so it counts too if hookrace itself was kept waiting."""
        assert self._process.stdin
        with suppress(OSError), self._process.stdin as lines:  # Health says so if the node is gone
            due = time.time()
            while not closed.wait(_INTERVAL):
                lines.write(b"%f\n" % (due + _INTERVAL))
                lines.flush()
                due = time.time()
        shell.end(self._process)

    def receive(self) -> None:
        assert self._process.stdout and self._process.stderr
        started = None
        with self._process.stdout as lines, self._process.stderr:
            for line in lines:
                due, now = float(line), time.time()
                started = started or now
                if due > started:  # the earlier ones waited for the process to start
                    self._last_echoed = due
                    self._delays.append(max(now - due, 0))
                    if now - due > STALL_SECONDS:
                        self._stalls.add(due, now, "the node")
        self._last_echoed = None
