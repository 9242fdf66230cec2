"""The values for the `${...}` placeholders in the manifests of scenarios and of the built-in sample webhook."""

from hookrace.driver.scope import LabScope
from hookrace.machine import pod_image


def placeholder_values(scope: LabScope) -> dict[str, str]:
    return {
        "id": scope.lab_id,
        "image": pod_image.name(),
        "namespace": scope.namespace,
        "webhook_namespace": scope.webhook_namespace,
    }
