"""A parsed value, which carries its line and those of its parts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

Step = str | int
FieldPath = tuple[Step, ...]


@dataclass(slots=True)
class Parsed:
    """`value` is plain data. A mapping's part is on the line of its key. Only a whole document has `repeats`."""

    value: Any
    line: int
    parts: "dict[Step, Parsed] | None" = None
    repeats: "Sequence[Repeat]" = ()

    def part(self, key: str) -> "Parsed":
        """Null, on this value's line, if there is no such key."""
        return (self.parts or {}).get(key) or Parsed(None, self.line)

    def children(self) -> "list[Parsed]":
        return list((self.parts or {}).values())

    def line_at(self, path: FieldPath) -> int:
        """The line of a field, or of its nearest parent. Indexes skip nulls, as the cleaned object does."""
        node = self
        for step in path:
            if isinstance(step, int):
                node = [each for each in node.children() if each.value is not None][step]
            else:
                node = node.part(step)
        return node.line


class Repeat(NamedTuple):
    """A key that a mapping has twice. The later value wins."""

    path: FieldPath
    earlier: Parsed
    later: Parsed


def path_text(path: FieldPath) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")
