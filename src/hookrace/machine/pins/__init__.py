"""The pinned packages, in named sets. `make pins` rewrites the JSON files."""

import json
import platform
import re
from functools import cache
from pathlib import Path

from hookrace.core.errors import InputError

Pin = dict[str, str]

# The versions that a node image can be built for.
KUBERNETES = {
    "1.29": "1.29.4",
    "1.30": "1.30.3",
    "1.31": "1.31.4",
    "1.32": "1.32.3",
    "1.33": "1.33.4",
    "1.34": "1.34.3",
}
DEFAULT_KUBERNETES = "1.34"
# Those that have only an official image.
OFFICIAL_ONLY = {"1.35": "1.35.0", "1.36": "1.36.1", "1.37": "1.37.0"}


@cache
def _sets(source: str) -> dict[str, list[Pin]]:
    sets: dict[str, list[Pin]] = json.loads(Path(__file__).with_name(f"{source}.json").read_text())
    return sets


def pinned(source: str, name: str) -> list[Pin]:
    return _sets(source)[name]


def set_names(source: str) -> list[str]:
    return list(_sets(source))


def run_here() -> bool:
    return (platform.system(), platform.machine()) == ("Linux", "x86_64")


def numbers(version: str) -> tuple[int, int]:
    """The major and minor number, for comparing."""
    major, minor, *_ = version.split(".")
    return int(major), int(minor)


def kubernetes_minor(version: str) -> str:
    """1.34, v1.34 and the pinned 1.34.3 all mean 1.34. Any other minor version is taken too, for its own image."""
    plain = version.removeprefix("v")
    for minor, patch in KUBERNETES.items():
        if plain in (minor, patch):
            return minor
    if re.fullmatch(r"1\.[1-9][0-9]{1,2}", plain):
        return plain
    for minor, patch in OFFICIAL_ONLY.items():
        if plain == patch:
            return minor
    accepted = ", ".join([*KUBERNETES, *OFFICIAL_ONLY])
    raise InputError(
        f"--kubernetes-version {version} is not available. Accepted: {accepted}. For any other, pass --kind-image."
    )
