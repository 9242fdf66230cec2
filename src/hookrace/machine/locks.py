"""Advisory file locks. The kernel drops a lock when its process dies, so a lock also shows that a run is alive."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from hookrace.core import clock, progress
from hookrace.machine.windows import refuse_native_windows


def try_lock(path: Path, *, shared: bool = False) -> BinaryIO | None:
    """Acquire the lock, which is held until the returned file is closed. Return None if the lock is not available."""
    refuse_native_windows()
    import fcntl  # Windows has no such module, so it cannot be imported at the top.

    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("ab")
    try:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file


def lock(path: Path, *, shared: bool = False, waiting_for: str = "") -> BinaryIO:
    """Wait for the lock and acquire it. `waiting_for` names the locked resource in the message shown while waiting."""
    held = try_lock(path, shared=shared)
    if held is None and waiting_for:
        progress.say(f"Waiting for another run to finish with {waiting_for}")
    while held is None:
        clock.sleep(0.05)
        held = try_lock(path, shared=shared)
    return held


def is_held(path: Path) -> bool:
    if not path.exists():
        return False
    trial = try_lock(path)
    if trial:
        trial.close()
    return trial is None


@contextmanager
def on_folder(folder: Path) -> Iterator[None]:
    """Hold a lock on the folder itself. No lock file is created, so this can be used on the user's own folders."""
    refuse_native_windows()
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # Some network file systems cannot lock a folder.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
