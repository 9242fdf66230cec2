"""How soon the next variant may start on a shared cluster. Too many at once would bend each other's timing."""

import time
from collections import deque
from collections.abc import Collection

from hookrace.machine import capacity
from hookrace.recording.observer import Observer

# A variant costs a node about two seconds of one core.
_CORE_SECONDS = 1.5
# An idle node starts a pod in a second. One that takes longer than this has enough to do.
_BACKLOG_SECONDS = 3
_SLOW_PULSE_SECONDS = 0.05
# A variant's load comes late, so a node that has just caught up is not yet idle.
_MEMORY_SECONDS = 30


class Pace:
    def __init__(self, observers: Collection[Observer], *, many: bool) -> None:
        """A few variants cannot swamp a node, so only for `many` does it go by what the machine has to spare."""
        self._observers, self._many = observers, many
        self._spacing = _CORE_SECONDS / (capacity.cores_to_spare() if many else capacity.cores())
        self._last_start, self._turns = float("-inf"), 1
        self._backlogs: deque[tuple[float, float]] = deque()

    def allows(self, *, any_running: bool) -> bool:
        """On a machine that is never calm, variants still run, but one at a time."""
        now, backlog = time.monotonic(), max(each.longest_pod_start() for each in self._observers)
        self._backlogs.append((now, backlog))
        while self._backlogs[0][0] < now - _MEMORY_SECONDS:
            self._backlogs.popleft()
        recovery = (max(each for _, each in self._backlogs) - _BACKLOG_SECONDS) / 2 if self._many else 0
        is_calm = backlog < _BACKLOG_SECONDS and all(each.pulse.delay < _SLOW_PULSE_SECONDS for each in self._observers)
        return not any_running or (is_calm and now - self._last_start >= max(self._spacing * self._turns, recovery))

    def started(self, *, needs_calm: bool) -> None:
        self._last_start, self._turns = time.monotonic(), 2 if needs_calm else 1
