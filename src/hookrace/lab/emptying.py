"""Finishes off the deleted namespaces of an interrupted run.

Kubernetes' own controller waits 5 s, and then asks each namespace for each kind. Listing each kind once for the whole
cluster takes a tenth of the requests.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from hookrace.cluster.api import MERGE_PATCH, Api, Refused, reference
from hookrace.kube import Object, dig, name_of, namespace_of

# What is not done by then is left to the controller, so that the run still ends within 10 s.
_SECONDS = 7
_ONLY_METADATA = {"Accept": "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"}
_AT_ONCE = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}


def hurry(api: Api, selector: str) -> None:
    """A namespace is let go only once it is seen to be empty, so nothing is stranded in it."""
    give_up = time.monotonic() + _SECONDS
    # The core group has the same events.
    kinds = [each for each in api.namespaced_collections() if "events.k8s.io" not in each[0]]
    found = api.items(reference("v1", "Namespace"), selector)
    left = {name_of(each): each for each in found if dig(each, "metadata", "deletionTimestamp")}

    def contents(kind: tuple[str, str]) -> dict[tuple[str, str], list[Object]]:
        held: dict[tuple[str, str], list[Object]] = {}
        for obj in _every(api, "/".join(kind)):
            if (name := namespace_of(obj)) in left:
                held.setdefault((name, f"{kind[0]}/namespaces/{name}/{kind[1]}"), []).append(obj)
        return held

    with ThreadPoolExecutor(8) as pool:
        while left and time.monotonic() < give_up:
            held = {place: objects for each in pool.map(contents, kinds) for place, objects in each.items()}
            empty = [left.pop(name) for name in left.keys() - {name for name, _ in held}]
            list(pool.map(partial(_let_go, api), empty))
            list(pool.map(partial(_empty, api, give_up), [path for _, path in held], held.values()))


def _every(api: Api, path: str) -> list[Object]:
    try:
        return list(api.request("GET", path, headers=_ONLY_METADATA).obj["items"] or [])
    except Refused as refusal:
        if refusal.code != 404:  # or else its definition has just been deleted
            raise
        return []


def _empty(api: Api, give_up: float, path: str, objects: list[Object]) -> None:
    with suppress(Refused):  # the next round sees what is left
        for obj in objects:
            if dig(obj, "metadata", "finalizers"):
                release = {"metadata": {"finalizers": None}}
                api.request("PATCH", f"{path}/{name_of(obj)}", release, headers={"Content-Type": MERGE_PATCH})
        if time.monotonic() < give_up:
            api.request("DELETE", path, _AT_ONCE)


def _let_go(api: Api, namespace: Object) -> None:
    del namespace["metadata"]["resourceVersion"]  # the controller may have updated its status
    with suppress(Refused):
        api.request("PUT", api.path(namespace, "finalize"), namespace | {"spec": {"finalizers": []}})
