"""Refuses to run on native Windows, with a clear message instead of an import error."""

import platform

from hookrace.core.errors import MachineError


def refuse_native_windows() -> None:
    if platform.system() == "Windows":
        raise MachineError("native Windows is not supported. Install hookrace and Docker inside WSL 2.")
