"""What a change to a webhook configuration adds to the timeline."""

import json
from collections.abc import Iterator

from hookrace.core import events
from hookrace.core.events import Observed, about
from hookrace.core.kube import Object, dig, name_of


def changes(old: Object | None, new: Object) -> Iterator[Observed]:
    about_it, webhooks = about(new), _by_name(new)
    if old is None:
        registered = [_summary(each) for each in webhooks.values()]
        text = f"{name_of(new)} is written ({'/'.join(sorted({each.policy for each in registered}))})"
        yield events.ConfigurationWritten(lane="configuration", text=text, webhooks=registered, **about_it)
    earlier = _by_name(old or {})
    if _bundles(webhooks) and _bundles(webhooks) != _bundles(earlier):
        yield events.CaInjected(lane="certificate", text=f"{name_of(new)} gets a CA bundle", **about_it)
    elif _bundles(earlier) and not _bundles(webhooks):
        yield events.CaRemoved(lane="certificate", text=f"{name_of(new)} loses its CA bundle", bad=True, **about_it)
    for name in webhooks.keys() & earlier.keys():
        before, after = _fields(earlier[name]), _fields(webhooks[name])
        for field in sorted(before.keys() | after.keys()):
            if before.get(field) != after.get(field):
                manager, path = _manager_of(new, name, field.split(".")), f"webhooks[{name}].{field}"
                text = f"{manager} changes {path}"
                yield events.ConfigurationChanged(
                    lane="configuration", text=text, field=path, manager=manager, **about_it
                )


def _by_name(configuration: Object) -> dict[str, Object]:
    return {each["name"]: each for each in dig(configuration, "webhooks", default=[])}


def _bundles(webhooks: dict[str, Object]) -> set[str]:
    return {bundle for each in webhooks.values() if (bundle := each["clientConfig"].get("caBundle"))}


def _fields(webhook: Object) -> Object:
    client = {f"clientConfig.{key}": value for key, value in webhook["clientConfig"].items()}
    return {key: value for key, value in webhook.items() if key != "clientConfig"} | client


def _summary(webhook: Object) -> events.RegisteredWebhook:
    service = dig(webhook, "clientConfig", "service")
    return events.RegisteredWebhook(
        name=webhook["name"],
        policy=webhook["failurePolicy"],
        timeout=webhook["timeoutSeconds"],
        service=f"{service['namespace']}/{service['name']}" if service else None,
    )


def _manager_of(configuration: Object, webhook: str, field: list[str]) -> str:
    """Whoever changed a field last owns it. A removed field has no owner, so then the latest writer is named."""
    entries = sorted(dig(configuration, "metadata", "managedFields", default=[]), key=lambda each: each.get("time", ""))
    path = ["f:webhooks", "k:" + json.dumps({"name": webhook}, separators=(",", ":")), *(f"f:{key}" for key in field)]
    owners = [each for each in entries if dig(each, "fieldsV1", *path) is not None] or entries
    return str(owners[-1]["manager"]) if owners else "someone"
