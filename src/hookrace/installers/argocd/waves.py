"""The order of a sync: by phase, then by wave, then by kind, then by name."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from hookrace.core.kube import Object, dig, group_of, name_of, namespace_of
from hookrace.installers.argocd import sync_annotations
from hookrace.manifests.manifest import Document

# Kinds that are not listed, including webhook configurations, come last and are ordered by name only.
_KIND_ORDER = (
    *("Namespace", "NetworkPolicy", "ResourceQuota", "LimitRange", "PodDisruptionBudget", "ServiceAccount", "Secret"),
    *("ConfigMap", "StorageClass", "PersistentVolume", "PersistentVolumeClaim", "CustomResourceDefinition"),
    *("ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding", "Service", "DaemonSet", "Pod"),
    *("ReplicationController", "ReplicaSet", "Deployment", "HorizontalPodAutoscaler", "StatefulSet", "Job", "CronJob"),
    *("IngressClass", "Ingress", "APIService"),
)


class SyncPhase(IntEnum):
    """The phases of a sync in their order, under Argo CD's names."""

    PreSync = 0
    Sync = 1
    PostSync = 2


_PHASE_BY_HOOK_EVENT = {"pre-install": SyncPhase.PreSync, "sync": SyncPhase.Sync, "post-install": SyncPhase.PostSync}


class Wave(NamedTuple):
    """One step of a sync. Waves sort in the order in which they run."""

    phase: SyncPhase
    number: int

    def __str__(self) -> str:
        if self.phase is SyncPhase.Sync:
            return f"wave {self.number}"
        return f"wave {self.number} of {self.phase.name}"


class _SyncTask(NamedTuple):
    wave: Wave
    document: Document


def group_into_waves(documents: Sequence[Document]) -> dict[Wave, list[Document]]:
    """Return the documents of each wave, in sync order. A hook appears once for each phase in which it runs."""
    tasks = []
    for document in documents:
        for event, phase in _PHASE_BY_HOOK_EVENT.items():
            if event in (document.hooks or ["sync"]):
                tasks.append(_SyncTask(Wave(phase, sync_annotations.wave_of(document.obj)), document))
    tasks.sort(key=lambda task: (task.wave, kind_rank(task.document), task.document.ref.name))
    for task in list(tasks):
        if task.document.ref.kind in ("Namespace", "CustomResourceDefinition"):
            _move_ahead_of_first_dependent(task, tasks)
    waves: dict[Wave, list[Document]] = {}
    for task in tasks:
        waves.setdefault(task.wave, []).append(task.document)
    return waves


def group_into_prune_waves(
    to_prune: Sequence[Document], last_sync_wave: int, *, prune_all_last: bool
) -> dict[Wave, list[Document]]:
    """Return the documents to prune in each wave. Pruning reverses the wave order, so the last applied goes first."""
    numbers = sorted({sync_annotations.wave_of(document.obj) for document in to_prune})
    mirrored = dict(zip(numbers, reversed(numbers), strict=True))
    after_all_waves = max(0, last_sync_wave, *numbers) + 1
    waves: dict[Wave, list[Document]] = {}
    for document in to_prune:
        if prune_all_last or "PruneLast=true" in sync_annotations.options_of(document.obj):
            number = after_all_waves
        else:
            number = mirrored[sync_annotations.wave_of(document.obj)]
        waves.setdefault(Wave(SyncPhase.Sync, number), []).append(document)
    return waves


def kind_rank(document: Document) -> int:
    """Return the position of the document's kind in the order of a wave."""
    kind = document.ref.kind
    return _KIND_ORDER.index(kind) if kind in _KIND_ORDER else len(_KIND_ORDER)


def _move_ahead_of_first_dependent(prerequisite: _SyncTask, tasks: list[_SyncTask]) -> None:
    """If an earlier task needs this Namespace or CRD, move the prerequisite just before that task, into its wave."""
    for index, task in enumerate(tasks):
        if task.document is prerequisite.document or _needs(task.document.obj, prerequisite.document.obj):
            tasks.remove(prerequisite)
            tasks.insert(index, _SyncTask(task.wave, prerequisite.document))
            return


def _needs(obj: Object, prerequisite: Object) -> bool:
    if prerequisite["kind"] == "Namespace":
        return namespace_of(obj) == name_of(prerequisite)
    defined_kind = (dig(prerequisite, "spec", "group"), dig(prerequisite, "spec", "names", "kind"))
    return (group_of(obj), obj["kind"]) == defined_kind
