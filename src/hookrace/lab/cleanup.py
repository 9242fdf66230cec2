"""Removes what variants leave on a cluster that lives on."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from hookrace.cluster.api import Api, Refused
from hookrace.core import labels
from hookrace.core.kube import CONFIGURATION_KINDS, Object, dig, group_of, labels_of, name_of, reference
from hookrace.core.polling import poll
from hookrace.driver.state import LabState
from hookrace.recording.object_events import ROLLOUT_KINDS

_DEFINITIONS = reference("apiextensions.k8s.io/v1", "CustomResourceDefinition")
# Until these are gone, they can block the rest.
_FIRST = (*CONFIGURATION_KINDS, "ValidatingAdmissionPolicyBinding", "MutatingAdmissionPolicyBinding")


def after_variant(state: LabState) -> None:
    """Remove all that acts or costs. Namespaces are slow to delete, so they wait for `delete_leftovers`."""
    api = state.cluster.api.as_agent(labels.MARKER_AGENT)
    written = sorted(state.cluster_objects.values(), key=lambda obj: obj["kind"] not in _FIRST)
    running = state.recorder.every(*ROLLOUT_KINDS, "Service")
    running += [pod for pod in state.recorder.every("Pod") if not dig(pod, "metadata", "ownerReferences")]
    for obj in [*written, *running]:
        if obj["kind"] != "Namespace":
            _delete(api, obj)
    for obj in state.with_finalizers:  # nobody else will, and they would hold their namespace for ever
        poll(partial(_released, api, obj), f"the finalizers of {name_of(obj)} to be removed", 5)


def delete_leftovers(api: Api, is_over: Callable[[str], bool]) -> int:
    """Delete the cluster-scoped objects, of every kind, of runs that are over. Returns how many there were."""
    # Deleting a definition deletes its objects, which may not even be listed without their conversion webhook.
    ours = {each["spec"]["group"] for each in api.items(_DEFINITIONS, labels.RUN)}
    kinds = [each for each in api.cluster_scoped_kinds() if group_of(each) not in ours]
    # In parallel, to be done before the namespace controller wakes and takes the whole machine.
    with ThreadPoolExecutor(8) as pool:
        found = [obj for listed in pool.map(partial(_of_runs, api), kinds) for obj in listed]
        left = [
            obj
            for obj in found
            if not dig(obj, "metadata", "deletionTimestamp") and is_over(labels_of(obj)[labels.RUN])
        ]
        for first in (True, False):
            list(pool.map(partial(_delete, api), [obj for obj in left if (obj["kind"] in _FIRST) == first]))
    return len(left)


def _of_runs(api: Api, like: Object) -> list[Object]:
    try:
        return api.items(like, labels.RUN)
    except Refused:  # its definition has just gone
        return []


def _delete(api: Api, obj: Object) -> None:
    with suppress(Refused):
        api.delete(obj)


def _released(api: Api, obj: Object) -> bool:
    try:
        api.patch(obj, {"metadata": {"finalizers": None}})
    except Refused as refusal:  # a deleted configuration stays in force for a moment
        return refusal.code == 404
    return True
