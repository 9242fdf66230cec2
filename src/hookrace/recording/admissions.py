"""Converts an audit log entry into an Admission event, which records how admission handled the request."""

import json

from hookrace.core import events, labels
from hookrace.core.error_classifier import WriteError, classify_error
from hookrace.core.kube import Object, dig
from hookrace.manifests.manifest import conversion_key
from hookrace.recording.api_requests import resource_of

# Writes with these user agents are recorded even if no webhook interfered. For other user agents, only pod creations
# are recorded, and requests that a webhook denied or that had a failed webhook call.
_RECORDED_AGENTS = (
    labels.SCENARIO_USER_AGENT,
    labels.PROBE_USER_AGENT,
    labels.TEST_APP_USER_AGENT,
    labels.DIAGNOSTIC_USER_AGENT,
)
_PROBE_AGENTS = (labels.PROBE_USER_AGENT, labels.PROBE_STREAM_USER_AGENT)
# A test request to one of these subresources cannot be a dry run. It has no effect anyway: it passes admission, and
# then fails because there is no container to connect to.
_CONNECT_SUBRESOURCES = ("exec", "attach", "portforward")
_FORBIDDEN, _CONFLICT, _INVALID = 403, 409, 422
_RESULT_DESCRIPTIONS = {
    "admitted": "was admitted",
    "failed-open": "was admitted without the webhook",
    "refused": "was refused",
    "denied": "was denied",
    "invalid": "was invalid",
    "conflict": "met a conflict",
    "forbidden": "was forbidden",
}


def admission(entry: Object, lane: events.Lane, received: float, answered: float) -> events.Admission | None:
    """Return the event for an audit entry, or None for the many writes that have nothing to do with admission."""
    request = _AuditedRequest(entry)
    if labels.INTERRUPTED_HELM_USER in request.message:  # hookrace caused this failure on purpose, to interrupt Helm
        return None
    result_and_webhook = request.result_and_webhook()
    if result_and_webhook is None:
        return None
    result, webhook = result_and_webhook
    unanswered = request.annotations("failed-open.mutation.")
    if result == "refused":
        unanswered.append(webhook)
    return events.Admission(
        t=answered,
        lane="workload" if request.is_from_test_app else lane,
        subject=request.resource,
        group=request.target.get("apiGroup", ""),
        namespace=request.target.get("namespace", ""),
        text=request.description(result),
        bad=result != "admitted",
        result=result,
        webhook=webhook,
        code=request.code,
        error=request.message,
        failed_open=request.failed_open,
        mutated=any(call["mutated"] for call in request.mutating_calls),
        mutated_by=[call["webhook"] for call in request.mutating_calls if call["mutated"]],
        verb=request.verb,
        resource=request.resource,
        name=request.target.get("name", ""),
        audit_id=entry.get("auditID", ""),
        user=dig(entry, "user", "username", default=""),
        dry_run=request.is_dry_run,
        probe=request.is_uncounted,
        seconds=round(answered - received, 3),
        answered=[call["webhook"] for call in request.mutating_calls if call["webhook"] not in unanswered],
        workload=request.is_from_test_app,
    )


class _AuditedRequest:
    """The parts of an audit log entry that are relevant to admission."""

    def __init__(self, entry: Object) -> None:
        self._entry = entry
        self.verb: str = entry["verb"]
        self.target: Object = entry.get("objectRef", {})
        self.resource = resource_of(entry)
        self.code: int = dig(entry, "responseStatus", "code", default=0)
        self.message: str = dig(entry, "responseStatus", "message", default="")
        self.failed_open = self.annotations("failed-open.")
        calls = map(json.loads, self.annotations("mutation.webhook."))
        self.mutating_calls = [call for call in calls if call["webhook"] != labels.STAND_IN_WEBHOOK]

        agent = entry.get("userAgent", "").partition("/")[0]
        self.is_from_test_app = agent == labels.TEST_APP_USER_AGENT
        self.is_uncounted = agent == labels.DIAGNOSTIC_USER_AGENT
        self._is_probe = agent in _PROBE_AGENTS
        self._is_always_recorded = agent in _RECORDED_AGENTS or (self.verb, self.resource) == ("create", "pods")
        self._connects = self.target.get("subresource") in _CONNECT_SUBRESOURCES
        is_from_hookrace = self._is_probe or agent in _RECORDED_AGENTS
        self.is_dry_run = "dryRun=" in entry["requestURI"] or (is_from_hookrace and self._connects)

    def annotations(self, prefix: str) -> list[str]:
        """Return the values of the audit annotations whose keys start with `prefix`."""
        return [value for key, value in self._entry.get("annotations", {}).items() if key.startswith(prefix)]

    def result_and_webhook(self) -> tuple[events.AdmissionResult, str] | None:
        """Return the request's result and the webhook responsible, or None if the request should not be recorded."""
        error = classify_error(self.message)
        if error.failed_webhook:
            return "refused", error.failed_webhook
        if error.conversion_failed:
            return "refused", conversion_key(f"{self.target.get('resource')}.{self.target.get('apiGroup')}")
        if error.denying_webhook and not self._is_probe:
            return "denied", error.denying_webhook
        if self.failed_open and (self.code < 400 or self._is_probe or self._connects):
            return "failed-open", self.failed_open[0]
        if self._is_probe and (error.denying_webhook or self.code == _INVALID):
            return None  # hookrace generated the test object, so a denial or a validation error is no problem
        if not self._is_always_recorded:
            return None
        if self.code < 400 and self.mutating_calls:
            return "admitted", self.mutating_calls[0]["webhook"]
        if self.code < 400 and (self.resource == "pods" or self.is_from_test_app):
            return "admitted", ""
        if self.code == _INVALID:
            return "invalid", ""
        # Record only server-side apply conflicts. Clients retry an ordinary resourceVersion conflict immediately.
        if self.code == _CONFLICT and WriteError.APPLY_CONFLICT in error.write_errors:
            return "conflict", ""
        if self.code == _FORBIDDEN and WriteError.NAMESPACE_TERMINATING not in error.write_errors:
            return "forbidden", ""
        return None

    def description(self, result: events.AdmissionResult) -> str:
        words = [
            "test request:" if self.is_uncounted else "",
            "dry-run" if self.is_dry_run else "",
            f"{self.verb} of",
            self.resource,
            self.target.get("name", ""),
            _RESULT_DESCRIPTIONS[result],
        ]
        return " ".join(filter(None, words)) + (f": {self.message}" if self.message else "")
