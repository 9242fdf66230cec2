"""Parses an example's files into objects, and prints objects as YAML. Helm template actions are kept as text."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import yaml

_ACTION_LINE = re.compile(r"^ *\{\{.*\}\} *\n", re.MULTILINE)
_ACTION = re.compile(r"\{\{.*?\}\}")
_ENCODED_ACTION = re.compile(r"HELM_ACTION_([0-9a-f]+)_")
_UNSET_FIELD = re.compile(r"(\S+): FIELD_IS_NOT_SET$", re.MULTILINE)

# A field with this value is printed as a comment, which says that the field is not set.
NOT_SET = "FIELD_IS_NOT_SET"


class ObjectId(NamedTuple):
    kind: str
    namespace: str
    name: str


class FileObject(NamedTuple):
    """A Kubernetes object, and the path of the file that defines the object."""

    file: str
    content: dict[str, Any]


def parse_objects(files: Mapping[str, str]) -> dict[ObjectId, FileObject]:
    """Return the objects of these files, in order."""
    objects = {}
    for file, text in files.items():
        encoded = _ACTION.sub(lambda action: f"HELM_ACTION_{action[0].encode().hex()}_", _ACTION_LINE.sub("", text))
        for content in filter(None, yaml.safe_load_all(encoded)):
            metadata = content["metadata"]
            object_id = ObjectId(content["kind"], metadata.get("namespace", ""), metadata["name"])
            objects[object_id] = FileObject(file, content)
    return objects


def as_yaml(objects: Iterable[FileObject]) -> str:
    """Return the objects as YAML documents, with a comment that names the file before each file's first object."""
    documents, previous_file = [], ""
    for file, content in objects:
        heading = f"# {file}\n" if file != previous_file else ""
        documents.append(heading + yaml.dump(content, Dumper=_Dumper, sort_keys=False, width=1000))
        previous_file = file
    text = _UNSET_FIELD.sub(r"# \1 is not set", "---\n".join(documents))
    return _ENCODED_ACTION.sub(lambda action: bytes.fromhex(action[1]).decode(), text)


class _Dumper(yaml.SafeDumper):
    """Prints block style, except that a list of scalars stays on one line."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_sequence(self, tag: str, sequence: Any, flow_style: bool | None = None) -> yaml.SequenceNode:
        has_only_scalars = not any(isinstance(item, dict | list) for item in sequence)
        return super().represent_sequence(tag, sequence, flow_style=has_only_scalars)
