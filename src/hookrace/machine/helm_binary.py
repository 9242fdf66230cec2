"""Finds the Helm binary, and builds an environment that isolates Helm from the user's settings."""

import os
from pathlib import Path

from hookrace.core.errors import InputError
from hookrace.machine import binaries, conda, shell


def find(given: str | None) -> Path:
    """Return Helm's path: `given` if set, or else the pinned version, or else the helm on PATH."""
    if given is not None:
        return binaries.require_executable("helm", given)
    if helm := conda.pinned_or_on_path("helm"):
        return helm
    raise InputError(
        "a chart needs helm, which is not on PATH and which hookrace can download only for x86-64 Linux. Pass "
        "--helm-bin."
    )


def environment(scratch: Path, kubeconfig: Path | None) -> dict[str, str]:
    """Return an environment in which Helm and kubectl keep their caches and settings in `scratch`.

    If `kubeconfig` is None, the programs cannot reach any cluster.
    """
    inherited = shell.without_proxies(os.environ)
    env = {name: value for name, value in inherited.items() if not name.startswith(("HELM_", "KUBE"))}
    return env | {
        "HELM_CACHE_HOME": str(scratch / "cache"),
        "HELM_CONFIG_HOME": str(scratch / "config"),
        "HELM_DATA_HOME": str(scratch / "data"),
        "HELM_PLUGINS": str(Path(__file__).with_name("helm_plugins")),
        "KUBECONFIG": str(kubeconfig or os.devnull),
        "KUBECACHEDIR": str(scratch / "kube"),
        "KUBERC": "off",
        "GOGC": "300",  # Collect garbage less often, which speeds up these short-lived programs.
    }
