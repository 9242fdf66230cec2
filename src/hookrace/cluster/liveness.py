"""Stops the API client from connecting to the address of a node that no longer exists."""

import threading
from collections.abc import Callable

from hookrace.core import clock

# All watches fail at the same moment, so one query to the container engine per second is enough for all of them.
_SECONDS_BETWEEN_CHECKS = 1


class ControlPlaneLiveness:
    """Tracks whether the control plane node is gone. After a failed connection, checks the node before reconnecting."""

    def __init__(self, check: Callable[[], str | None] = lambda: None) -> None:
        """`check` queries the container engine. It returns a message if the node is gone, and otherwise None."""
        self._check = check
        self._reason_gone: str | None = None
        self._needs_check = False
        self._next_check = 0.0
        self._lock = threading.Lock()

    def mark_gone(self, reason: str) -> None:
        self._reason_gone = self._reason_gone or reason

    def note_failed_connection(self) -> None:
        self._needs_check = True

    def reason_gone(self) -> str | None:
        """Return a message if the node is gone and no more connections may be made, and otherwise None."""
        with self._lock:
            if self._needs_check and not self._reason_gone and clock.monotonic() >= self._next_check:
                self._needs_check = False
                if reason := self._check():
                    self.mark_gone(reason)
                self._next_check = clock.monotonic() + _SECONDS_BETWEEN_CHECKS
        return self._reason_gone
