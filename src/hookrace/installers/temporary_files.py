"""Files that hookrace makes from a custom resource, such as the values that a HelmRelease holds inline.

Helm reads the files again at each install and upgrade, so the files are deleted only when the process exits.
"""

import atexit
import tempfile
import threading
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from hookrace.machine import scratch

_open_until_exit = ExitStack()
_lock = threading.Lock()


def write_values_file(text: str) -> str:
    """Write the text to a new file that only the current user can read, and return its path."""
    with _lock, tempfile.NamedTemporaryFile(dir=_folder(), suffix=".values.yaml", delete=False) as file:
        file.write(text.encode(errors="replace"))
    return file.name


def new_folder() -> Path:
    """Return an empty folder that only the current user can read."""
    with _lock:
        return Path(tempfile.mkdtemp(dir=_folder()))


def is_temporary(path: str) -> bool:
    return bool(_folder.cache_info().currsize) and Path(path).is_relative_to(_folder())


@atexit.register
def remove_files() -> None:
    """Delete all the files. Call this explicitly before ending the process without running exit handlers."""
    _open_until_exit.close()
    _folder.cache_clear()


@cache
def _folder() -> Path:
    return _open_until_exit.enter_context(scratch.folder())
