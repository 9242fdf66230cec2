"""Finds kind and kubectl binaries that are compatible with the chosen Kubernetes version."""

import os
import platform
import re
import shutil
from pathlib import Path

from hookrace.core.errors import InputError, MachineError
from hookrace.machine import conda, pins, shell

# Maps a Kubernetes version to the minimum kind version that it and all later Kubernetes versions need.
# kind 0.32 began to write kubeadm's v1beta4 configuration, which Kubernetes 1.37 needs.
_MIN_KIND_VERSIONS = {(1, 35): (0, 31), (1, 36): (0, 32)}
_FLAGS = {"kind": "--kind-bin", "kubectl": "--kind-kubectl-bin", "helm": "--helm-bin"}
_INSTALL_GUIDES = {
    "kind": "https://kind.sigs.k8s.io/docs/user/quick-start/#installation",
    "kubectl": "https://kubernetes.io/docs/tasks/tools/#kubectl",
}


def pin_set(program: str, kubernetes: str) -> str | None:
    """Return the name of the set of pinned packages that provides the program, or None to use the program on PATH."""
    if not pins.supports_this_machine():
        return None
    if program == "kind":
        if pins.major_minor(pins.pinned("conda", "kind")[0]["version"]) < _min_kind_version(kubernetes):
            return None
        return "kind"
    if kubernetes in pins.KUBERNETES:
        return f"kubectl-{kubernetes}"
    if shutil.which("kubectl"):
        return None
    oldest, *_, newest = pins.KUBERNETES
    return f"kubectl-{oldest if pins.major_minor(kubernetes) < pins.major_minor(oldest) else newest}"


def find(program: str, kubernetes: str, given: str | None = None) -> Path:
    """Return the program's path: `given` if set, or else a compatible pinned version, or else the program on PATH."""
    if given:
        path = require_executable(program, given)
    elif packages := pin_set(program, kubernetes):
        return conda.cached(packages, [f"bin/{program}"]) / "bin" / program
    elif on_path := shutil.which(program):
        path = Path(on_path).absolute()
    elif pins.supports_this_machine():
        requirement = _describe_kind_requirement(kubernetes)
        raise MachineError(
            f"{requirement}, but the kind version that hookrace downloads is older. {_how_to_install(program)}"
        )
    else:
        raise MachineError(
            f"{program} is not on PATH, and hookrace can download it only for x86-64 Linux. {_how_to_install(program)}"
        )
    if program == "kind":
        _require_recent_kind(path, kubernetes)
    return path


def require_executable(program: str, given: str) -> Path:
    """Return the absolute path of a program that the user gave, or raise InputError.

    The path is checked here because pytest-kind would otherwise download the program without verifying a checksum.
    """
    path = Path(shutil.which(given) or given).absolute()
    if not path.is_file() or not os.access(path, os.X_OK):
        raise InputError(
            f"{_FLAGS[program]} {given} is not a program. Give the path of {program}, or leave the flag out."
        )
    return path


def _min_kind_version(kubernetes: str) -> tuple[int, int]:
    version = pins.major_minor(kubernetes)
    return max((kind for since, kind in _MIN_KIND_VERSIONS.items() if version >= since), default=(0, 0))


def _describe_kind_requirement(kubernetes: str) -> str:
    major, minor = _min_kind_version(kubernetes)
    return f"Kubernetes {kubernetes} needs kind {major}.{minor} or later"


def _require_recent_kind(path: Path, kubernetes: str) -> None:
    oldest = _min_kind_version(kubernetes)
    if oldest == (0, 0):
        return
    version = re.search(r"\d+\.\d+\.\d+", shell.run([path, "version"], timeout=20))
    if version and pins.major_minor(version[0]) < oldest:
        requirement = _describe_kind_requirement(kubernetes)
        raise MachineError(f"{requirement}, and {path} is {version[0]}. {_how_to_install('kind')}")


def _how_to_install(program: str) -> str:
    if platform.system() == "Darwin":
        return f"Run `brew install {program}`, or pass {_FLAGS[program]}."
    return f"Install {program} (see {_INSTALL_GUIDES[program]}), and put it on PATH or pass {_FLAGS[program]}."
