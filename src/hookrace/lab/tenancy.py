"""Makes a variant's namespaces, and removes what variants leave on a cluster that lives on."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from hookrace import labels
from hookrace.cluster.api import Api, Refused, reference
from hookrace.kube import CONFIGURATION_KINDS, Object, dig, labels_of, name_of
from hookrace.lab.rig import Rig
from hookrace.observe.objects import ROLLOUT_KINDS
from hookrace.waiting import poll

_CONFIGURATIONS = [reference("admissionregistration.k8s.io/v1", kind) for kind in CONFIGURATION_KINDS]
# Configurations first: until they are gone, they can block the rest.
_SWEPT = [
    *_CONFIGURATIONS,
    reference("v1", "Namespace"),
    reference("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
    reference("rbac.authorization.k8s.io/v1", "ClusterRole"),
    reference("rbac.authorization.k8s.io/v1", "ClusterRoleBinding"),
    reference("cert-manager.io/v1", "ClusterIssuer"),
]


def create_namespace(api: Api, namespace: Object) -> None:
    api.apply(namespace)
    # Until the controller has made this account, pods are refused for a reason that is not under test.
    with suppress(Refused):
        api.create(reference("v1", "ServiceAccount", "default", name_of(namespace)))


def move_in(rig: Rig) -> None:
    for name in list(rig.recorder.namespaces):
        namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": rig.ownership}}
        create_namespace(rig.cluster.api.as_agent(labels.MARKER_AGENT), namespace)


def move_out(rig: Rig) -> None:
    """Remove all that acts or costs. Namespaces are slow to delete, so they wait for `sweep` or the cluster's end."""
    api = rig.cluster.api.as_agent(labels.MARKER_AGENT)
    written = sorted(rig.cluster_objects.values(), key=lambda obj: obj["kind"] not in CONFIGURATION_KINDS)
    running = rig.recorder.every(*ROLLOUT_KINDS, "Service")
    running += [pod for pod in rig.recorder.every("Pod") if not dig(pod, "metadata", "ownerReferences")]
    for obj in [*written, *running]:
        with suppress(Refused):
            api.delete(obj)
    for obj in rig.with_finalizers:  # nobody else will, and they would hold their namespace for ever
        poll(partial(_released, api, obj), f"the finalizers of {name_of(obj)} to be removed", 5)


def _released(api: Api, obj: Object) -> bool:
    try:
        api.patch(obj, {"metadata": {"finalizers": None}})
    except Refused as refusal:  # a deleted configuration stays in force for a moment
        return refusal.code == 404
    return True


def sweep(api: Api, is_over: Callable[[str], bool]) -> int:
    """Delete what belongs to runs that are over, and return how many objects that was."""

    def delete(obj: Object) -> None:
        with suppress(Refused):
            api.delete(obj)

    count = 0
    # In parallel, to be done before the namespace controller wakes and takes the whole machine.
    with ThreadPoolExecutor(8) as pool:
        for like in _SWEPT:
            live = [obj for obj in api.items(like, labels.RUN) if not dig(obj, "metadata", "deletionTimestamp")]
            count += len(list(pool.map(delete, [obj for obj in live if is_over(labels_of(obj)[labels.RUN])])))
    return count
