"""Polling, for what no watch reports."""

from collections.abc import Callable
from typing import TypeVar

import tenacity

from hookrace.core import stop
from hookrace.core.errors import MachineError

T = TypeVar("T")


def poll(look: Callable[[], T | None], what: str, seconds: float, interval: float = 0.1) -> T:
    """Wait for something that the harness needs. Not getting it is the machine's failure."""
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_result(lambda found: not found),
        stop=tenacity.stop_after_delay(seconds),
        wait=tenacity.wait_fixed(interval),
        sleep=stop.sleep,
        retry_error_callback=lambda _: None,
    )
    if found := retrying(look):
        return found
    raise MachineError(f"waited {seconds:.0f} s in vain for {what}")
