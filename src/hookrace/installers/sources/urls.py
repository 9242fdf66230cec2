"""Compares the URLs of sources, and quotes the errors of the programs that fetch them."""

import ipaddress
import re
from urllib.parse import unquote, urlsplit

from hookrace.privacy import PrivateValues
from hookrace.privacy.urls import public_url, secrets_in_url

_SCHEME = re.compile(r"^[A-Za-z][\w+.-]*://")
_SCP_STYLE = re.compile(r"^(?:[\w.-]+@)?(?P<host>\w[\w.-]*):(?!//)(?P<path>[^\s]+)$")
_MAX_QUOTED_CHARACTERS = 400


def location_of(url: str) -> str:
    """Return HOST/PATH, which is the same for all the ways of writing one source's URL."""
    if scp_style := _SCP_STYLE.match(url):
        return location_of(f"ssh://{scp_style['host']}/{scp_style['path']}")
    host, slash, path = _SCHEME.sub("", public_url(url)).partition("/")
    return f"{host.lower()}{slash}{path}".rstrip("/").removesuffix(".git")


def is_network_url(url: str) -> bool:
    """Return False for anything that a program could take for a local path, a flag or a command."""
    has_scheme = _SCHEME.match(url) and not url.lower().startswith("file:")
    return bool(has_scheme or _SCP_STYLE.match(url)) and location_of(url)[:1] not in ("", "-") and url.isprintable()


def is_on_loopback(url: str) -> bool:
    try:
        host = urlsplit(public_url(url)).hostname or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def quote_error(stderr: bytes, url: str) -> str:
    """Return the end of a program's error as one line, without the secrets of this URL or of any other."""
    text = public_url(stderr.decode(errors="replace"))
    secrets = secrets_in_url(url)
    text = PrivateValues.of_data([*secrets, *map(unquote, secrets)]).hide(text)
    return " ".join(text.split())[-_MAX_QUOTED_CHARACTERS:]
