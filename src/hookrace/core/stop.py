"""One switch that tells every thread of a run to give up."""

import threading

from hookrace.core.errors import Interrupted

requested = threading.Event()
# This is set once there are clusters to clean up. Until then a signal can simply end whatever the main thread is doing.
heeded = threading.Event()


def check() -> None:
    """Raise Interrupted if the run has been told to stop."""
    if requested.is_set():
        raise Interrupted
