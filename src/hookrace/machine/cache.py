"""The user's cache. An entry is whole or absent, and a damaged one is made again."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from hookrace.core import progress
from hookrace.core.errors import MachineError
from hookrace.machine import locks

TOOLS = "tools"  # only what is public, since CI caches this folder where pull requests can read it
PULLED = "pulled"  # the user's images
_INVENTORY = ".inventory.json"


def root() -> Path:
    return Path(os.environ.get("HOOKRACE_CACHE") or platformdirs.user_cache_dir("hookrace")).absolute()


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def replays() -> Path:
    return root() / "replays"


def location(name: str, shelf: str = TOOLS) -> Path:
    return root() / shelf / name


def entry(name: str, title: str, build: Callable[[Path], None], shelf: str = TOOLS) -> Path:
    """The entry's folder, filled by `build` if it is missing or damaged."""
    final = location(name, shelf)
    if is_intact(final):
        return final
    with workshop(name) as scratch:
        if not is_intact(final):
            if final.exists():
                progress.say(f"The cached copy of {name} is damaged; replacing it")
                final.rename(scratch / "damaged")
            staged = scratch / "entry"
            staged.mkdir()
            with progress.step(title):
                build(staged)
            write_inventory(staged)
            final.parent.mkdir(mode=0o777 if shelf == TOOLS else 0o700, exist_ok=True)
            staged.rename(final)
    return final


@contextmanager
def workshop(name: str) -> Iterator[Path]:
    """An empty folder that one process at a time may use, and that is gone afterwards."""
    scratch = root() / "partial" / name
    with explained_disk_errors(), locks.lock(root() / "locks" / name, waiting_for=name):
        shutil.rmtree(scratch, ignore_errors=True)  # left by a killed run
        scratch.mkdir(parents=True)
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def explained_disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise MachineError(
            f"cannot write to the cache at {root()}: {error.strerror or error}. "
            "Make room, or set HOOKRACE_CACHE to a writable folder with 3 GB free."
        ) from error


def is_intact(folder: Path, listed_in: Path | None = None) -> bool:
    try:
        inventory = json.loads((listed_in or folder / _INVENTORY).read_bytes())
        return all(_is_unchanged(folder / name, *facts) for name, facts in inventory.items())
    except (OSError, ValueError, TypeError, AttributeError):
        return False


def _is_unchanged(path: Path, mode: int, modified: int, sha256: str) -> bool:
    stat = path.stat()
    # Hashing is slow, so it is kept for files that were touched.
    return stat.st_mode & 0o100 == mode and (stat.st_mtime_ns == modified or file_sha256(path) == sha256)


def write_inventory(folder: Path, to: Path | None = None) -> None:
    inventory = {
        str(path.relative_to(folder)): (path.stat().st_mode & 0o100, path.stat().st_mtime_ns, file_sha256(path))
        for path in folder.rglob("*")
        if path.is_file() and not path.is_symlink()
    }
    (to or folder / _INVENTORY).write_text(json.dumps(inventory))
