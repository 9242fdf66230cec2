"""A parsed YAML value that remembers its line, and the lines of its parts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from hookrace.core.tree_diff import FieldPath

KeyOrIndex = str | int


@dataclass(slots=True)
class Parsed:
    """A value and its line in its file. A mapping's value counts as being on the line of its key."""

    value: Any  # plain data
    line: int
    parts: "dict[KeyOrIndex, Parsed] | None" = None  # the children of a mapping or a list, by key or index
    duplicate_keys: "Sequence[DuplicateKey]" = ()  # the duplicate keys. Set only on the root value of a document

    def part(self, key: str) -> "Parsed":
        """Return the value of a key. If there is no such key, return a null on this value's line."""
        return (self.parts or {}).get(key) or Parsed(None, self.line)

    def children(self) -> "list[Parsed]":
        """Return the items of a list, or the values of a mapping."""
        return list((self.parts or {}).values())

    def line_at(self, path: FieldPath) -> int:
        """Return the line of a field, or of its nearest parent. Indexes skip nulls, as in the cleaned object."""
        node = self
        for step in path:
            if isinstance(step, int):
                node = [child for child in node.children() if child.value is not None][step]
            else:
                node = node.part(step)
        return node.line


class DuplicateKey(NamedTuple):
    """A key that a mapping has twice. The later value wins."""

    path: FieldPath
    earlier: Parsed
    later: Parsed


def path_text(path: FieldPath) -> str:
    """Return the path as messages write it, such as `webhooks[0].name`."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")
