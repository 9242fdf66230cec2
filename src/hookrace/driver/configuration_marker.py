"""Detects when a webhook configuration has taken effect ("is in force"). No Kubernetes API reports this.

The API server learns about webhook configurations through one ordered watch per kind. hookrace therefore creates a
temporary "marker" configuration whose webhook is unreachable, and sends dry-run requests that match only that webhook.
As soon as such a request is refused, all earlier writes to configurations of the same kind have taken effect too,
whatever their failurePolicy and selectors.
"""

import secrets
from collections.abc import Mapping

from hookrace.cluster.api import Api, RequestRefused
from hookrace.core import labels
from hookrace.core.kube import Object, name_of
from hookrace.core.polling import poll
from hookrace.driver.waiter import Waiter

_TIMEOUT_SECONDS = 60


def wait_for_earlier_writes(api: Api, owner_labels: Mapping[str, str], waiter: Waiter, configuration: Object) -> None:
    """Wait until all earlier writes to webhook configurations of the same kind as `configuration` take effect."""
    token = secrets.token_hex(4)
    # Mutating webhooks are called in order of name. The "0-" prefix puts the marker before any webhook that is down.
    metadata = {"name": f"0-marker-{token}", "labels": {**owner_labels, labels.MARKER: token}}
    marker = {
        "apiVersion": configuration["apiVersion"],
        "kind": configuration["kind"],
        "metadata": metadata,
        "webhooks": [_unreachable_webhook(token)],
    }
    marker_object = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": metadata, "handler": "marker"}

    def is_refused() -> bool:
        waiter.raise_if_stopped_or_failed()
        try:
            api.create(marker_object, dry_run=True)
        except RequestRefused as refusal:
            # A refusal by any webhook ends the wait. If another webhook refuses every request, the marker is never
            # called, but neither is any later webhook, so there is nothing more to wait for.
            return refusal.is_caused_by_webhook
        return False

    api.create(marker)
    try:
        poll(
            is_refused,
            f"webhook configuration {name_of(configuration)} to take effect",
            _TIMEOUT_SECONDS,
            interval=0.02,
        )
    finally:
        api.delete(marker)


def _unreachable_webhook(token: str) -> Object:
    return {
        "name": f"m{token}.marker.hookrace.dev",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"service": {"namespace": "default", "name": "hookrace-no-such-service"}},
        "objectSelector": {"matchLabels": {labels.MARKER: token}},
        "rules": [
            {
                "apiGroups": ["node.k8s.io"],
                "apiVersions": ["v1"],
                "resources": ["runtimeclasses"],
                "operations": ["CREATE"],
            }
        ],
    }
