"""What the API server's error says of how far a failed webhook call got.

An error is classified once, as it is observed. Rules read the class, and never the error's text.
"""

import re
from enum import StrEnum


class CallError(StrEnum):
    NOT_TLS = "not-tls"  # the server speaks plain HTTP
    CERTIFICATE_EXPIRED = "certificate-expired"
    CERTIFICATE_WRONG_NAME = "certificate-wrong-name"
    UNKNOWN_AUTHORITY = "unknown-authority"
    TLS_FAILED = "tls-failed"  # in any other way
    NO_SERVICE = "no-service"
    NO_ENDPOINTS = "no-endpoints"
    CONNECTION_REFUSED = "connection-refused"
    NO_SUCH_PATH = "no-such-path"
    BAD_REQUEST = "bad-request"  # as for a review version that the server does not know
    INVALID_RESPONSE = "invalid-response"
    NOT_CONVERTED = "not-converted"
    SERVER_ERROR = "server-error"
    TIMED_OUT = "timed-out"
    CONNECTION_CLOSED = "connection-closed"
    UNREACHABLE = "unreachable"
    OTHER = "other"


BAD_CERTIFICATE = frozenset(
    {
        CallError.CERTIFICATE_EXPIRED,
        CallError.CERTIFICATE_WRONG_NAME,
        CallError.UNKNOWN_AUTHORITY,
        CallError.TLS_FAILED,
    }
)
NOBODY_LISTENS = frozenset({CallError.NO_ENDPOINTS, CallError.CONNECTION_REFUSED})
# A server that is still starting, or still waiting for its certificate, fails in these ways.
NEVER_ARRIVED = BAD_CERTIFICATE | NOBODY_LISTENS | {CallError.NO_SERVICE}
# Something took the call, and does not serve what was asked for.
WRONG_ANSWER = frozenset(
    {
        CallError.NOT_TLS,
        CallError.NO_SUCH_PATH,
        CallError.BAD_REQUEST,
        CallError.INVALID_RESPONSE,
        CallError.NOT_CONVERTED,
    }
)
ANSWERED = WRONG_ANSWER | {CallError.SERVER_ERROR}

# The first that matches decides.
_PATTERNS = {
    CallError.NOT_TLS: r"HTTP response to HTTPS client|first record does not look like a TLS",
    CallError.CERTIFICATE_EXPIRED: r"certificate has expired",
    CallError.CERTIFICATE_WRONG_NAME: (
        r"certificate is valid for|not valid for any names|contain any IP SANs|legacy Common Name"
    ),
    CallError.UNKNOWN_AUTHORITY: r"unknown authority|root certificates",
    CallError.TLS_FAILED: r"x509|tls: ",
    CallError.NO_SERVICE: r"service \S+ not found|no service port",
    CallError.NO_ENDPOINTS: r"no endpoints",
    CallError.CONNECTION_REFUSED: r"connection refused",
    CallError.NO_SUCH_PATH: r"could not find the requested resource|page not found",
    CallError.BAD_REQUEST: r"server rejected our request",
    CallError.INVALID_RESPONSE: r"does not allow this method|received invalid webhook response",
    CallError.NOT_CONVERTED: r'conversion webhook for .* (returned |failed: (?!Post "))',
    CallError.SERVER_ERROR: r"an error on the server",
    CallError.TIMED_OUT: r"deadline exceeded|Client\.Timeout|handshake timeout",
    CallError.CONNECTION_CLOSED: (
        r"\bEOF\b|connection reset|broken pipe|server closed idle|GOAWAY|connection lost|closed network"
    ),
    CallError.UNREACHABLE: r"dial tcp",
}
# A webhook's name and path are the user's words, and may hold any of those above.
_USERS_WORDS = re.compile(r'(?<=webhook ")[^"]*|(?<=Post ")[^"]*')


def classify(error: str) -> CallError:
    text = _USERS_WORDS.sub("", error)
    return next((kind for kind, pattern in _PATTERNS.items() if re.search(pattern, text)), CallError.OTHER)
