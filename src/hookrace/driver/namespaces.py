"""Creates namespaces, and finishes off the deleted ones of an interrupted run."""

import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from hookrace.cluster.api import Api, Refused
from hookrace.core import labels
from hookrace.core.kube import Object, dig, name_of, namespace_of, reference

# What is not done by then is left to the controller, so that the run still ends within 10 s.
_SECONDS = 7
_ONLY_METADATA = {"Accept": "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"}
_AT_ONCE = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}


def create(api: Api, namespace: Object) -> None:
    api.apply(namespace)
    # Until the controller has made this account, pods are refused for a reason that is not under test.
    with suppress(Refused):
        api.as_agent(labels.MARKER_AGENT).create(reference("v1", "ServiceAccount", "default", name_of(namespace)))


def force_delete(api: Api, selector: str) -> None:
    """A namespace is let go only once it is seen to be empty, so nothing is stranded in it.

    Kubernetes' own controller waits 5 s, and then asks each namespace for each kind. Listing each kind once for the
    whole cluster takes a tenth of the requests.
    """
    give_up = time.monotonic() + _SECONDS
    # The core group has the same events.
    kinds = [each for each in api.namespaced_kinds() if not each["apiVersion"].startswith("events.k8s.io/")]
    found = api.items(reference("v1", "Namespace"), selector)
    left = {name_of(each): each for each in found if dig(each, "metadata", "deletionTimestamp")}
    with ThreadPoolExecutor(8) as pool:
        while left and time.monotonic() < give_up:
            held = [
                obj for listed in pool.map(partial(_every, api), kinds) for obj in listed if namespace_of(obj) in left
            ]
            empty = [left.pop(name) for name in left.keys() - set(map(namespace_of, held))]
            list(pool.map(partial(_let_go, api), empty))
            collections: dict[str, list[Object]] = defaultdict(list)
            for obj in held:
                collections[api.collection(obj)].append(obj)
            list(pool.map(partial(_empty, api, give_up), collections, collections.values()))


def _every(api: Api, like: Object) -> list[Object]:
    try:
        listed = api.request("GET", api.collection(like), headers=_ONLY_METADATA).obj["items"] or []
    except Refused as refusal:
        if refusal.code != 404:  # or else its definition has just been deleted
            raise
        return []
    return [like | {"metadata": each["metadata"]} for each in listed]


def _empty(api: Api, give_up: float, collection: str, objects: list[Object]) -> None:
    with suppress(Refused):  # the next round sees what is left
        for obj in objects:
            if dig(obj, "metadata", "finalizers"):
                api.patch(obj, {"metadata": {"finalizers": None}})
        if time.monotonic() < give_up:
            api.request("DELETE", collection, _AT_ONCE)


def _let_go(api: Api, namespace: Object) -> None:
    del namespace["metadata"]["resourceVersion"]  # the controller may have updated its status
    with suppress(Refused):
        api.request("PUT", api.path(namespace, "finalize"), namespace | {"spec": {"finalizers": []}})
