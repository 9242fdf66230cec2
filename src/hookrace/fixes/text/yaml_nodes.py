"""Helpers for reading PyYAML's node trees, which record positions in the text, and for formatting YAML to insert."""

from collections.abc import Iterator
from typing import Any

import yaml

UNLIMITED_WIDTH = 10_000  # characters, so that PyYAML never wraps a line


class _BlockDumper(yaml.SafeDumper):
    """A dumper that writes no anchors, and writes multi-line strings as literal blocks."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def as_block_yaml(value: object) -> str:
    return str(yaml.dump(value, Dumper=_BlockDumper, sort_keys=False, width=UNLIMITED_WIDTH))


def as_indented_yaml(value: object, columns: int) -> str:
    """Return block YAML to insert at the end of a line. Each line starts with a newline and that many spaces."""
    return "".join(f"\n{' ' * columns}{line}" for line in as_block_yaml(value).splitlines())


def split_documents(text: str) -> list[str]:
    """Split a YAML stream so that each document keeps its `---` line, and the pieces add up to the text."""
    # str.split is used because this runs for every fix, and a regular expression takes ten times as long.
    first, *rest = text.split("\n---")
    if not rest:
        return [first]
    middle = [f"---{document}\n" for document in rest[:-1]]
    return [f"{first}\n", *middle, f"---{rest[-1]}"]


def node_at(node: yaml.Node | None, *keys: str) -> yaml.Node | None:
    """Return the node at this path of keys. If a key is repeated, the last occurrence is used, as in kubectl."""
    for wanted_key in keys:
        entries = node.value if isinstance(node, yaml.MappingNode) else []
        node = next((value for key, value in reversed(entries) if key.value == wanted_key), None)
    return node


def scalar_at(node: yaml.Node | None, *keys: str) -> str | None:
    scalar = node_at(node, *keys)
    return str(scalar.value) if isinstance(scalar, yaml.ScalarNode) else None


def name_of_node(node: yaml.Node) -> str:
    """Return the name of a Kubernetes object, or of a list item such as a container."""
    return scalar_at(node, "metadata", "name") or scalar_at(node, "name") or ""


def indentation_of(collection: yaml.CollectionNode) -> int:
    """Return the column of the keys of a block mapping, or of the dashes of a block list."""
    first = collection.value[0][0] if isinstance(collection, yaml.MappingNode) else collection
    return int(first.start_mark.column)


def entries_of(collection: yaml.CollectionNode) -> list[tuple[yaml.Node, yaml.Node]]:
    """Return the first and the last node of each entry: (key, value) for a mapping, and (item, item) for a list."""
    if isinstance(collection, yaml.MappingNode):
        return list(collection.value)
    return [(item, item) for item in collection.value]


def last_value_of(collection: yaml.CollectionNode) -> yaml.Node:
    last: yaml.Node = collection.value[-1][1] if isinstance(collection, yaml.MappingNode) else collection.value[-1]
    return last


def scalars_in(node: yaml.Node) -> Iterator[yaml.Node]:
    """Yield every key and every scalar value below the node."""
    if isinstance(node, yaml.ScalarNode):
        yield node
    elif isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            yield from scalars_in(key)
            yield from scalars_in(value)
    else:
        for item in node.value:
            yield from scalars_in(item)


def object_nodes_in(document: yaml.Node | None) -> Iterator[yaml.MappingNode]:
    """Yield the document's Kubernetes object, or the objects in it if it is a list or a `kind: List`."""
    if isinstance(document, yaml.SequenceNode):
        for item in document.value:
            yield from object_nodes_in(item)
    elif isinstance(document, yaml.MappingNode):
        yield document
        yield from object_nodes_in(node_at(document, "items"))
