"""Temporary folders. They may contain a user's secrets, so each run removes the folders that a killed run left."""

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
        # Lock the file first and rename it afterwards. Otherwise, another run could see an unlocked lock file and
        # remove the folder as a leftover.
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
        with suppress(OSError):  # The run that owns the folder has just removed it.
            if candidate.lstat().st_uid == os.getuid() and lock_file.exists() and not locks.is_held(lock_file):
                shutil.rmtree(candidate)
