"""The clock that hookrace reads and waits on. Tests replace the clock, so that waiting takes no real time.

Import the module and call its functions: `clock.now()`, `clock.sleep(1)`.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

from hookrace.core import stop


class Clock(Protocol):
    """A source of time. Each method is documented on the module-level function of the same name."""

    def now(self) -> float: ...

    def monotonic(self) -> float: ...

    def wait(self, event: threading.Event, seconds: float | None) -> bool: ...

    def wait_for(
        self, condition: threading.Condition, predicate: Callable[[], bool], seconds: float | None
    ) -> bool: ...


class SystemClock:
    """The machine's own clock."""

    def now(self) -> float:
        return time.time()

    def monotonic(self) -> float:
        return time.monotonic()

    def wait(self, event: threading.Event, seconds: float | None) -> bool:
        return event.wait(seconds)

    def wait_for(self, condition: threading.Condition, predicate: Callable[[], bool], seconds: float | None) -> bool:
        return condition.wait_for(predicate, seconds)


_current: Clock = SystemClock()


def now() -> float:
    """Return the wall-clock time, in seconds since the epoch. Events are stamped with this time."""
    return _current.now()


def monotonic() -> float:
    """Return a time that never runs backwards, for deadlines and durations."""
    return _current.monotonic()


def sleep(seconds: float, *, interruptible: bool = True) -> None:
    """Sleep, and raise Interrupted as soon as the run is told to stop.

    Code that cleans up after an interruption passes `interruptible=False`.
    """
    if not interruptible:
        _current.wait(threading.Event(), seconds)
    elif _current.wait(stop.requested, seconds):
        stop.raise_if_requested()


def wait(event: threading.Event, seconds: float | None = None) -> bool:
    """Wait until the event is set or the time is up, and return True if it is set."""
    return _current.wait(event, seconds)


def wait_for(condition: threading.Condition, predicate: Callable[[], bool], seconds: float | None = None) -> bool:
    """Wait until the predicate is true or the time is up, and return its value. The caller must hold the lock."""
    return _current.wait_for(condition, predicate, seconds)


@contextmanager
def replaced_by(replacement: Clock) -> Iterator[None]:
    """Make every thread use another clock until the block ends."""
    global _current
    previous, _current = _current, replacement
    try:
        yield
    finally:
        _current = previous
