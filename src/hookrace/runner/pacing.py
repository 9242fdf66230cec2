"""Decides how soon the next variant may start on a shared cluster. Too many at once distort each other's timing."""

from collections import deque
from collections.abc import Collection

from hookrace.core import clock
from hookrace.machine import capacity
from hookrace.recording.observer import Observer

# Starting a variant's pods keeps one core of the node busy for about this long.
_CORE_SECONDS_PER_VARIANT = 1.5
# An idle node starts a pod in a second. A node that takes longer than this is busy.
# An idle node starts a pod in about a second. The node counts as busy above this time, or this heartbeat delay.
_SLOW_POD_START_SECONDS = 3
_SLOW_HEARTBEAT_SECONDS = 0.05
# How long a slow pod start is remembered. A variant causes load some time after it starts, so a node that has only just
# caught up is not yet idle.
_HISTORY_SECONDS = 30


class Pacer:
    """Spaces out the starts of variants, and delays them while a node is slow to start pods or to respond."""

    def __init__(self, observers: Collection[Observer], *, many_variants: bool) -> None:
        """A few variants cannot overload a node, so starts are spaced more widely only with `many_variants`."""
        self._observers = observers
        self._many_variants = many_variants
        cores = capacity.available_cores() if many_variants else capacity.engine_cores()
        self._usual_gap = _CORE_SECONDS_PER_VARIANT / cores
        self._next_gap = self._usual_gap
        self._last_start = float("-inf")
        self._pod_start_history: deque[tuple[float, float]] = deque()  # (time of measurement, pod start seconds)

    def allows_start(self, *, any_running: bool) -> bool:
        """Return True if a variant may start now. On a node that is always busy, variants run one at a time."""
        pod_start_seconds = max(observer.longest_pod_start() for observer in self._observers)
        self._remember(pod_start_seconds)
        if not any_running:
            return True
        heartbeat_seconds = max(observer.heartbeat.delay_seconds for observer in self._observers)
        if pod_start_seconds >= _SLOW_POD_START_SECONDS or heartbeat_seconds >= _SLOW_HEARTBEAT_SECONDS:
            return False
        return clock.monotonic() - self._last_start >= max(self._next_gap, self._recovery_seconds())

    def note_start(self, *, needs_calm: bool) -> None:
        self._last_start = clock.monotonic()
        self._next_gap = 2 * self._usual_gap if needs_calm else self._usual_gap

    def _remember(self, pod_start_seconds: float) -> None:
        now = clock.monotonic()
        self._pod_start_history.append((now, pod_start_seconds))
        while self._pod_start_history[0][0] < now - _HISTORY_SECONDS:
            self._pod_start_history.popleft()

    def _recovery_seconds(self) -> float:
        """Return the minimum gap between starts, which grows with the slowest recent pod start."""
        if not self._many_variants:
            return 0
        slowest = max(seconds for _, seconds in self._pod_start_history)
        return (slowest - _SLOW_POD_START_SECONDS) / 2
