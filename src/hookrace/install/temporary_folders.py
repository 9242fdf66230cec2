"""Temporary folders that live as long as an install does."""

import weakref
from contextlib import ExitStack
from pathlib import Path

from hookrace.machine import scratch


class TemporaryFolders:
    """Removes its folders when it is garbage-collected, or when the program exits.

    Pulled charts and git checkouts must outlast loading, because Helm reads a chart again when it installs it.
    """

    def __init__(self) -> None:
        self._stack = ExitStack()
        weakref.finalize(self, self._stack.close)

    def new(self) -> Path:
        """Return a new, empty folder."""
        return self._stack.enter_context(scratch.folder())
