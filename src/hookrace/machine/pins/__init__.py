"""The packages that hookrace downloads, pinned by version and SHA-256.

The JSON files in this folder group the packages into named sets, such as "helm". `make pins` regenerates the files.
"""

import json
import platform
import re
from functools import cache
from pathlib import Path

from hookrace.core.errors import InputError

Pin = dict[str, str]

# The Kubernetes versions for which a node image can be built locally, each with its pinned patch version.
KUBERNETES = {
    "1.29": "1.29.4",
    "1.30": "1.30.3",
    "1.31": "1.31.4",
    "1.32": "1.32.3",
    "1.33": "1.33.4",
    "1.34": "1.34.3",
}
DEFAULT_KUBERNETES = "1.34"
# These versions have only an official node image.
OFFICIAL_ONLY = {"1.35": "1.35.0", "1.36": "1.36.1", "1.37": "1.37.0"}


@cache
def _sets(source: str) -> dict[str, list[Pin]]:
    sets: dict[str, list[Pin]] = json.loads(Path(__file__).with_name(f"{source}.json").read_text())
    return sets


def pinned(source: str, name: str) -> list[Pin]:
    """Return the packages of one set. The source is "conda" or "debian"."""
    return _sets(source)[name]


def set_names(source: str) -> list[str]:
    return list(_sets(source))


def supports_this_machine() -> bool:
    """Return True if the pinned programs can run on this machine."""
    return (platform.system(), platform.machine()) == ("Linux", "x86_64")


def major_minor(version: str) -> tuple[int, int]:
    """Return the first two numbers of a version, for comparing."""
    major, minor, *_ = version.split(".")
    return int(major), int(minor)


def kubernetes_minor(version: str) -> str:
    """Return the minor version for a value of --kubernetes-version: "1.34" for 1.34, v1.34 or the pinned 1.34.3.

    A minor version that is not pinned is accepted too, because the user may supply a node image for it.
    """
    number = version.removeprefix("v")
    if re.fullmatch(r"1\.[1-9][0-9]{1,2}", number):
        return number
    for minor, patch in (KUBERNETES | OFFICIAL_ONLY).items():
        if number == patch:
            return minor
    accepted = ", ".join([*KUBERNETES, *OFFICIAL_ONLY])
    raise InputError(
        f"--kubernetes-version {version} is not available. Accepted: {accepted}. For any other version, pass "
        "--kind-image."
    )
