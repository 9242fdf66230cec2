"""Keeps fetched sources in the cache. They may be private, so only the current user can read that part of it."""

import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path

from hookrace.machine import cache

# Another run may still be reading a copy that has been replaced, so it is kept for this long.
_KEEP_REPLACED_SECONDS = 24 * 3600


class FetchFailed(Exception):
    """A source cannot be fetched. The message is a clause that says why, and contains no secret."""


def cached_or_fetched(title: str, fetch: Callable[[Path], None], *, can_change: bool, offline: bool) -> Path:
    """Return the folder that `fetch` has filled, in this run or in an earlier run.

    `title` names the source and its version, without any password. A source that `can_change`, such as a branch or a
    range of versions, is fetched again unless `offline` is set.
    """
    key = cache.digest(title)
    copies = sorted(cache.root().glob(f"{cache.SOURCES}/{key}-*"))
    if copies and (offline or not can_change) and cache.is_intact(copies[-1]):
        return copies[-1] / "files"
    if offline:
        raise FetchFailed("it is not in the cache, and --offline is set")

    def fill(entry: Path) -> None:
        (entry / "files").mkdir()
        fetch(entry / "files")

    entry = cache.entry(f"{key}-{time.time_ns()}", f"Fetching {title}", fill, cache.SOURCES)
    for copy in copies[:-1]:
        if int(copy.name.rpartition("-")[2]) / 1e9 < time.time() - _KEEP_REPLACED_SECONDS:
            shutil.rmtree(copy, ignore_errors=True)
    return entry / "files"


def remove_links_that_leave(folder: Path) -> None:
    """Remove the symbolic links through which fetched files could make hookrace read the machine's own files."""
    root = folder.resolve()
    for parent, subfolders, files in os.walk(folder):
        for entry in (Path(parent, name) for name in (*subfolders, *files)):
            if entry.is_symlink() and not Path(os.path.realpath(entry)).is_relative_to(root):
                entry.unlink()
