"""Removes the fields and objects that `kubectl get` output or a template adds to a hand-written manifest."""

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
_CONTROLLER_KINDS = ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "CronJob", "Service")
_CONTROLLED_KINDS = ("Pod", "ReplicaSet", "Job", "ControllerRevision", "EndpointSlice")
_CLUSTER_CREATED_KINDS = ("Event", "Endpoints", "Node")
_CLUSTER_CREATED_OBJECTS = (("ConfigMap", "kube-root-ca.crt"), ("Service", "kubernetes"))
_SCHEMA_LITERALS = ("default", "enum", "example")  # in these fields of a CRD's schema, null is a value


def without_nulls(obj: Object) -> Object:
    """Return a deep copy without null fields and items. Parts that YAML aliases shared are separate in the copy."""
    literal_fields = _SCHEMA_LITERALS if obj.get("kind") == "CustomResourceDefinition" else ()

    def copy(value: Any, keeps_nulls: bool, keys_are_property_names: bool = False) -> Any:
        if isinstance(value, list):
            return [copy(item, keeps_nulls) for item in value if keeps_nulls or item is not None]
        if not isinstance(value, dict):
            return value
        mapping = {}
        for key, child in value.items():
            if child is None and not keeps_nulls:
                continue
            if keys_are_property_names:  # a schema may have a property that is itself called `default`
                mapping[key] = copy(child, keeps_nulls)
            else:
                mapping[key] = copy(child, keeps_nulls or key in literal_fields, key == "properties")
        return mapping

    return dict(copy(obj, keeps_nulls=False))


def made_by_cluster(obj: Object) -> bool:
    """Return True for an object in `kubectl get` output that Kubernetes creates by itself on any cluster."""
    kind, owners = obj.get("kind"), dig(obj, "metadata", "ownerReferences")
    owner_kinds = [dig(owner, "kind") for owner in owners] if isinstance(owners, list) else []
    if kind in _CONTROLLED_KINDS and any(owner_kind in _CONTROLLER_KINDS for owner_kind in owner_kinds):
        return True
    is_dumped = bool(dig(obj, "metadata", "uid"))
    return is_dumped and (kind in _CLUSTER_CREATED_KINDS or (kind, name_of(obj)) in _CLUSTER_CREATED_OBJECTS)


def strip_server_fields(obj: Object) -> None:
    """Remove, in place, the fields that the API server or a controller sets."""
    obj.pop("status", None)
    metadata = obj["metadata"]
    is_dumped = "uid" in metadata
    for field in _SERVER_METADATA:
        metadata.pop(field, None)
    _remove_keys(metadata, "annotations", _SERVER_ANNOTATIONS)
    if (group_of(obj), obj["kind"]) not in BUILT_IN:
        return
    kind, spec = obj["kind"], obj.get("spec", {})
    if kind == "Service":
        _remove_allocated_addresses(spec)
    elif kind == "Namespace":
        _remove_keys(metadata, "labels", (NAME_LABEL,))
        if spec in ({}, {"finalizers": ["kubernetes"]}):
            obj.pop("spec", None)
    elif kind in CONFIGURATION_KINDS and is_dumped:
        _remove_empty_selectors(obj)
    elif kind == "Job" and not spec.get("manualSelector"):
        generated_selector = spec.pop("selector", None)
        if generated_selector:
            _remove_keys(metadata, "labels", _JOB_LABELS)
            _remove_keys(spec["template"].get("metadata", {}), "labels", _JOB_LABELS)


def _remove_allocated_addresses(service_spec: Object) -> None:
    if service_spec.get("clusterIP") != "None":  # "None" is the user's choice of a headless Service
        service_spec.pop("clusterIP", None)
    for field in ("clusterIPs", "ipFamilies", "healthCheckNodePort"):
        service_spec.pop(field, None)
    for port in service_spec.get("ports", []):
        port.pop("nodePort", None)


def _remove_empty_selectors(configuration: Object) -> None:
    """Remove the empty selectors that the API server adds as defaults.

    Applying an empty selector takes ownership of the field, which could cause a conflict that the user would not have.
    """
    for webhook in configuration.get("webhooks", []):
        for field in ("namespaceSelector", "objectSelector"):
            if dig(webhook, field) == {}:
                del webhook[field]


def _remove_keys(metadata: Object, field: str, keys: tuple[str, ...]) -> None:
    """Remove keys from the labels or the annotations. If no key remains, remove the field itself."""
    for key in keys:
        metadata.get(field, {}).pop(key, None)
    if not metadata.get(field):
        metadata.pop(field, None)
