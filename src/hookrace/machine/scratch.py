"""Temporary folders. They may hold a user's keys and passwords, so the next run removes those of a killed run."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hookrace.machine import locks

_PREFIX = "hookrace-scratch-"
_LOCK_FILE = "in-use"


@contextmanager
def folder() -> Iterator[Path]:
    """Yield an empty folder that only its owner can read, and remove it afterwards."""
    with tempfile.TemporaryDirectory(prefix=_PREFIX) as outer:
        # The lock file gets its name only once it is locked, or another run could take the folder for a leftover.
        claim = Path(outer, "claim")
        with locks.lock(claim):
            claim.rename(Path(outer, _LOCK_FILE))
            files = Path(outer, "files")
            files.mkdir()
            yield files.resolve()


def remove_leftovers() -> None:
    """Remove this user's temporary folders whose run has died."""
    for candidate in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        lock_file = candidate / _LOCK_FILE
        with suppress(OSError):  # Its run has just removed it.
            if candidate.lstat().st_uid == os.getuid() and lock_file.exists() and not locks.is_held(lock_file):
                shutil.rmtree(candidate)
