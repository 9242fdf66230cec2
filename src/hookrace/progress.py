"""Live progress. The front ends decide where it goes."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

REMINDER_SECONDS = 15
_BAR_WIDTH = 20

_listeners: list[Callable[[str], None]] = []


def say(text: str) -> None:
    for listener in _listeners:
        listener(text)


@contextmanager
def shown_by(listener: Callable[[str], None]) -> Iterator[None]:
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


@contextmanager
def step(title: str) -> Iterator[None]:
    """Announce a long step, and keep saying that it is alive."""
    started, done = time.monotonic(), threading.Event()

    def remind() -> None:
        while not done.wait(REMINDER_SECONDS):
            say(f"{title}: {time.monotonic() - started:.0f} s so far")

    say(f"{title} ...")
    threading.Thread(target=remind, daemon=True).start()
    try:
        yield
    finally:
        done.set()
    say(f"{title}: done in {time.monotonic() - started:.1f} s")


def bar(done: int, total: int) -> str:
    """As text, so that it reads the same in a terminal and in a CI log."""
    return f"[{'#' * (_BAR_WIDTH * done // total):.<{_BAR_WIDTH}}] {done}/{total}"
