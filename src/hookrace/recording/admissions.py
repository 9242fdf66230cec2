"""Reads an audit entry as a request that met admission."""

import json

from hookrace.core import events, labels
from hookrace.core.error_classifier import WriteError, classify_error
from hookrace.core.kube import Object, dig
from hookrace.manifests.manifest import conversion_key
from hookrace.recording.api_requests import resource_of

# Every write of these user agents is recorded. Of others, only pod creations and what a webhook failed or denied.
_RECORDED_AGENTS = (labels.AGENT, labels.PROBE_AGENT, labels.WORKLOAD_AGENT, labels.UNCOUNTED_AGENT)
_PROBE_AGENTS = (labels.PROBE_AGENT, labels.DENSE_AGENT)
# A probe's request to connect is admitted, and then fails because there is no container.
_CONNECT_SUBRESOURCES = ("exec", "attach", "portforward")
_FORBIDDEN, _CONFLICT, _INVALID = 403, 409, 422
_WORDS = {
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
    if labels.INTERRUPTED in request.message:  # hookrace's own means of stopping Helm
        return None
    ending = request.ending()
    if ending is None:
        return None
    result, webhook = ending
    unanswered = request.annotations("failed-open.mutation.")
    if result == "refused":
        unanswered.append(webhook)
    return events.Admission(
        t=answered,
        lane="workload" if request.is_of_the_workload else lane,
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
        verb=request.verb,
        resource=request.resource,
        name=request.target.get("name", ""),
        audit_id=entry.get("auditID", ""),
        user=dig(entry, "user", "username", default=""),
        dry_run=request.is_dry_run,
        probe=request.is_uncounted,
        seconds=round(answered - received, 3),
        answered=[call["webhook"] for call in request.mutating_calls if call["webhook"] not in unanswered],
        workload=request.is_of_the_workload,
    )


class _AuditedRequest:
    """The parts of an audit entry that bear on admission."""

    def __init__(self, entry: Object) -> None:
        self._entry = entry
        self.verb: str = entry["verb"]
        self.target: Object = entry.get("objectRef", {})
        self.resource = resource_of(entry)
        self.code: int = dig(entry, "responseStatus", "code", default=0)
        self.message: str = dig(entry, "responseStatus", "message", default="")
        self.failed_open = self.annotations("failed-open.")
        calls = map(json.loads, self.annotations("mutation.webhook."))
        self.mutating_calls = [call for call in calls if call["webhook"] != labels.SWAP]

        agent = entry.get("userAgent", "").partition("/")[0]
        self.is_of_the_workload = agent == labels.WORKLOAD_AGENT
        self.is_uncounted = agent == labels.UNCOUNTED_AGENT
        self._is_probe = agent in _PROBE_AGENTS
        self._is_always_recorded = agent in _RECORDED_AGENTS or (self.verb, self.resource) == ("create", "pods")
        self._connects = self.target.get("subresource") in _CONNECT_SUBRESOURCES
        is_ours = self._is_probe or agent in _RECORDED_AGENTS
        self.is_dry_run = "dryRun=" in entry["requestURI"] or (is_ours and self._connects)

    def annotations(self, prefix: str) -> list[str]:
        """Return the values of the audit annotations whose keys start like this."""
        return [value for key, value in self._entry.get("annotations", {}).items() if key.startswith(prefix)]

    def ending(self) -> tuple[events.AdmissionResult, str] | None:
        """Return how the request ended and which webhook is behind that, or None if it is not worth recording."""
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
            return None  # a probe's object is made up, so this is an answer like any other
        if not self._is_always_recorded:
            return None
        if self.code < 400 and self.mutating_calls:
            return "admitted", self.mutating_calls[0]["webhook"]
        if self.code < 400 and (self.resource == "pods" or self.is_of_the_workload):
            return "admitted", ""
        if self.code == _INVALID:
            return "invalid", ""
        # A client retries the everyday kind of conflict at once.
        if self.code == _CONFLICT and WriteError.APPLY_CONFLICT in error.write_errors:
            return "conflict", ""
        if self.code == _FORBIDDEN and WriteError.NAMESPACE_TERMINATING not in error.write_errors:
            return "forbidden", ""
        return None

    def description(self, result: events.AdmissionResult) -> str:
        words = [
            "probe:" if self.is_uncounted else "",
            "dry-run" if self.is_dry_run else "",
            f"{self.verb} of",
            self.resource,
            self.target.get("name", ""),
            _WORDS[result],
        ]
        return " ".join(filter(None, words)) + (f": {self.message}" if self.message else "")
