"""Interrupts the real Helm at a chosen object, by having it impersonate a user who may not write that object."""

from collections.abc import Iterator
from contextlib import contextmanager

from hookrace.core import labels
from hookrace.installers.context import InstallContext
from hookrace.installers.helm.annotations import HOOK

_HOOK_EVENTS = f"object.metadata.?annotations[?'{HOOK}'].orValue('')"
_MATCH_CONDITIONS = (
    f"'{labels.NO_LAST_HOOKS_GROUP}' in request.userInfo.groups",
    f"{_HOOK_EVENTS}.contains('post-upgrade') && !{_HOOK_EVENTS}.contains('pre-upgrade')",
)


def impersonation_flags(*restricted_groups: str) -> list[str]:
    """Return the flags that make Helm impersonate a cluster administrator who is also in the restricted groups."""
    groups = ("kubeadm:cluster-admins", *restricted_groups)
    return [f"--kube-as-user={labels.INTERRUPTED_HELM_USER}", *(f"--kube-as-group={group}" for group in groups)]


@contextmanager
def post_upgrade_hooks_refused(context: InstallContext) -> Iterator[None]:
    """While the block runs, reject post-upgrade hooks that a member of NO_LAST_HOOKS_GROUP creates or updates.

    An authorizer cannot see an object's annotations, so this uses a webhook. The webhook's Service does not exist, so
    every matching request fails.
    """
    webhook = {
        "name": f"{labels.INTERRUPTED_HELM_USER}.hookrace.dev",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"service": {"namespace": "default", "name": "hookrace-no-such-service"}},
        "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"], "operations": ["CREATE", "UPDATE"]}],
        "matchConditions": [
            {"name": f"is-{index}", "expression": expression} for index, expression in enumerate(_MATCH_CONDITIONS)
        ],
    }
    configuration = {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {
            "name": f"0-interrupted-{context.scope.lab_id}",
            "labels": context.scope.labels | {labels.MARKER: "interrupted"},
        },
        "webhooks": [webhook],
    }
    api = context.connection.unrecorded_api
    api.create(configuration)
    try:
        context.object_waits.wait_for_configuration_writes(configuration)
        yield
    finally:
        api.delete(configuration)
