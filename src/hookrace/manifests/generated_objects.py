"""Finds the Secrets and ConfigMaps that a custom object, such as an ExternalSecret, asks its controller to write."""

import re
from collections.abc import Iterator

from hookrace.core.kube import Object, ObjectRef, dig, group_of, name_of, namespace_of
from hookrace.manifests.kinds import BUILT_IN_GROUPS

DATA_KINDS = ("Secret", "ConfigMap")
# In a custom object, field paths that match this pattern usually name an object that its controller writes.
_OUTPUT_FIELD = re.compile(r"target|destination|template|output|write|managed|secretobjects")


def objects_generated_by(obj: Object) -> list[ObjectRef]:
    """Return the generated objects. Their namespace is empty if the custom object is cluster-scoped."""
    if group_of(obj) in BUILT_IN_GROUPS:
        return []
    return [ObjectRef("", kind, namespace_of(obj), name) for kind in DATA_KINDS for name in _output_names(obj, kind)]


def _output_names(custom: Object, kind: str) -> list[str]:
    """Return the names of the Secrets, or of the ConfigMaps, that a custom object asks its controller to write."""
    names = [
        name
        for path, name in _name_fields(custom.get("spec"), "")
        if _OUTPUT_FIELD.search(path) and kind.lower() in f"{custom['kind'].lower()} {path}"
    ]
    if names:
        return names
    target = dig(custom, "spec", "target")
    target_kinds = [str(key).lower() for key in target] if isinstance(target, dict) else []
    output_has_same_name = custom["kind"].endswith(kind) or kind.lower() in target_kinds
    return [name_of(custom)] if output_has_same_name else []


def _name_fields(value: object, path: str) -> Iterator[tuple[str, str]]:
    """Yield the lower-case path and the value of each field whose name ends in "name"."""
    if isinstance(value, dict):
        for key, child in value.items():
            yield from _name_fields(child, f"{path}.{key}".lower())
    elif isinstance(value, list):
        for item in value:
            yield from _name_fields(item, path)
    elif isinstance(value, str) and path.endswith("name"):
        yield path, value
