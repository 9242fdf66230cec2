"""A process-wide flag that tells every thread of a run to stop."""

import threading

from hookrace.core.errors import Interrupted

requested = threading.Event()
# Set once there are clusters to clean up, after which threads check `requested` and stop in an orderly way. Until then,
# a signal handler simply raises Interrupted in the main thread.
has_clusters_to_clean_up = threading.Event()


def raise_if_requested() -> None:
    """Raise Interrupted if the run has been told to stop."""
    if requested.is_set():
        raise Interrupted
