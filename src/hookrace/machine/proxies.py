"""The proxy settings of this machine. Downloads use them, and a sealed node must get none."""

import json
import os
from pathlib import Path
from urllib.parse import urlsplit

# What Docker fills in from its config.json, unless the command sets them.
VARIABLES = [
    spelling
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "FTP_PROXY", "ALL_PROXY", "NO_PROXY")
    for spelling in (name, name.lower())
]


def in_environment() -> list[str]:
    """Only the names, as a value may hold a password."""
    return [name for name in VARIABLES if os.environ.get(name) and name.upper() != "NO_PROXY"]


def in_docker_config() -> Path | None:
    path = Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker") / "config.json"
    try:
        return path if json.loads(path.read_bytes()).get("proxies") else None
    except (OSError, ValueError, AttributeError):
        return None


def unusable_for_downloads() -> list[str]:
    """The variables that downloads would use, and that name no HTTP proxy."""
    return [
        name
        for name in in_environment()
        if name.upper() in ("HTTP_PROXY", "HTTPS_PROXY") and not _is_http_proxy(os.environ[name])
    ]


def _is_http_proxy(value: str) -> bool:
    if "://" not in value:
        value = f"http://{value}"
    try:
        address = urlsplit(value)
        return address.scheme in ("http", "https") and bool(address.hostname) and address.port != 0
    except ValueError:  # the port is not a number
        return False
