"""What a change to a webhook configuration adds to the timeline."""

import json
from collections.abc import Iterator

from hookrace.kube import Object, describe, dig, name_of
from hookrace.observe.note import Note


def changes(old: Object | None, new: Object) -> Iterator[Note]:
    subject, webhooks = describe(new), _by_name(new)
    if old is None:
        data = {"webhooks": [_summary(each) for each in webhooks.values()]}
        policies = "/".join(sorted({each["failurePolicy"] for each in webhooks.values()}))
        yield Note("configuration", "configuration-written", subject, f"{name_of(new)} is written ({policies})", data)
    earlier = _by_name(old or {})
    if _bundles(webhooks) != _bundles(earlier):
        present = bool(_bundles(webhooks))
        kind, words = ("ca-injected", "gets a CA bundle") if present else ("ca-removed", "loses its CA bundle")
        yield Note("certificate", kind, subject, f"{name_of(new)} {words}", bad=not present)
    for name in webhooks.keys() & earlier.keys():
        before, after = _fields(earlier[name]), _fields(webhooks[name])
        for field in sorted(before.keys() | after.keys()):
            if before.get(field) != after.get(field):
                manager = _manager_of(new, name, field.split("."))
                path = f"webhooks[{name}].{field}"
                text = f"{manager} changes {path}"
                yield Note("configuration", "configuration-changed", subject, text, {"field": path, "manager": manager})


def _by_name(configuration: Object) -> dict[str, Object]:
    return {each["name"]: each for each in dig(configuration, "webhooks", default=[])}


def _bundles(webhooks: dict[str, Object]) -> set[str]:
    return {bundle for each in webhooks.values() if (bundle := each["clientConfig"].get("caBundle"))}


def _fields(webhook: Object) -> Object:
    client = {f"clientConfig.{key}": value for key, value in webhook["clientConfig"].items()}
    return {key: value for key, value in webhook.items() if key != "clientConfig"} | client


def _summary(webhook: Object) -> Object:
    service = dig(webhook, "clientConfig", "service")
    return {
        "name": webhook["name"],
        "policy": webhook["failurePolicy"],
        "timeout": webhook["timeoutSeconds"],
        "service": service and f"{service['namespace']}/{service['name']}",
    }


def _manager_of(configuration: Object, webhook: str, field: list[str]) -> str:
    """Whoever changed a field last owns it. A removed field has no owner, so then the latest writer is named."""
    entries = sorted(dig(configuration, "metadata", "managedFields", default=[]), key=lambda each: each.get("time", ""))
    path = ["f:webhooks", "k:" + json.dumps({"name": webhook}, separators=(",", ":")), *(f"f:{key}" for key in field)]
    owners = [each for each in entries if dig(each, "fieldsV1", *path) is not None] or entries
    return str(owners[-1]["manager"]) if owners else "someone"
