"""Values from libyaml's events.

PyYAML's own loaders recurse without a bound, expand aliases without a count, forget lines, and are several times
slower, so only its parser is used.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from hookrace.subject.reading.limits import MAX_ALIAS_VALUES, MAX_DEPTH, Budget, LimitError, too_deep
from hookrace.subject.reading.scalars import key_text, resolve

_Parser = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TYPED = {f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null")}
_LINES_TO_DEPTH = 8  # reaches a webhook's entry inside nested Lists


class Malformed(Exception):
    def __init__(self, line: int, cause: str) -> None:
        self.line, self.cause = line, cause


@dataclass(frozen=True)
class Parsed:
    value: Any
    line: int
    lines: dict[int, int]

    def line_of(self, mapping: Any) -> int:
        return self.lines.get(id(mapping), self.line)


class Builder:
    def __init__(self, text: str, name: str, budget: Budget, first_line: int = 1) -> None:
        self._next: Any = _Parser(text).get_event
        self._name, self._budget, self._first_line = name, budget, first_line
        self._anchors: dict[str, tuple[Any, int, int, int]] = {}
        self._lines: dict[int, int] = {}
        # Running totals, with aliases counted as if written out.
        self._values = self._characters = self._deepest = 0

    def documents(self) -> Iterator[Parsed]:
        while (event := self._next()) is not None:
            if type(event) is yaml.DocumentStartEvent:
                self._lines = {}
                event = self._next()
                if (value := self._value(event, 0)) is not None:
                    yield Parsed(value, self._line(event), self._lines)

    def _line(self, event: Any) -> int:
        return int(event.start_mark.line) + self._first_line

    def _value(self, event: Any, depth: int) -> Any:
        if type(event) is yaml.AliasEvent:
            return self._alias(event, depth)
        if event.anchor is None:
            return self._node(event, depth)
        values, characters, deepest = self._values, self._characters, self._deepest
        self._deepest = depth
        value = self._node(event, depth)
        size = self._values - values, self._characters - characters, self._deepest - depth
        self._anchors[event.anchor] = (value, *size)
        self._deepest = max(deepest, self._deepest)
        return value

    def _node(self, event: Any, depth: int) -> Any:
        self._values += 1
        if type(event) is yaml.ScalarEvent:
            self._characters += len(event.value)
            plain = not event.style if event.tag is None else event.tag in _TYPED
            return resolve(event.value) if plain else event.value
        self._reach(event, depth + 1)
        if type(event) is yaml.MappingStartEvent:
            return self._mapping(event, depth)
        items = []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            items.append(self._value(event, depth + 1))
        return items

    def _mapping(self, event: Any, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        if depth < _LINES_TO_DEPTH:
            self._lines[id(mapping)] = self._line(event)
        while type(event := self._next()) is not yaml.MappingEndEvent:
            key = self._value(event, depth + 1)
            if isinstance(key, dict | list):
                raise Malformed(self._line(event), "a key must be plain text")
            value = self._value(self._next(), depth + 1)
            if key != "<<" or getattr(event, "style", None):
                mapping[key_text(key)] = value
                continue
            for merged in value if isinstance(value, list) else [value]:
                if not isinstance(merged, dict):
                    raise Malformed(self._line(event), "<< merges only mappings")
                for name, each in merged.items():
                    mapping.setdefault(name, each)
        return mapping

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            raise Malformed(self._line(event), f"*{event.anchor} refers to no anchor that ends before it")
        value, values, characters, height = self._anchors[event.anchor]
        self._values += values
        self._characters += characters
        self._budget.alias_values -= values
        self._budget.alias_characters -= characters
        if self._budget.alias_values < 0 or self._budget.alias_characters < 0:
            raise LimitError(
                f"{self._name}:{self._line(event)}: aliases expand past the limit of {MAX_ALIAS_VALUES:,} values "
                "or 64 MB. Use fewer aliases inside anchors."
            )
        self._reach(event, depth + height)
        return value

    def _reach(self, event: Any, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise too_deep(self._name, self._line(event))
        self._deepest = max(self._deepest, depth)
