"""Decides which error responses of the API server are retried, how soon, and for how long."""

import re

from hookrace.core import stop

_TIME_LIMIT_SECONDS = 20
# A shorter limit applies after an interrupt such as Ctrl-C, so that cleanup finishes quickly.
_TIME_LIMIT_WHEN_STOPPING_SECONDS = 1.5

# On these paths, an error response describes the health of a component. That is the answer that the caller wants, so
# the request is not retried.
_STATE_PATHS = re.compile(
    r"/(healthz|livez|readyz)(/|$)"
    r"|/api/v1/nodes/[^/]+/proxy(/|$)"
    r"|/api/v1/namespaces/[^/]+/(pods/[^/]+/log$|(pods|services)/[^/]+/proxy(/|$))"
)
# A response of 429, 500 or 503 that contains one of these texts is caused by the request itself, so a retry would get
# the same response.
_FINAL_ERRORS = (
    # A webhook could not be called, or denied the request with a code of its own choice.
    "failed calling webhook",
    "conversion webhook for",
    "admission webhook",
    "denied the request",
    # A webhook's patch cannot be applied to the object, or produces an object that cannot be decoded.
    "operation does not apply",
    "testing value",
    "invalid index referenced",
    "doc is missing",
    "Unexpected kind",
    "cannot unmarshal",
    "quantities must match",
    "illegal base64 data",
    "parsing time",
    # Server-side apply responds with 500 if a field is invalid.
    "failed to create typed patch object",
    "failed to create typed live object",
    "failed to convert new object",
    # A PodDisruptionBudget refuses an eviction.
    "disruption budget",
    "PodDisruptionBudget",
)


def is_api_server_failure(path: str, code: int, message: str) -> bool:
    """Return True if the response means that the API server itself is overloaded or broken."""
    if code not in (429, 500, 503) or _STATE_PATHS.match(path):
        return False
    return not any(text in message for text in _FINAL_ERRORS)


def seconds_before_retry(retry_after: str, tries: int) -> float:
    """Return the seconds to wait before the next attempt: the Retry-After header, or else an exponential backoff."""
    if retry_after.isdecimal() and int(retry_after):
        return int(retry_after)
    return min(0.05 * 2.0**tries, 2)


def retry_time_limit(timeout: float | None) -> float:
    """Return for how many seconds one request is retried."""
    if stop.requested.is_set():
        return _TIME_LIMIT_WHEN_STOPPING_SECONDS
    return min(timeout or _TIME_LIMIT_SECONDS, _TIME_LIMIT_SECONDS)
