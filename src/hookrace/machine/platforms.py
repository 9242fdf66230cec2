"""The operating system that hookrace cannot run on."""

import platform

from hookrace.core.errors import MachineError


def refuse_windows() -> None:
    if platform.system() == "Windows":
        raise MachineError("native Windows is not supported. Install hookrace and Docker inside WSL 2.")
