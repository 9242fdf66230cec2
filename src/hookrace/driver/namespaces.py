"""Creates a namespace in which pods can be created at once."""

from contextlib import suppress

from hookrace.cluster.api import Api, Refused
from hookrace.core import labels
from hookrace.core.kube import Object, name_of, reference


def create(api: Api, namespace: Object) -> None:
    """Apply the namespace, and create its default service account."""
    api.apply(namespace)
    # Until the controller has made this account, pods are refused for a reason that is not under test.
    with suppress(Refused):
        api.as_agent(labels.MARKER_AGENT).create(reference("v1", "ServiceAccount", "default", name_of(namespace)))
