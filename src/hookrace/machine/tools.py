"""kind and kubectl: the user's if named, else the pinned ones, else those on PATH."""

import os
import shutil
from pathlib import Path

from hookrace.errors import InputError, MachineError
from hookrace.machine import conda, pins


def pin_set(program: str, kubernetes: str) -> str:
    return f"kubectl-{kubernetes}" if program == "kubectl" else program


def find(program: str, kubernetes: str, given: str | None = None) -> Path:
    if given:
        return checked(program, given)
    if pins.run_here():
        return conda.cached(pin_set(program, kubernetes), [f"bin/{program}"]) / "bin" / program
    if on_path := shutil.which(program):
        return Path(on_path)
    raise MachineError(f"the pinned {program} runs only on x86-64 Linux. Install {program} and put it on PATH.")


def checked(program: str, given: str) -> Path:
    # pytest-kind answers a wrong path with an unchecked download.
    path = Path(shutil.which(given) or given).absolute()
    if not path.is_file() or not os.access(path, os.X_OK):
        flag = "--kind-bin" if program == "kind" else "--kind-kubectl-bin"
        raise InputError(f"{flag} {given} is not a program. Give the path of {program}, or leave the flag out.")
    return path
