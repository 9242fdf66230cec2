"""Classifies error messages from the API server, kubectl or Helm. See validation_errors.py for CRD schema errors.

An error is classified once, when it is observed. All other code reads the resulting fields, and uses the message only
for display.
"""

import re
from enum import StrEnum
from functools import lru_cache

from pydantic import BaseModel, ConfigDict


class CallError(StrEnum):
    """Why a call from the API server to a webhook failed."""

    NOT_TLS = "not-tls"  # the server speaks plain HTTP
    CERTIFICATE_EXPIRED = "certificate-expired"
    CERTIFICATE_WRONG_NAME = "certificate-wrong-name"
    UNKNOWN_AUTHORITY = "unknown-authority"
    TLS_FAILED = "tls-failed"  # any other TLS failure
    NO_SERVICE = "no-service"
    NO_ENDPOINTS = "no-endpoints"
    CONNECTION_REFUSED = "connection-refused"
    NO_SUCH_PATH = "no-such-path"
    BAD_REQUEST = "bad-request"  # for example, the server does not support the AdmissionReview version
    INVALID_RESPONSE = "invalid-response"
    NOT_CONVERTED = "not-converted"  # a conversion webhook answered, but did not convert the object
    SERVER_ERROR = "server-error"
    TIMED_OUT = "timed-out"
    CONNECTION_CLOSED = "connection-closed"
    UNREACHABLE = "unreachable"
    OTHER = "other"


CERTIFICATE_ERRORS = frozenset(
    {
        CallError.CERTIFICATE_EXPIRED,
        CallError.CERTIFICATE_WRONG_NAME,
        CallError.UNKNOWN_AUTHORITY,
        CallError.TLS_FAILED,
    }
)
NO_LISTENER_ERRORS = frozenset({CallError.NO_ENDPOINTS, CallError.CONNECTION_REFUSED})
# A server that is still starting, or still waiting for its certificate, fails in these ways.
ERRORS_BEFORE_ARRIVAL = CERTIFICATE_ERRORS | NO_LISTENER_ERRORS | {CallError.NO_SERVICE}
# The server received the call, but did not give the response that the API server expects.
WRONG_ANSWER_ERRORS = frozenset(
    {
        CallError.NOT_TLS,
        CallError.NO_SUCH_PATH,
        CallError.BAD_REQUEST,
        CallError.INVALID_RESPONSE,
        CallError.NOT_CONVERTED,
    }
)
# The server sent some response, so it is reachable.
ERRORS_WITH_A_RESPONSE = WRONG_ANSWER_ERRORS | {CallError.SERVER_ERROR}


class WriteError(StrEnum):
    """Why the API server did not accept a write, an eviction or a connection to a pod."""

    STORED_VERSION = "stored-version"  # a CRD drops a version that status.storedVersions still lists
    STORED_OBJECT = "stored-object"  # OLM finds a stored object that the new CRD does not accept
    IMMUTABLE_FIELD = "immutable-field"
    CA_BUNDLE_CONFLICT = "ca-bundle-conflict"  # another field manager owns the caBundle
    WEBHOOK_CALL = "webhook-call"
    WEBHOOK_STUB = "webhook-stub"  # a server-side apply left only a part of a webhook's entry
    UNKNOWN_KIND = "unknown-kind"
    CA_BUNDLE = "ca-bundle"  # any complaint about a caBundle
    POD_SECURITY = "pod-security"
    SEVERAL_BUDGETS = "several-budgets"  # more than one PodDisruptionBudget selects the pod
    DISRUPTION_BUDGET = "disruption-budget"
    APPLY_CONFLICT = "apply-conflict"
    NAMESPACE_TERMINATING = "namespace-terminating"
    POD_NOT_SCHEDULED = "pod-not-scheduled"  # an exec, attach or port-forward passed admission, but the pod has no node
    POD_PROXY_FAILED = "pod-proxy-failed"  # the API server could not connect to the pod that it proxies to


class ClassifiedError(BaseModel):
    """The facts extracted from an error message. An instance with all defaults means that there was no error."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    call_error: CallError = CallError.OTHER
    write_errors: tuple[WriteError, ...] = ()  # all that apply, the most specific first
    call_failed: bool = False  # the API server could not call an admission or a conversion webhook
    conversion_failed: bool = False
    denied: bool = False  # a webhook answered, and denied the request
    webhooks: tuple[str, ...] = ()  # the names of all the admission webhooks that the error mentions
    failed_webhook: str = ""  # the first webhook that could not be called
    denying_webhook: str = ""
    denial_reason: str = ""
    # The group and kind of each failed conversion. An error identifies a conversion webhook in no other way.
    converted_kinds: tuple[tuple[str, str], ...] = ()
    services: tuple[tuple[str, str], ...] = ()  # the namespace and name of each Service that was called
    timeout_seconds: int | None = None  # the timeout of the webhook call, from the URL in the error
    condition_errors: tuple[tuple[str, str], ...] = ()  # each failed matchCondition's expression, and why it failed
    conflict: tuple[str, str] | None = None  # the field manager and the field that block a server-side apply

    @property
    def is_caused_by_webhook(self) -> bool:
        """Return True if the request failed because a webhook denied it or could not be called."""
        return self.call_failed or self.denied

    @property
    def webhook(self) -> str:
        """Return the admission webhook that denied the request or could not be called, or an empty string."""
        return self.failed_webhook or self.denying_webhook

    def names_conversion_of(self, group: str, kind: str) -> bool:
        """Return True if the error names the conversion webhook of this kind."""
        return (group, kind) in self.converted_kinds or (group, f"{kind}List") in self.converted_kinds


# The patterns are tried in order, and the first match is used.
_CALL_ERRORS = {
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
_WRITE_ERRORS = {
    WriteError.STORED_VERSION: r"storedVersions",
    WriteError.STORED_OBJECT: r"updated validation is too restrictive",
    WriteError.IMMUTABLE_FIELD: r"field is immutable|updates to statefulset spec",
    WriteError.CA_BUNDLE_CONFLICT: r"conflict.*caBundle",
    WriteError.WEBHOOK_CALL: r"failed calling webhook|conversion webhook",
    WriteError.WEBHOOK_STUB: r"webhooks\[\d+\]\.sideEffects: Required value",
    WriteError.UNKNOWN_KIND: r"no matches for kind",
    WriteError.CA_BUNDLE: r"caBundle",
    WriteError.POD_SECURITY: r"violates PodSecurity",
    WriteError.SEVERAL_BUDGETS: r"more than one",
    WriteError.DISRUPTION_BUDGET: r"disruption budget",
    WriteError.APPLY_CONFLICT: r"\AApply failed",
    WriteError.NAMESPACE_TERMINATING: r"being terminated",
    WriteError.POD_NOT_SCHEDULED: r"does not have a host assigned",
    WriteError.POD_PROXY_FAILED: r"trying to reach",
}
# A webhook's name and URL are chosen by the user, and could match the patterns above by accident. They are removed
# before a call error is classified.
_NAME_OR_URL = re.compile(r'(?<=webhook ")[^"]*|(?<=Post ")[^"]*')
_WEBHOOK = re.compile(r'webhook "([^"]+)"')
_FAILED_WEBHOOK = re.compile(r'failed calling webhook "([^"]+)"')
_DENYING_WEBHOOK = re.compile(r'admission webhook "([^"]+)" denied the request')
_CONVERTED_KIND = re.compile(r"conversion webhook for ([^/\s]+)/\S+, Kind=([\w-]+)")
_SERVICE = re.compile(r"//([^./\s]+)\.([^./\s]+)\.svc:")
_TIMEOUT = re.compile(r"[?&]timeout=(\d{1,9})s")
_CONDITION_ERROR = re.compile(r"expression '(.*?)' resulted in error: ([^\]\n]*)", re.DOTALL)
_CONFLICT = re.compile(r'conflicts? with "([^"]+)".*?:\s*-? ?(\S+)', re.DOTALL)


@lru_cache(maxsize=1024)  # a stream of requests can produce the same error hundreds of times
def classify_error(text: str) -> ClassifiedError:
    """Extract the facts from an error message."""
    conversion_failed = "conversion webhook for" in text
    timeout, conflict = _first_group(_TIMEOUT, text), _CONFLICT.search(text)
    return ClassifiedError(
        call_error=_call_error(text),
        write_errors=tuple(error for error, pattern in _WRITE_ERRORS.items() if re.search(pattern, text)),
        call_failed=conversion_failed or "failed calling webhook" in text,
        conversion_failed=conversion_failed,
        denied="denied the request" in text,
        webhooks=tuple(dict.fromkeys(_WEBHOOK.findall(text))),
        failed_webhook=_first_group(_FAILED_WEBHOOK, text),
        denying_webhook=_first_group(_DENYING_WEBHOOK, text),
        denial_reason=text.partition("denied the request: ")[2],
        converted_kinds=tuple(_CONVERTED_KIND.findall(text)),
        services=tuple((namespace, name) for name, namespace in _SERVICE.findall(text)),
        timeout_seconds=int(timeout) if timeout else None,
        condition_errors=tuple(_CONDITION_ERROR.findall(text)),
        conflict=(conflict[1], conflict[2]) if conflict else None,
    )


def _call_error(text: str) -> CallError:
    text = _NAME_OR_URL.sub("", text)
    for error, pattern in _CALL_ERRORS.items():
        if re.search(pattern, text):
            return error
    return CallError.OTHER


def _first_group(pattern: re.Pattern[str], text: str) -> str:
    match = pattern.search(text)
    return match[1] if match else ""
