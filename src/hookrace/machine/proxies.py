"""Reads this machine's proxy settings. Downloads use the proxies, but the isolated cluster nodes must not."""

import json
import os
from pathlib import Path
from urllib.parse import urlsplit

# Docker sets these variables in every container from its config.json, unless the command line overrides them.
_NAMES = ("HTTP_PROXY", "HTTPS_PROXY", "FTP_PROXY", "ALL_PROXY", "NO_PROXY")
VARIABLES = [spelling for name in _NAMES for spelling in (name, name.lower())]


def in_environment() -> list[str]:
    """Return the names of the proxy variables that are set.

    Values are not returned, because they may contain passwords.
    """
    return [name for name in VARIABLES if os.environ.get(name) and name.upper() != "NO_PROXY"]


def in_docker_config() -> Path | None:
    """Return the path of Docker's config.json if it sets proxies."""
    path = Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker") / "config.json"
    try:
        return path if json.loads(path.read_bytes()).get("proxies") else None
    except (OSError, ValueError, AttributeError):
        return None


def invalid_proxy_variables() -> list[str]:
    """Return the proxy variables that downloads would use, but whose values are not valid HTTP proxy addresses."""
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
    except ValueError:  # The port is not a number.
        return False
