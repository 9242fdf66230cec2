"""Make a `kubectl get` dump, or a template's loose output, the same as a clean file."""

from typing import Any

from hookrace.core.kube import CONFIGURATION_KINDS, NAME_LABEL, Object, dig, group_of, name_of
from hookrace.manifests.kinds import BUILT_IN

_SERVER_METADATA = (
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "selfLink",
    "managedFields",
    "ownerReferences",
)
_SERVER_ANNOTATIONS = (
    "kubectl.kubernetes.io/last-applied-configuration",
    "deployment.kubernetes.io/revision",
    "deprecated.daemonset.template.generation",
    "pv.kubernetes.io/bind-completed",
    "pv.kubernetes.io/bound-by-controller",
)
_JOB_LABELS = ("controller-uid", "batch.kubernetes.io/controller-uid", "job-name", "batch.kubernetes.io/job-name")
_MAKERS = ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "CronJob", "Service")
_MADE = ("Pod", "ReplicaSet", "Job", "ControllerRevision", "EndpointSlice")


def without_nulls(obj: Object) -> Object:
    """A copy that shares nothing, whatever aliases did. In a CRD's defaults and enums, null is a value."""
    literal = ("default", "enum", "example") if obj.get("kind") == "CustomResourceDefinition" else ()

    def copy(value: Any, keep: bool, names: bool = False) -> Any:
        if isinstance(value, dict):
            return {
                key: copy(each, keep or (key in literal and not names), key == "properties" and not names)
                for key, each in value.items()
                if keep or each is not None
            }
        if isinstance(value, list):
            return [copy(each, keep) for each in value if keep or each is not None]
        return value

    return dict(copy(obj, False))


def made_by_cluster(obj: Object) -> bool:
    """Whether a dump holds this only because a controller made it, as it will again."""
    kind, owners = obj.get("kind"), dig(obj, "metadata", "ownerReferences")
    if kind in _MADE and isinstance(owners, list) and any(dig(owner, "kind") in _MAKERS for owner in owners):
        return True
    return bool(dig(obj, "metadata", "uid")) and (
        kind in ("Event", "Endpoints", "Node")
        or (kind, name_of(obj)) in (("ConfigMap", "kube-root-ca.crt"), ("Service", "kubernetes"))
    )


def strip_server_fields(obj: Object) -> None:
    obj.pop("status", None)
    metadata = obj["metadata"]
    dumped = "uid" in metadata
    for key in _SERVER_METADATA:
        metadata.pop(key, None)
    _remove(metadata, "annotations", _SERVER_ANNOTATIONS)
    kind = obj["kind"] if (group_of(obj), obj["kind"]) in BUILT_IN else ""
    spec = obj.get("spec", {})
    if kind == "Service":
        if spec.get("clusterIP") != "None":
            spec.pop("clusterIP", None)
        for key in ("clusterIPs", "ipFamilies", "healthCheckNodePort"):
            spec.pop(key, None)
        for port in spec.get("ports", []):
            port.pop("nodePort", None)
    elif kind == "Namespace":
        _remove(metadata, "labels", (NAME_LABEL,))
        if spec in ({}, {"finalizers": ["kubernetes"]}):
            obj.pop("spec", None)
    elif kind in CONFIGURATION_KINDS and dumped:
        _remove_default_selectors(obj)
    elif kind == "Job" and not spec.get("manualSelector") and spec.pop("selector", None):
        _remove(metadata, "labels", _JOB_LABELS)
        _remove(spec["template"].get("metadata", {}), "labels", _JOB_LABELS)


def _remove_default_selectors(configuration: Object) -> None:
    """Applying even an empty selector claims it, and would conflict where the file behind the dump does not."""
    for webhook in configuration.get("webhooks", []):
        for field in ("namespaceSelector", "objectSelector"):
            if dig(webhook, field) == {}:
                del webhook[field]


def _remove(metadata: Object, field: str, keys: tuple[str, ...]) -> None:
    for key in keys:
        metadata.get(field, {}).pop(key, None)
    if not metadata.get(field):
        metadata.pop(field, None)
