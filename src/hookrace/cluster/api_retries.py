"""Tells the API server's own trouble, which is worth another try, from its answers."""

import re

from hookrace.core import stop

_PATIENCE_SECONDS = 20
# Clean-up after an interrupt must end soon.
_PATIENCE_WHEN_STOPPING_SECONDS = 1.5

# Here a failure is the very thing that was asked about.
_REPORTS_A_STATE = re.compile(
    r"/(healthz|livez|readyz)(/|$)"
    r"|/api/v1/nodes/[^/]+/proxy(/|$)"
    r"|/api/v1/namespaces/[^/]+/(pods/[^/]+/log$|(pods|services)/[^/]+/proxy(/|$))"
)
_ANSWERS = (
    # A webhook could not be called, or denied the request with a code of its own choice.
    "failed calling webhook",
    "conversion webhook for",
    "admission webhook",
    "denied the request",
    # A webhook's patch does not fit the object, or leaves one that cannot be read.
    "operation does not apply",
    "testing value",
    "invalid index referenced",
    "doc is missing",
    "Unexpected kind",
    "cannot unmarshal",
    "quantities must match",
    "illegal base64 data",
    "parsing time",
    # Server-side apply answers a wrong field with 500.
    "failed to create typed patch object",
    "failed to create typed live object",
    "failed to convert new object",
    # An eviction.
    "disruption budget",
    "PodDisruptionBudget",
)


def is_server_trouble(path: str, code: int, message: str) -> bool:
    if code not in (429, 500, 503) or _REPORTS_A_STATE.match(path):
        return False
    return not any(words in message for words in _ANSWERS)


def delay(retry_after: str, tries: int) -> float:
    """Seconds until the next try. The API server's Retry-After is always a whole number of them."""
    if retry_after.isdecimal() and int(retry_after):
        return int(retry_after)
    return min(0.05 * 2.0**tries, 2)


def patience(timeout: float | None) -> float:
    """For how many seconds one request is tried again."""
    if stop.requested.is_set():
        return _PATIENCE_WHEN_STOPPING_SECONDS
    return min(timeout or _PATIENCE_SECONDS, _PATIENCE_SECONDS)
