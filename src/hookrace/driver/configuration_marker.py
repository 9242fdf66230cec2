"""Finds out when a webhook configuration is in force. No API says so.

The API server learns of configurations through one ordered watch for each kind. So once a marker configuration
that was written later refuses a marker object, the earlier write is in force too, whatever its policy and selectors.
"""

import secrets

from hookrace.cluster.api import Refused
from hookrace.core import labels
from hookrace.core.kube import Object, name_of
from hookrace.core.polling import poll
from hookrace.driver.state import LabState


def catch_up(state: LabState, configuration: Object) -> None:
    """Return once the API server acts on every earlier write to configurations of this kind."""
    api = state.cluster.api.as_agent(labels.MARKER_AGENT)
    token = secrets.token_hex(4)
    mark = {labels.MARKER: token}
    webhook = {
        "name": f"m{token}.marker.hookrace.dev",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"service": {"namespace": "default", "name": "hookrace-no-such-service"}},
        "objectSelector": {"matchLabels": mark},
        "rules": [
            {
                "apiGroups": ["node.k8s.io"],
                "apiVersions": ["v1"],
                "resources": ["runtimeclasses"],
                "operations": ["CREATE"],
            }
        ],
    }
    # Mutating webhooks are called in order of name, so this one comes before any that is down.
    metadata = {"name": f"0-marker-{token}", "labels": state.ownership | mark}
    marker = {
        "apiVersion": configuration["apiVersion"],
        "kind": configuration["kind"],
        "metadata": metadata,
        "webhooks": [webhook],
    }
    refusable = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": metadata, "handler": "marker"}

    def refused() -> bool:
        state.check()
        try:
            api.create(refusable, dry_run=True)
        except Refused as refusal:
            # A webhook that refuses everything hides the marker, and everything else behind it.
            return refusal.by_webhook
        return False

    api.create(marker)
    try:
        with state.busy(timed=True):
            poll(refused, f"{name_of(configuration)} to come into force", 60, interval=0.02)
    finally:
        api.delete(marker)
