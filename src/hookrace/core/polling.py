"""Polling, for conditions that a Kubernetes watch cannot report."""

from collections.abc import Callable
from typing import TypeVar

from hookrace.core import clock
from hookrace.core.errors import MachineError

T = TypeVar("T")


def poll(get_value: Callable[[], T | None], what: str, seconds: float, interval: float = 0.1) -> T:
    """Call `get_value` until it returns a truthy value, and return that value. Raise MachineError after `seconds`.

    Use this only for hookrace's own infrastructure: a timeout is reported as a machine failure, and not as a problem
    with the user's webhook. `what` completes the message "timed out ... waiting for".
    """
    deadline = clock.monotonic() + seconds
    while True:
        value = get_value()
        if value:
            return value
        if clock.monotonic() >= deadline:
            raise MachineError(f"timed out after {seconds:.0f} s waiting for {what}")
        clock.sleep(interval)
