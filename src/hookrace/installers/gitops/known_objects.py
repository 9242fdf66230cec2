"""Looks up the objects that a declaration refers to, among the objects of the releases that have been read."""

import base64
from collections.abc import Iterable

from hookrace.core.kube import Object, ObjectRef, dig
from hookrace.core.unknown_values import UNKNOWN_VALUE
from hookrace.manifests.generated_objects import objects_generated_by

_ENCRYPTED_PREFIX = "ENC["


class ObjectIndex:
    """The objects of the releases that have been read."""

    def __init__(self) -> None:
        self.by_kind: dict[str, dict[ObjectRef, Object]] = {}
        self.generated: set[ObjectRef] = set()  # what custom objects, such as ExternalSecrets, have written for them

    def add(self, objects: Iterable[Object]) -> None:
        for obj in objects:
            self.by_kind.setdefault(obj["kind"], {})[ObjectRef.of(obj)._replace(group="")] = obj
            self.generated.update(objects_generated_by(obj))


class KnownObjects:
    """One declaration's view of the objects.

    It remembers whether a lookup found nothing, because a release that has not been read yet may have that object.
    It also remembers the Secrets that were looked up, because their values must stay out of every message.
    """

    def __init__(self, index: ObjectIndex) -> None:
        self._index = index
        self.has_missed = False
        self.secrets_read: list[Object] = []
        self.required_but_missing: dict[ObjectRef, str] = {}  # with the field that names each object
        self.lacks_values = False  # True if the declaration takes values from an object whose data is unknown

    def find(self, kind: str, namespace: str, name: str) -> Object | None:
        found = self._index.by_kind.get(kind, {}).get(ObjectRef("", kind, namespace, name))
        self.has_missed |= found is None
        if found and kind == "Secret":
            self.secrets_read.append(found)
        return found

    def require(self, kind: str, namespace: str, name: str, field: str) -> Object | None:
        """Find an object without which the controller would not install the release."""
        found = self.find(kind, namespace, name)
        if found is None and not self.is_generated(kind, namespace, name):
            self.required_but_missing[ObjectRef("", kind, namespace, name)] = field
        return found

    def is_generated(self, kind: str, namespace: str, name: str) -> bool:
        """Return True if a controller writes the object at run time, so that it exists but its data is unknown."""
        return any(ObjectRef("", kind, scope, name) in self._index.generated for scope in (namespace, ""))

    def of_kind(self, kind: str) -> list[Object]:
        return list(self._index.by_kind.get(kind, {}).values())


def data_of(obj: Object | None) -> dict[str, str]:
    """Return the decoded data of a ConfigMap or a Secret. Raise ValueError if a Secret's data is not base64 text."""
    data = {}
    for field in ("data", "stringData"):
        for key, value in dig(obj, field, default={}).items():
            text = str(value)
            if text.startswith(_ENCRYPTED_PREFIX):
                text = UNKNOWN_VALUE
            elif field == "data" and dig(obj, "kind") == "Secret":
                text = base64.b64decode(text, validate=True).decode()
            data[key] = text
    return data
