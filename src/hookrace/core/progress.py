"""Reports progress while a run is under way. The front ends decide where it is shown."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Literal

from hookrace.core import clock

ProgressState = Literal["waiting", "booting", "running", "done"]

REMINDER_SECONDS = 15  # how often a long step reports that it is still running
_BAR_WIDTH = 20
_QUIET_SECONDS = 60  # the minimum time between two routine lines inside `quiet_mode`

_quiet = threading.Event()
_last_line_at = -math.inf
_listeners: list[Callable[[str], None]] = []
_states: dict[str, tuple[ProgressState, float]] = {}  # by variant id: the state, and when the variant entered it


def say(text: str, *, routine: bool = False) -> None:
    """Send a line to every listener. Inside `quiet_mode`, most lines marked `routine` are dropped."""
    global _last_line_at
    if routine and _quiet.is_set() and clock.monotonic() - _last_line_at < _QUIET_SECONDS:
        return
    _last_line_at = clock.monotonic()
    for listener in _listeners:
        listener(text)


def mark_waiting(variants: Iterable[str]) -> None:
    """Mark these variants as waiting, and forget the states of all earlier variants."""
    _states.clear()
    for variant in variants:
        set_state(variant, "waiting")


def set_state(variant: str, state: ProgressState) -> None:
    """Note that a variant has entered a state."""
    _states[variant] = state, clock.monotonic()


def states() -> list[tuple[str, ProgressState, float]]:
    """Return each variant's id, its state, and for how many seconds it has been in that state."""
    return [(name, state, clock.monotonic() - since) for name, (state, since) in _states.copy().items()]


@contextmanager
def quiet_mode() -> Iterator[None]:
    """Until the block ends, send only enough routine lines to show that the run is alive."""
    _quiet.set()
    try:
        yield
    finally:
        _quiet.clear()


@contextmanager
def shown_by(listener: Callable[[str], None]) -> Iterator[None]:
    """Send each line to the listener until the block ends."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


@contextmanager
def step(title: str, *, routine: bool = False) -> Iterator[None]:
    """Announce the start and end of a long step, and report regularly in between that the step is still running."""
    started, done = clock.monotonic(), threading.Event()

    def remind() -> None:
        while not clock.wait(done, REMINDER_SECONDS):
            say(f"{title}: {clock.monotonic() - started:.0f} s so far", routine=routine)

    say(f"{title} ...", routine=routine)
    threading.Thread(target=remind, daemon=True).start()
    try:
        yield
    finally:
        done.set()
    say(f"{title}: done in {clock.monotonic() - started:.1f} s", routine=routine)


def bar(done: int, total: int) -> str:
    """Return a progress bar as plain text, so that it reads the same in a terminal and in a CI log."""
    return f"[{'#' * (_BAR_WIDTH * done // total):.<{_BAR_WIDTH}}] {done}/{total}"
