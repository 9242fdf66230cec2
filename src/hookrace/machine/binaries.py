"""kind and kubectl: the user's if named, else the pinned ones where they fit, else those on PATH."""

import os
import platform
import re
import shutil
from pathlib import Path

from hookrace.core.errors import InputError, MachineError
from hookrace.machine import conda, pins, shell

# From each Kubernetes on, the oldest kind that boots it. kind 0.32 began to write kubeadm's v1beta4, which 1.37 needs.
_OLDEST_KIND = {(1, 35): (0, 31), (1, 36): (0, 32)}
_FLAGS = {"kind": "--kind-bin", "kubectl": "--kind-kubectl-bin"}
_GUIDES = {
    "kind": "https://kind.sigs.k8s.io/docs/user/quick-start/#installation",
    "kubectl": "https://kubernetes.io/docs/tasks/tools/#kubectl",
}


def pin_set(program: str, kubernetes: str) -> str | None:
    """The pinned packages that would be used, if any."""
    if not pins.run_here():
        return None
    if program == "kind":
        if pins.numbers(pins.pinned("conda", "kind")[0]["version"]) < _oldest_kind(kubernetes):
            return None
        return "kind"
    if kubernetes in pins.KUBERNETES:
        return f"kubectl-{kubernetes}"
    if shutil.which("kubectl"):
        return None
    oldest, *_, newest = pins.KUBERNETES
    return f"kubectl-{oldest if pins.numbers(kubernetes) < pins.numbers(oldest) else newest}"


def find(program: str, kubernetes: str, given: str | None = None) -> Path:
    if given:
        path = checked(program, given)
    elif packages := pin_set(program, kubernetes):
        return conda.cached(packages, [f"bin/{program}"]) / "bin" / program
    elif on_path := shutil.which(program):
        path = Path(on_path).absolute()
    elif pins.run_here():
        raise MachineError(f"{_needs_kind(kubernetes)}, and the pinned one is older. {_how_to_install(program)}")
    else:
        raise MachineError(f"{program} is not on PATH, and is pinned only for x86-64 Linux. {_how_to_install(program)}")
    if program == "kind":
        _check_kind(path, kubernetes)
    return path


def checked(program: str, given: str) -> Path:
    # pytest-kind answers a wrong path with an unchecked download.
    path = Path(shutil.which(given) or given).absolute()
    if not path.is_file() or not os.access(path, os.X_OK):
        raise InputError(
            f"{_FLAGS[program]} {given} is not a program. Give the path of {program}, or leave the flag out."
        )
    return path


def _oldest_kind(kubernetes: str) -> tuple[int, int]:
    return max((kind for since, kind in _OLDEST_KIND.items() if pins.numbers(kubernetes) >= since), default=(0, 0))


def _needs_kind(kubernetes: str) -> str:
    major, minor = _oldest_kind(kubernetes)
    return f"Kubernetes {kubernetes} needs kind {major}.{minor} or later"


def _check_kind(path: Path, kubernetes: str) -> None:
    oldest = _oldest_kind(kubernetes)
    if oldest == (0, 0):
        return
    found = re.search(r"\d+\.\d+\.\d+", shell.run([path, "version"], timeout=20))
    if found and pins.numbers(found[0]) < oldest:
        raise MachineError(f"{_needs_kind(kubernetes)}, and {path} is {found[0]}. {_how_to_install('kind')}")


def _how_to_install(program: str) -> str:
    if platform.system() == "Darwin":
        return f"Run `brew install {program}`, or pass {_FLAGS[program]}."
    return f"Install it as {_GUIDES[program]} says, and put it on PATH or pass {_FLAGS[program]}."
