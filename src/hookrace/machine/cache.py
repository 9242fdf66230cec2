"""hookrace's cache folder. An entry is either complete or absent, and a damaged entry is built again."""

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

# The sections of the cache.
TOOLS = "tools"  # Only public files belong here, because CI saves this folder where pull requests can read it.
PULLED = "pulled"  # container images that were pulled for the user's install
SOURCES = "sources"  # charts and repositories that were fetched for the user's install
PARTIAL = "partial"  # entries that are being built
_INVENTORY = ".inventory.json"  # In each entry, this file lists the checksums that reveal damage.


def root() -> Path:
    return Path(os.environ.get("HOOKRACE_CACHE") or platformdirs.user_cache_dir("hookrace")).absolute()


def digest(*parts: object) -> str:
    """Return a short hash of the values, for use in a name."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def saved_inputs_folder() -> Path:
    """Return the folder for saved inputs, such as stdin, that a rerun needs and that are in no file of the user."""
    return root() / "replays"


def location(name: str, section: str = TOOLS) -> Path:
    return root() / section / name


def build_lock(name: str) -> Path:
    """Return the lock file that a run holds while it builds an entry."""
    return root() / "locks" / name


def entry(name: str, title: str, build: Callable[[Path], None], section: str = TOOLS) -> Path:
    """Return the folder of a cache entry. If the entry is missing or damaged, call `build` to fill a new folder.

    `title` is shown as the progress message during the build.
    """
    final = location(name, section)
    if is_intact(final):
        return final
    with build_folder(name) as scratch:
        if not is_intact(final):  # Another run may have built the entry while this run waited for the lock.
            if final.exists():
                progress.say(f"The cached copy of {name} is damaged; replacing it")
                final.rename(scratch / "damaged")
            staged = scratch / "entry"
            staged.mkdir()
            with progress.step(title):
                build(staged)
            write_inventory(staged)
            final.parent.mkdir(mode=0o777 if section == TOOLS else 0o700, exist_ok=True)
            staged.rename(final)
    return final


@contextmanager
def build_folder(name: str) -> Iterator[Path]:
    """Take an entry's build lock, and yield an empty folder that is removed afterwards."""
    scratch = location(name, PARTIAL)
    with explained_disk_errors(), locks.lock(build_lock(name), waiting_for=name):
        shutil.rmtree(scratch, ignore_errors=True)  # A killed run may have left it.
        scratch.mkdir(parents=True)
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def explained_disk_errors() -> Iterator[None]:
    """Turn an OSError in the block into a message that says how to get a usable cache."""
    try:
        yield
    except OSError as error:
        raise MachineError(
            f"cannot write to the cache at {root()}: {error.strerror or error}. "
            "Free some disk space, or set HOOKRACE_CACHE to a writable folder with 3 GB free."
        ) from error


def is_intact(folder: Path, inventory_file: Path | None = None) -> bool:
    """Return True if every file that the folder's inventory lists is unchanged."""
    try:
        inventory = json.loads((inventory_file or folder / _INVENTORY).read_bytes())
        return all(_is_unchanged(folder / name, *recorded) for name, recorded in inventory.items())
    except (OSError, ValueError, TypeError, AttributeError):
        return False


def _is_unchanged(path: Path, executable_bit: int, modified: int, sha256: str) -> bool:
    stat = path.stat()
    # Hashing is slow, so only a file with a new modification time is hashed.
    return stat.st_mode & 0o100 == executable_bit and (stat.st_mtime_ns == modified or file_sha256(path) == sha256)


def write_inventory(folder: Path, inventory_file: Path | None = None) -> None:
    """Write the checksums of the folder's files for `is_intact`. By default, the inventory is stored in the folder."""
    inventory = {
        str(path.relative_to(folder)): (path.stat().st_mode & 0o100, path.stat().st_mtime_ns, file_sha256(path))
        for path in folder.rglob("*")
        if path.is_file() and not path.is_symlink()
    }
    (inventory_file or folder / _INVENTORY).write_text(json.dumps(inventory))
