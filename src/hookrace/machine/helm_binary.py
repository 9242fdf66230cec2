"""Finds Helm, and makes an environment in which it sees none of the user's settings."""

import os
import shutil
from pathlib import Path

from hookrace.core.errors import InputError
from hookrace.machine import binaries, conda, pins, shell


def find(given: str | None) -> Path:
    """Return the Helm that the user gave, or else the pinned one, or else the one on PATH."""
    if given is not None:
        return binaries.require_executable("helm", given)
    if pins.run_here():
        return conda.cached("helm", ["bin/helm"]) / "bin/helm"
    if on_path := shutil.which("helm"):
        return Path(on_path).absolute()
    raise InputError("a chart needs helm, which is not on PATH and is pinned only for x86-64 Linux. Pass --helm-bin.")


def environment(scratch: Path, kubeconfig: Path | None) -> dict[str, str]:
    """Return an environment for Helm or kubectl, with their files in `scratch`.

    With no kubeconfig, they can reach no cluster.
    """
    inherited = shell.without_proxies(os.environ)
    env = {name: value for name, value in inherited.items() if not name.startswith(("HELM_", "KUBE"))}
    return env | {
        "HELM_CACHE_HOME": str(scratch / "cache"),
        "HELM_CONFIG_HOME": str(scratch / "config"),
        "HELM_DATA_HOME": str(scratch / "data"),
        "KUBECONFIG": str(kubeconfig or os.devnull),
        "KUBECACHEDIR": str(scratch / "kube"),
        "KUBERC": "off",
        "GOGC": "300",  # They run only for a moment, and would spend much of it collecting garbage.
    }
