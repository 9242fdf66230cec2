"""Turns a change to a webhook configuration into events."""

import json
from collections.abc import Iterator

from hookrace.core import events
from hookrace.core.events import TimelineEvent, about
from hookrace.core.kube import Object, dig, name_of


def changes(old: Object | None, new: Object) -> Iterator[TimelineEvent]:
    """Yield the events for what differs between two states of a configuration. `old` is None for a new one."""
    name = name_of(new)
    if old is None:
        registered = [_registered(webhook) for webhook in _webhooks_by_name(new).values()]
        policies = "/".join(sorted({webhook.policy for webhook in registered}))
        text = f"{name} is written ({policies})"
        yield events.ConfigurationWritten(lane="configuration", text=text, webhooks=registered, **about(new))
    old_bundles, bundles = _ca_bundles(old), _ca_bundles(new)
    if bundles and bundles != old_bundles:
        yield events.CaInjected(lane="certificate", text=f"{name} gets a CA bundle", **about(new))
    elif old_bundles and not bundles:
        yield events.CaRemoved(lane="certificate", text=f"{name} loses its CA bundle", bad=True, **about(new))
    yield from _field_changes(old, new)


def _field_changes(old: Object | None, new: Object) -> Iterator[TimelineEvent]:
    old_webhooks = _webhooks_by_name(old)
    for name, webhook in _webhooks_by_name(new).items():
        if name not in old_webhooks:
            continue
        before, after = _fields(old_webhooks[name]), _fields(webhook)
        for field in sorted(before.keys() | after.keys()):
            if before.get(field) != after.get(field):
                manager, path = _manager_of(new, name, field), f"webhooks[{name}].{field}"
                yield events.ConfigurationChanged(
                    lane="configuration", text=f"{manager} changes {path}", field=path, manager=manager, **about(new)
                )


def _webhooks_by_name(configuration: Object | None) -> dict[str, Object]:
    return {webhook["name"]: webhook for webhook in dig(configuration, "webhooks", default=[])}


def _ca_bundles(configuration: Object | None) -> set[str]:
    bundles = [webhook["clientConfig"].get("caBundle") for webhook in _webhooks_by_name(configuration).values()]
    return set(filter(None, bundles))


def _fields(webhook: Object) -> Object:
    """Return a webhook's fields by path. clientConfig is split into subfields, as another manager may own caBundle."""
    client_config = {f"clientConfig.{key}": value for key, value in webhook["clientConfig"].items()}
    return {key: value for key, value in webhook.items() if key != "clientConfig"} | client_config


def _registered(webhook: Object) -> events.RegisteredWebhook:
    service = dig(webhook, "clientConfig", "service")
    return events.RegisteredWebhook(
        name=webhook["name"],
        policy=webhook["failurePolicy"],
        timeout=webhook["timeoutSeconds"],
        service=f"{service['namespace']}/{service['name']}" if service else None,
    )


def _manager_of(configuration: Object, webhook_name: str, field: str) -> str:
    """Return the field manager that last changed a field.

    A removed field has no manager, so return the manager that last wrote to the configuration.
    """
    entries = dig(configuration, "metadata", "managedFields", default=[])
    entries = sorted(entries, key=lambda entry: entry.get("time", ""))
    webhook_key = "k:" + json.dumps({"name": webhook_name}, separators=(",", ":"))
    path = ["f:webhooks", webhook_key, *(f"f:{key}" for key in field.split("."))]
    owners = [entry for entry in entries if dig(entry, "fieldsV1", *path) is not None] or entries
    return str(owners[-1]["manager"]) if owners else "someone"
