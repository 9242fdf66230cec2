"""Reads an audit entry as an admission attempt."""

import json
import re

from hookrace.core import events, labels
from hookrace.core.kube import Object, dig
from hookrace.core.result import Lane
from hookrace.manifests.manifest import conversion_key

_CALL_FAILED = re.compile(r'failed calling webhook "([^"]+)"')
_DENIED = re.compile(r'admission webhook "([^"]+)" denied the request')
_OURS = (labels.AGENT, labels.PROBE_AGENT, labels.WORKLOAD_AGENT, labels.UNCOUNTED_AGENT)
_PROBES = (labels.PROBE_AGENT, labels.DENSE_AGENT)
_CONNECTIONS = ("exec", "attach", "portforward")  # a probe's is admitted, and then finds no container
_INVALID = 422
_WORDS = {
    "admitted": "was admitted",
    "failed-open": "was admitted without the webhook",
    "refused": "was refused",
    "denied": "was denied",
    "invalid": "was invalid",
    "conflict": "met a conflict",
    "forbidden": "was forbidden",
}


def webhook_named_in(message: str) -> str:
    found = _CALL_FAILED.search(message) or _DENIED.search(message)
    return found[1] if found else ""


def admission(entry: Object, lane: Lane, received: float, answered: float) -> events.Admission | None:
    """None for the many writes that have nothing to do with admission."""
    target, annotations = entry.get("objectRef", {}), entry.get("annotations", {})
    agent = entry.get("userAgent", "").partition("/")[0]
    resource = "/".join(filter(None, (target.get("resource"), target.get("subresource"))))
    by_workload = agent == labels.WORKLOAD_AGENT
    of_interest = agent in _OURS or (entry["verb"], resource) == ("create", "pods")
    calls = [json.loads(value) for key, value in annotations.items() if key.startswith("mutation.webhook.")]
    calls = [each for each in calls if each["webhook"] != labels.SWAP]
    skipped = [value for key, value in annotations.items() if key.startswith("failed-open.")]
    code, message = dig(entry, "responseStatus", "code", default=0), dig(entry, "responseStatus", "message", default="")

    if labels.INTERRUPTED in message:
        return None

    result: events.AdmissionResult
    if found := _CALL_FAILED.search(message):
        result, webhook = "refused", found[1]
    elif "conversion webhook for" in message:
        result, webhook = "refused", conversion_key(f"{target.get('resource')}.{target.get('apiGroup')}")
    elif (found := _DENIED.search(message)) and agent not in _PROBES:
        result, webhook = "denied", found[1]
    elif skipped and (code < 400 or agent in _PROBES or target.get("subresource") in _CONNECTIONS):
        result, webhook = "failed-open", skipped[0]
    elif agent in _PROBES and (found or code == _INVALID):
        return None
    elif code < 400 and (calls or resource == "pods" or by_workload) and of_interest:
        result, webhook = "admitted", calls[0]["webhook"] if calls else ""
    elif of_interest and (other := _other_refusal(code, message)):
        result, webhook = other, ""
    else:
        return None

    dry_run = "dryRun=" in entry["requestURI"] or (
        agent in (*_OURS, *_PROBES) and target.get("subresource") in _CONNECTIONS
    )
    uncounted = agent == labels.UNCOUNTED_AGENT
    words = [entry["verb"], "of", resource, target.get("name", ""), _WORDS[result]]
    if dry_run:
        words.insert(0, "dry-run")
    if uncounted:
        words.insert(0, "probe:")
    unanswered = [value for key, value in annotations.items() if key.startswith("failed-open.mutation.")]
    if result == "refused":
        unanswered.append(webhook)
    return events.Admission(
        t=answered,
        lane="workload" if by_workload else lane,
        subject=resource,
        namespace=target.get("namespace", ""),
        text=" ".join(filter(None, words)) + (f": {message}" if message else ""),
        bad=result != "admitted",
        result=result,
        webhook=webhook,
        code=code,
        error=message,
        failed_open=skipped,
        mutated=any(call["mutated"] for call in calls),
        verb=entry["verb"],
        resource=resource,
        name=target.get("name", ""),
        audit_id=entry.get("auditID", ""),
        user=dig(entry, "user", "username", default=""),
        dry_run=dry_run,
        probe=uncounted,
        seconds=round(answered - received, 3),
        answered=[call["webhook"] for call in calls if call["webhook"] not in unanswered],
        workload=by_workload,
    )


def _other_refusal(code: int, message: str) -> events.AdmissionResult | None:
    if code == _INVALID:
        return "invalid"
    if code == 409 and message.startswith("Apply failed"):  # not the everyday kind, which a client retries at once
        return "conflict"
    return "forbidden" if code == 403 and "being terminated" not in message else None
