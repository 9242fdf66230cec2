"""Live progress. The front ends decide where it goes."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Literal

State = Literal["waiting", "booting", "running", "done"]

REMINDER_SECONDS = 15
_BAR_WIDTH = 20

_QUIET_SECONDS = 60

_quiet = threading.Event()
_last_said = -math.inf
_listeners: list[Callable[[str], None]] = []
_states: dict[str, tuple[State, float]] = {}


def say(text: str, *, routine: bool = False) -> None:
    global _last_said
    if routine and _quiet.is_set() and time.monotonic() - _last_said < _QUIET_SECONDS:
        return
    _last_said = time.monotonic()
    for listener in _listeners:
        listener(text)


def expect(variants: Iterable[str]) -> None:
    """These are the next to run, in place of any before."""
    _states.clear()
    for each in variants:
        now(each, "waiting")


def now(variant: str, state: State) -> None:
    _states[variant] = state, time.monotonic()


def states() -> list[tuple[str, State, float]]:
    """Each variant's, and for how many seconds it has been in it."""
    return [(name, state, time.monotonic() - since) for name, (state, since) in _states.copy().items()]


def say_little() -> None:
    """From now on, of the routine lines only enough to show that the run is alive."""
    _quiet.set()


@contextmanager
def shown_by(listener: Callable[[str], None]) -> Iterator[None]:
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


@contextmanager
def step(title: str, *, routine: bool = False) -> Iterator[None]:
    """Announce a long step, and keep saying that it is alive."""
    started, done = time.monotonic(), threading.Event()

    def remind() -> None:
        while not done.wait(REMINDER_SECONDS):
            say(f"{title}: {time.monotonic() - started:.0f} s so far", routine=routine)

    say(f"{title} ...", routine=routine)
    threading.Thread(target=remind, daemon=True).start()
    try:
        yield
    finally:
        done.set()
    say(f"{title}: done in {time.monotonic() - started:.1f} s", routine=routine)


def bar(done: int, total: int) -> str:
    """As text, so that it reads the same in a terminal and in a CI log."""
    return f"[{'#' * (_BAR_WIDTH * done // total):.<{_BAR_WIDTH}}] {done}/{total}"
