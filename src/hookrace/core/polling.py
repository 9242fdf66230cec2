"""Polls for what no watch reports."""

from collections.abc import Callable
from typing import TypeVar

from hookrace.core import clock
from hookrace.core.errors import MachineError

T = TypeVar("T")


def poll(look: Callable[[], T | None], what: str, seconds: float, interval: float = 0.1) -> T:
    """Return the first true value that `look` gives.

    Use this for what hookrace itself needs: if the time runs out, that is the machine's failure.
    """
    deadline = clock.monotonic() + seconds
    while True:
        value = look()
        if value:
            return value
        if clock.monotonic() >= deadline:
            raise MachineError(f"waited {seconds:.0f} s in vain for {what}")
        clock.sleep(interval)
