"""Creates a namespace that accepts pods immediately."""

from contextlib import suppress

from hookrace.cluster.api import Api, RequestRefused
from hookrace.core import labels
from hookrace.core.kube import Object, name_of, reference


def create(api: Api, namespace: Object) -> None:
    """Apply the Namespace, and create its default ServiceAccount."""
    api.apply(namespace)
    # The API server rejects pods until the default ServiceAccount exists. Waiting for kube-controller-manager to create
    # it would cause failures that have nothing to do with the webhook under test.
    with suppress(RequestRefused):
        api.with_user_agent(labels.UNRECORDED_USER_AGENT).create(
            reference("v1", "ServiceAccount", "default", name_of(namespace))
        )
