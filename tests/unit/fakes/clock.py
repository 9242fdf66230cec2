"""A clock on which waiting takes no real time.

Import the `fake_clock` fixture into a test module or a conftest.py to use it.
"""

import heapq
import itertools
import threading
import time
from collections.abc import Callable, Iterator

import pytest

from hookrace.core import clock

_EPOCH = 1_700_000_000.0
_LOOK_SECONDS = 0.001  # real time between two looks at an event that another thread may set
_TURN_SECONDS = 1.0  # real time that a woken thread gets to reach its next wait


class FakeClock:
    """Time moves only when the test's own thread waits, or calls `advance`.

    Another thread that waits stays blocked until the test's thread has moved the time to its deadline. It then runs
    up to its next wait before the time moves on. If the test's thread blocks outside the clock, say to join workers
    that sleep, set `any_thread_advances`: the thread with the earliest deadline then moves the time itself.
    """

    def __init__(self) -> None:
        self.elapsed = 0.0
        self.any_thread_advances = False
        self._test_thread = threading.current_thread()
        self._lock = threading.RLock()
        self._order = itertools.count()
        self._calls: list[tuple[float, int, Callable[[], object]]] = []
        self._deadlines: dict[threading.Thread, float] = {}
        self._is_closed = False

    def now(self) -> float:
        return _EPOCH + self.elapsed

    def monotonic(self) -> float:
        return self.elapsed

    def wait(self, event: threading.Event, seconds: float | None) -> bool:
        return self._wait_until(event.is_set, seconds, event.wait)

    def wait_for(self, condition: threading.Condition, predicate: Callable[[], bool], seconds: float | None) -> bool:
        def holds() -> bool:
            with condition:
                return predicate()

        condition.release()  # as Condition.wait does, so that other threads can change what it guards
        try:
            return self._wait_until(holds, seconds, time.sleep)
        finally:
            condition.acquire()

    def call_later(self, seconds: float, function: Callable[[], object]) -> None:
        """Call the function once that much more time has passed."""
        with self._lock:
            heapq.heappush(self._calls, (self.elapsed + seconds, next(self._order), function))

    def advance(self, seconds: float) -> None:
        """Move the time forward, and run whatever falls due on the way."""
        self.wait(threading.Event(), seconds)

    def wait_for_sleepers(self, count: int = 1) -> None:
        """Block until that many other threads wait on this clock. Call it after starting a thread."""
        give_up = time.monotonic() + 10
        while len(self._deadlines) < count:
            assert time.monotonic() < give_up, f"fewer than {count} threads wait on the clock"
            time.sleep(_LOOK_SECONDS)

    def close(self) -> None:
        """Release the threads that still wait."""
        self._is_closed = True

    def _wait_until(self, holds: Callable[[], bool], seconds: float | None, pause: Callable[[float], object]) -> bool:
        deadline = float("inf") if seconds is None else self.elapsed + max(seconds, 0)
        thread = threading.current_thread()
        if thread is self._test_thread and not self.any_thread_advances:
            while not holds() and self.elapsed < deadline:
                if not self._step(deadline):
                    pause(_LOOK_SECONDS)
            return holds()
        self._deadlines[thread] = deadline
        try:
            while not holds() and self.elapsed < deadline and not self._is_closed:
                pause(_LOOK_SECONDS)
                if self.any_thread_advances and not holds() and deadline <= min(self._deadlines.copy().values()):
                    self._step(deadline)
        finally:
            del self._deadlines[thread]
        return holds()

    def _step(self, limit: float) -> bool:
        """Move to the next thing that is due, but not past the limit. Return False if nothing is ever due."""
        with self._lock:
            sleepers = self._deadlines.copy()
            sleepers.pop(threading.current_thread(), None)
            due = min([limit, *sleepers.values(), *(call[0] for call in self._calls[:1])])
            if due == float("inf"):
                return False
            self.elapsed = max(self.elapsed, due)
            calls = []
            while self._calls and self._calls[0][0] <= self.elapsed:
                calls.append(heapq.heappop(self._calls)[2])
        for call in calls:
            call()
        for thread, deadline in sleepers.items():
            if deadline <= self.elapsed and not self.any_thread_advances:
                self._let_run(thread)
        return True

    def _let_run(self, thread: threading.Thread) -> None:
        give_up = time.monotonic() + _TURN_SECONDS
        while thread.is_alive() and self._deadlines.get(thread, 0) <= self.elapsed and time.monotonic() < give_up:
            time.sleep(_LOOK_SECONDS / 10)


@pytest.fixture
def fake_clock() -> Iterator[FakeClock]:
    """Replace hookrace's clock for one test."""
    fake = FakeClock()
    with clock.replaced_by(fake):
        yield fake
    fake.close()
