"""Advisory file locks. The kernel drops them when a process dies, so they also tell who is alive."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from hookrace.core import progress, stop
from hookrace.machine import platforms


def try_lock(path: Path, *, shared: bool = False) -> BinaryIO | None:
    """The lock, held until the returned file is closed; None if someone else has it."""
    platforms.refuse_windows()
    import fcntl  # here because Windows has none

    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("ab")
    try:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file


def lock(path: Path, *, shared: bool = False, waiting_for: str = "") -> BinaryIO:
    while (held := try_lock(path, shared=shared)) is None:
        if waiting_for:
            progress.say(f"Waiting for another run to finish with {waiting_for}")
            waiting_for = ""
        stop.sleep(0.05)
    return held


def is_held(path: Path) -> bool:
    if not path.exists():
        return False
    probe = try_lock(path)
    if probe:
        probe.close()
    return probe is None


@contextmanager
def on_folder(folder: Path) -> Iterator[None]:
    """Waits for the lock. It leaves no file behind, so it suits the user's own folders."""
    platforms.refuse_windows()
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # some network file systems cannot lock a folder
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
