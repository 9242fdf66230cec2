"""Helpers for inspecting the workloads of a manifest, shared by several planning steps."""

from typing import NamedTuple

from hookrace.core.kube import Object, ObjectRef, dig
from hookrace.manifests.manifest import Document, Manifest
from hookrace.manifests.pod_templates import is_workload

KUBELET_PROBES = ("readinessProbe", "livenessProbe", "startupProbe")
REQUIRED_NODE_AFFINITY = (
    "affinity",
    "nodeAffinity",
    "requiredDuringSchedulingIgnoredDuringExecution",
    "nodeSelectorTerms",
)


class ContainerRef(NamedTuple):
    """Identifies a container in the pod template of a workload."""

    workload: ObjectRef
    name: str


def workloads_in(manifest: Manifest) -> list[Document]:
    return [document for document in manifest.documents if is_workload(document.obj)]


def is_switched_off(workload: Object) -> bool:
    """Return True if the workload creates no pods, because it is scaled to zero or suspended."""
    return dig(workload, "spec", "replicas") == 0 or bool(dig(workload, "spec", "suspend"))
