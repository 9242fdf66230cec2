"""Helm: the user's if named, else the pinned one, else the one on PATH. It sees none of the user's settings."""

import os
import shutil
from pathlib import Path

from hookrace.core.errors import InputError
from hookrace.machine import conda, pins, shell


def find(given: str | None) -> Path:
    if given is not None:
        path = Path(shutil.which(given) or given).absolute()
        if not path.is_file() or not os.access(path, os.X_OK):
            raise InputError(f"--helm-bin {given} is not a program. Give the path of helm, or leave the flag out.")
        return path
    if pins.run_here():
        return conda.cached("helm", ["bin/helm"]) / "bin/helm"
    if on_path := shutil.which("helm"):
        return Path(on_path).absolute()
    raise InputError("a chart needs helm, which is not on PATH and is pinned only for x86-64 Linux. Pass --helm-bin.")


def environment(scratch: Path, kubeconfig: Path | None) -> dict[str, str]:
    """For kubectl too. With no kubeconfig, no cluster can be reached."""
    inherited = {
        key: value for key, value in shell.without_proxies(os.environ).items() if not key.startswith(("HELM_", "KUBE"))
    }
    homes = {f"HELM_{each}_HOME": str(scratch / each.lower()) for each in ("CACHE", "CONFIG", "DATA")}
    return (
        inherited
        | homes
        | {"KUBECONFIG": str(kubeconfig or os.devnull), "KUBECACHEDIR": str(scratch / "kube"), "KUBERC": "off"}
        | {"GOGC": "300"}  # they run for a moment, and would spend much of it collecting garbage
    )
