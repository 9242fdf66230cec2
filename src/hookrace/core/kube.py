"""Kubernetes objects as plain dictionaries."""

from typing import Any, NamedTuple, Self

Object = dict[str, Any]

CONFIGURATION_KINDS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
NAME_LABEL = "kubernetes.io/metadata.name"  # on every namespace
SERVICE_LABEL = "kubernetes.io/service-name"  # on an EndpointSlice


def dig(value: Any, *path: str, default: Any = None) -> Any:
    """The value at a path of keys, or the default where the path ends early or in null."""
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
    return str(obj.get("apiVersion", "")).rpartition("/")[0]


def version_of(obj: Object) -> str:
    return str(obj.get("apiVersion", "")).rpartition("/")[2]


class ObjectRef(NamedTuple):
    """What makes two objects the same one. A cluster-scoped object has no namespace."""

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
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}}


def describe(obj: Object) -> str:
    return f"{obj.get('kind')}/{name_of(obj)}"


def has_condition(obj: Object, kind: str) -> bool:
    conditions = dig(obj, "status", "conditions", default=[])
    return any(each.get("type") == kind and each.get("status") == "True" for each in conditions)
