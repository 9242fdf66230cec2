"""Removes a pod from the API at once, as when its node is gone."""

from hookrace.cluster.api import Api, RequestRefused
from hookrace.core.kube import Object, dig


def force_delete(api: Api, pod: Object) -> None:
    """Delete the pod without a grace period or finalizers. Raise RequestRefused if a webhook prevents that."""
    try:
        if dig(pod, "metadata", "finalizers"):
            api.patch(pod, {"metadata": {"finalizers": None}})
        api.request("DELETE", api.path(pod), query={"gracePeriodSeconds": 0})
    except RequestRefused as refusal:
        if refusal.code != 404:
            raise
