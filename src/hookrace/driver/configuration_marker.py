"""Finds out when a webhook configuration is in force, which no Kubernetes API reports.

The API server learns of configurations through one ordered watch for each kind. So hookrace writes a marker
configuration whose webhook cannot be called. Once that marker refuses a marker object, every earlier write of the same
kind is in force too, whatever its failure policy and selectors.
"""

import secrets
from collections.abc import Mapping

from hookrace.cluster.api import Api, Refused
from hookrace.core import labels
from hookrace.core.kube import Object, name_of
from hookrace.core.polling import poll
from hookrace.driver.waiter import Waiter

_TIMEOUT_SECONDS = 60


def wait_for_earlier_writes(api: Api, owner_labels: Mapping[str, str], waiter: Waiter, configuration: Object) -> None:
    """Return once the API server acts on every earlier write to configurations of this one's kind."""
    token = secrets.token_hex(4)
    # Mutating webhooks are called in order of name, so this name comes before that of any webhook that is down.
    metadata = {"name": f"0-marker-{token}", "labels": {**owner_labels, labels.MARKER: token}}
    marker = {
        "apiVersion": configuration["apiVersion"],
        "kind": configuration["kind"],
        "metadata": metadata,
        "webhooks": [_unreachable_webhook(token)],
    }
    marker_object = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": metadata, "handler": "marker"}

    def is_refused() -> bool:
        waiter.check()
        try:
            api.create(marker_object, dry_run=True)
        except Refused as refusal:
            # Any webhook's refusal counts. One that refuses everything hides the marker, and every other webhook too.
            return refusal.by_webhook
        return False

    api.create(marker)
    try:
        poll(is_refused, f"{name_of(configuration)} to come into force", _TIMEOUT_SECONDS, interval=0.02)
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
