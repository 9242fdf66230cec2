"""Looks up the objects that a declaration refers to, among the objects of the releases that have been read."""

import base64
from collections.abc import Iterable, Mapping

from hookrace.core.kube import Object, dig, name_of, namespace_of

# What stands for a value that is encrypted with SOPS. It is valid as a name, a label and a host name.
ENCRYPTED_PLACEHOLDER = "placeholder"
_ENCRYPTED_PREFIX = "ENC["

ObjectsByKind = Mapping[str, Mapping[tuple[str, str], Object]]


class KnownObjects:
    """One declaration's view of the objects.

    It remembers whether a lookup found nothing, because a release that has not been read yet may have that object.
    """

    def __init__(self, objects: ObjectsByKind) -> None:
        self._objects = objects
        self.has_missed = False

    def find(self, kind: str, namespace: str, name: str) -> Object | None:
        found = self._objects.get(kind, {}).get((namespace, name))
        self.has_missed |= found is None
        return found

    def of_kind(self, kind: str) -> list[Object]:
        return list(self._objects.get(kind, {}).values())


def add_objects(index: dict[str, dict[tuple[str, str], Object]], objects: Iterable[Object]) -> None:
    for obj in objects:
        index.setdefault(obj["kind"], {})[namespace_of(obj), name_of(obj)] = obj


def data_of(obj: Object | None) -> dict[str, str]:
    """Return the decoded data of a ConfigMap or a Secret. Raise ValueError if a Secret's data is not base64 text."""
    data = {}
    for field in ("data", "stringData"):
        for key, value in dig(obj, field, default={}).items():
            text = str(value)
            if text.startswith(_ENCRYPTED_PREFIX):
                text = ENCRYPTED_PLACEHOLDER
            elif field == "data" and dig(obj, "kind") == "Secret":
                text = base64.b64decode(text, validate=True).decode()
            data[key] = text
    return data
