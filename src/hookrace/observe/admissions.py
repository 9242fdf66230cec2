"""Reads an audit entry as an admission attempt."""

import json
import re

from hookrace import labels
from hookrace.kube import Object, dig
from hookrace.observe.note import Note
from hookrace.result import Lane

_CALL_FAILED = re.compile(r'failed calling webhook "([^"]+)"')
_DENIED = re.compile(r'admission webhook "([^"]+)" denied the request')
_WORDS = {
    "admitted": "was admitted",
    "failed-open": "was admitted without the webhook",
    "refused": "was refused",
    "denied": "was denied",
    "invalid": "was invalid",
    "conflict": "met a conflict",
    "forbidden": "was forbidden",
}


def admission(entry: Object, lane: Lane, received: float, answered: float) -> Note | None:
    """None for the many writes that have nothing to do with admission."""
    target, annotations = entry.get("objectRef", {}), entry.get("annotations", {})
    agent = entry.get("userAgent", "").partition("/")[0]
    resource = "/".join(filter(None, (target.get("resource"), target.get("subresource"))))
    of_interest = agent in (labels.AGENT, labels.PROBE_AGENT) or (entry["verb"], resource) == ("create", "pods")
    calls = [json.loads(value) for key, value in annotations.items() if key.startswith("mutation.webhook.")]
    skipped = [value for key, value in annotations.items() if key.startswith("failed-open.")]
    code, message = dig(entry, "responseStatus", "code", default=0), dig(entry, "responseStatus", "message", default="")

    if found := _CALL_FAILED.search(message):
        result, webhook = "refused", found[1]
    elif found := _DENIED.search(message):
        result, webhook = "denied", found[1]
    elif code < 400 and skipped:
        result, webhook = "failed-open", skipped[0]
    elif code < 400 and (calls or resource == "pods") and of_interest:
        result, webhook = "admitted", calls[0]["webhook"] if calls else ""
    elif of_interest and (other := _other_refusal(code, message)):
        result, webhook = other, ""
    else:
        return None

    dry_run = "dryRun=" in entry["requestURI"]
    action = f"{'dry-run ' if dry_run else ''}{entry['verb']} of {resource} {target.get('name', '')}".strip()
    data = {
        "result": result,
        "webhook": webhook,
        "code": code,
        "error": message,
        "failed_open": skipped,
        "mutated": any(call["mutated"] for call in calls),
        "verb": entry["verb"],
        "resource": resource,
        "namespace": target.get("namespace", ""),
        "user": dig(entry, "user", "username", default=""),
        "dry_run": dry_run,
        "probe": agent == labels.PROBE_AGENT,
        "seconds": round(answered - received, 3),
    }
    text = f"{'probe: ' if data['probe'] else ''}{action} {_WORDS[result]}{f': {message}' if message else ''}"
    return Note(lane, "admission", resource, text, data, bad=result != "admitted", at=answered)


def _other_refusal(code: int, message: str) -> str | None:
    if code == 422:
        return "invalid"
    if code == 409 and message.startswith("Apply failed"):  # not the everyday kind, which a client retries at once
        return "conflict"
    return "forbidden" if code == 403 and "being terminated" not in message else None
