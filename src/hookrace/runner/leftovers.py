"""Deletes the objects that runs have left on a kept cluster. Each object is labelled with the id of its run."""

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import chain

from hookrace.cluster.api import Api, RequestRefused
from hookrace.core import clock, labels
from hookrace.core.kube import CONFIGURATION_KINDS, Object, dig, group_of, labels_of, name_of, namespace_of, reference

_CRDS = reference("apiextensions.k8s.io/v1", "CustomResourceDefinition")
# These kinds are deleted first, because they can block the deletion of other objects.
_ADMISSION_KINDS = (*CONFIGURATION_KINDS, "ValidatingAdmissionPolicyBinding", "MutatingAdmissionPolicyBinding")
# After this time, the namespace controller is left to finish the deletion, so that an interrupted run exits within 10
# s.
_FORCE_DELETE_SECONDS = 7
_ONLY_METADATA = {"Accept": "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"}
_NO_GRACE_PERIOD = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}


def delete_cluster_scoped(api: Api, has_ended: Callable[[str], bool]) -> int:
    """Delete the cluster-scoped objects and namespaces of each run for which `has_ended` is true. Return the count."""
    # Skip the custom resources of CRDs that runs created. Deleting a CRD deletes its objects, and listing them may fail
    # without their conversion webhook.
    groups_of_runs = {crd["spec"]["group"] for crd in api.items(_CRDS, labels.RUN)}
    kinds = [kind for kind in api.cluster_scoped_kinds() if group_of(kind) not in groups_of_runs]
    # Delete in parallel, to finish before the namespace controller starts its work and saturates the CPU.
    with ThreadPoolExecutor(8) as threads:
        labelled = chain.from_iterable(threads.map(partial(_list_with_run_label, api), kinds))
        leftovers = [obj for obj in labelled if not _is_terminating(obj) and has_ended(labels_of(obj)[labels.RUN])]
        list(threads.map(partial(_delete, api), [obj for obj in leftovers if obj["kind"] in _ADMISSION_KINDS]))
        list(threads.map(partial(_delete, api), [obj for obj in leftovers if obj["kind"] not in _ADMISSION_KINDS]))
    return len(leftovers)


def force_delete_namespaces(api: Api, run_id: str) -> None:
    """Empty and finalize a run's terminating namespaces. A namespace is finalized only once it is seen to be empty.

    Kubernetes' own controller waits 5 s, and then lists each kind in each namespace. Listing each kind once for the
    whole cluster takes a tenth of the requests.
    """
    deadline = clock.monotonic() + _FORCE_DELETE_SECONDS
    # The core group serves the same Events as events.k8s.io.
    kinds = [kind for kind in api.namespaced_kinds() if group_of(kind) != "events.k8s.io"]
    namespaces = api.items(reference("v1", "Namespace"), f"{labels.RUN}={run_id}")
    terminating = {name_of(namespace): namespace for namespace in namespaces if _is_terminating(namespace)}
    with ThreadPoolExecutor(8) as threads:
        while terminating and clock.monotonic() < deadline:
            everything = chain.from_iterable(threads.map(partial(_list_metadata, api), kinds))
            contents = [obj for obj in everything if namespace_of(obj) in terminating]
            empty_names = terminating.keys() - {namespace_of(obj) for obj in contents}
            list(threads.map(partial(_finalize, api), [terminating.pop(name) for name in empty_names]))
            by_collection: dict[str, list[Object]] = defaultdict(list)
            for obj in contents:
                by_collection[api.collection_path(obj)].append(obj)
            list(threads.map(partial(_empty_collection, api, deadline), by_collection, by_collection.values()))


def _is_terminating(obj: Object) -> bool:
    return bool(dig(obj, "metadata", "deletionTimestamp"))


def _list_with_run_label(api: Api, kind: Object) -> list[Object]:
    try:
        return api.items(kind, labels.RUN)
    except RequestRefused:  # The kind's CRD has just been deleted.
        return []


def _delete(api: Api, obj: Object) -> None:
    with suppress(RequestRefused):
        api.delete(obj)


def _list_metadata(api: Api, kind: Object) -> list[Object]:
    try:
        items = api.request("GET", api.collection_path(kind), headers=_ONLY_METADATA).obj["items"] or []
    except RequestRefused as error:
        if error.code == 404:  # The kind's CRD has just been deleted.
            return []
        raise
    return [kind | {"metadata": item["metadata"]} for item in items]


def _empty_collection(api: Api, deadline: float, path: str, objects: list[Object]) -> None:
    with suppress(RequestRefused):  # The caller's next iteration retries any objects that remain.
        for obj in objects:
            if dig(obj, "metadata", "finalizers"):
                api.patch(obj, {"metadata": {"finalizers": None}})
        if clock.monotonic() < deadline:
            api.request("DELETE", path, _NO_GRACE_PERIOD)


def _finalize(api: Api, namespace: Object) -> None:
    del namespace["metadata"]["resourceVersion"]  # Avoids a conflict if the controller has updated the status.
    with suppress(RequestRefused):
        api.request("PUT", api.path(namespace, "finalize"), namespace | {"spec": {"finalizers": []}})
