"""Stops the real Helm at a chosen object, by having it act as a user who may not write that."""

from collections.abc import Iterator
from contextlib import contextmanager

from hookrace.core import labels
from hookrace.driver import configuration_marker
from hookrace.driver.state import LabState

_HOOKS = "object.metadata.?annotations[?'helm.sh/hook'].orValue('')"


def flags(*groups: str) -> list[str]:
    return [
        f"--kube-as-user={labels.INTERRUPTED}",
        *(f"--kube-as-group={each}" for each in ("kubeadm:cluster-admins", *groups)),
    ]


@contextmanager
def last_hooks_refused(state: LabState) -> Iterator[None]:
    """For that user. An authorizer does not see an object's annotations, so this takes a webhook."""
    conditions = (
        f"'{labels.NO_LAST_HOOKS}' in request.userInfo.groups",
        f"{_HOOKS}.contains('post-upgrade') && !{_HOOKS}.contains('pre-upgrade')",
    )
    webhook = {
        "name": f"{labels.INTERRUPTED}.hookrace.dev",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"service": {"namespace": "default", "name": "hookrace-no-such-service"}},
        "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"], "operations": ["CREATE", "UPDATE"]}],
        "matchConditions": [{"name": f"is-{at}", "expression": each} for at, each in enumerate(conditions)],
    }
    configuration = {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": f"0-interrupted-{state.id}", "labels": state.ownership | {labels.MARKER: "interrupted"}},
        "webhooks": [webhook],
    }
    api = state.cluster.api.as_agent(labels.MARKER_AGENT)
    api.create(configuration)
    try:
        configuration_marker.catch_up(state, configuration)
        yield
    finally:
        api.delete(configuration)
