"""Finds the parts of a URL that may be secret: its login and its query string."""

import re

# A password that is not percent-encoded may contain "@" or "/", so the login reaches up to the last "@" before a host.
_LOGIN = re.compile(r"(?<=://)(?:[^/\s:]*:(?!\d+/)\S*|[^/\s]*)@(?!sha\d+:)")
_QUERY = re.compile(r"[?#][^\s\"]*")


def public_url(text: str) -> str:
    """Return a URL, or a text with URLs, without logins and query strings."""
    return _QUERY.sub("", _LOGIN.sub("", text))


def secrets_in_url(url: str) -> list[str]:
    """Return the user, the password, and the names and values of the query string."""
    return [part for match in _LOGIN.findall(url) + _QUERY.findall(url) for part in re.split("[:@?#&=]", match)]
