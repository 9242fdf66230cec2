"""Turns Ctrl-C and SIGTERM into an orderly stop."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

from hookrace.core import stop
from hookrace.core.errors import Interrupted


@contextmanager
def stopped_by_signals() -> Iterator[list[int]]:
    """Tell every thread to stop when a signal arrives. Yield the list of the signals that have arrived."""
    received: list[int] = []

    def handle(signum: int, frame: object) -> None:
        received.append(signum)
        stop.requested.set()
        if not stop.has_clusters_to_clean_up.is_set():  # There is no cluster to clean up yet.
            raise Interrupted

    previous_handlers = {signum: signal.signal(signum, handle) for signum in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield received
    finally:
        for signum, handler in previous_handlers.items():
            signal.signal(signum, handler)
