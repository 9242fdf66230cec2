"""Helpers for Kubernetes objects, which hookrace keeps as plain dictionaries."""

from typing import Any, NamedTuple, Self

Object = dict[str, Any]

CONFIGURATION_KINDS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
NAME_LABEL = "kubernetes.io/metadata.name"  # Kubernetes sets this label on every namespace
SERVICE_LABEL = "kubernetes.io/service-name"  # on an EndpointSlice; the name of its Service


def dig(value: Any, *path: str, default: Any = None) -> Any:
    """Return the value at a path of nested keys, or the default if a key is missing or the value is None."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return default if value is None else value


def name_of(obj: Object) -> str:
    return str(dig(obj, "metadata", "name", default=""))


def namespace_of(obj: Object) -> str:
    return str(dig(obj, "metadata", "namespace", default=""))


def labels_of(obj: Object) -> dict[str, str]:
    return dict(dig(obj, "metadata", "labels", default={}))


def annotations_of(obj: Object) -> dict[str, str]:
    return dict(dig(obj, "metadata", "annotations", default={}))


def group_of(obj: Object) -> str:
    """Return the object's API group, which is empty for the core group."""
    return str(obj.get("apiVersion", "")).rpartition("/")[0]


def version_of(obj: Object) -> str:
    return str(obj.get("apiVersion", "")).rpartition("/")[2]


class ObjectRef(NamedTuple):
    """The identity of an object. The namespace is empty for a cluster-scoped object."""

    group: str
    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, obj: Object) -> Self:
        return cls(group_of(obj), str(obj.get("kind")), namespace_of(obj), name_of(obj))

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}"


def reference(api_version: str, kind: str, name: str = "", namespace: str = "") -> Object:
    """Return an object with only apiVersion, kind, name and namespace, which is enough to get, patch or delete it."""
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}}


def describe(obj: Object) -> str:
    """Return the object's Kind/name."""
    return f"{obj.get('kind')}/{name_of(obj)}"


def has_condition(obj: Object, condition_type: str) -> bool:
    """Return True if the object's status has this condition, and it is True."""
    conditions = dig(obj, "status", "conditions", default=[])
    return any(
        condition.get("type") == condition_type and condition.get("status") == "True" for condition in conditions
    )
