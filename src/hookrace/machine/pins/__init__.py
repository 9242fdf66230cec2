"""The pinned packages, in named sets. `make pins` rewrites the JSON files."""

import json
import platform
from functools import cache
from pathlib import Path

from hookrace.errors import InputError

Pin = dict[str, str]

KUBERNETES = {
    "1.29": "1.29.4",
    "1.30": "1.30.3",
    "1.31": "1.31.4",
    "1.32": "1.32.3",
    "1.33": "1.33.4",
    "1.34": "1.34.3",
}
DEFAULT_KUBERNETES = "1.34"


@cache
def pinned(source: str, name: str) -> list[Pin]:
    sets: dict[str, list[Pin]] = json.loads(Path(__file__).with_name(f"{source}.json").read_text())
    return sets[name]


def run_here() -> bool:
    return (platform.system(), platform.machine()) == ("Linux", "x86_64")


def kubernetes_minor(version: str) -> str:
    """1.34, v1.34 and the pinned 1.34.3 all mean 1.34."""
    for minor, patch in KUBERNETES.items():
        if version.removeprefix("v") in (minor, patch):
            return minor
    raise InputError(f"--kubernetes-version {version} is not available. Accepted: {', '.join(KUBERNETES)}.")
