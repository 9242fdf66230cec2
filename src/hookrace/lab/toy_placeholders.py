"""The values that fill the `${...}` placeholders in the toy's and in a scenario's manifests."""

from hookrace.driver.scope import LabScope
from hookrace.machine import pod_image


def placeholder_values(scope: LabScope) -> dict[str, str]:
    return {
        "id": scope.lab_id,
        "image": pod_image.name(),
        "namespace": scope.namespace,
        "webhook_namespace": scope.webhook_namespace,
    }
