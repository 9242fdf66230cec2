"""Values files for the chart values that an object holds, such as a Secret that a HelmRelease names in valuesFrom.

Helm reads them again at each install and upgrade, so they stay until the process ends, and no longer.
"""

import atexit
import tempfile
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from hookrace.machine import scratch

_until_exit = ExitStack()


def as_file(text: str) -> str:
    with tempfile.NamedTemporaryFile(dir=_folder(), suffix=".values.yaml", delete=False) as file:
        file.write(text.encode(errors="replace"))
    return file.name


@atexit.register
def remove_files() -> None:
    _until_exit.close()
    _folder.cache_clear()


@cache
def _folder() -> Path:
    return _until_exit.enter_context(scratch.folder())
