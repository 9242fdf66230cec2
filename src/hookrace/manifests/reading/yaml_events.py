"""Values from libyaml's events.

PyYAML's own loaders recurse without a bound, expand aliases without a count, forget lines, and are several times
slower, so only its parser is used.
"""

from collections.abc import Iterator
from typing import Any

import yaml

from hookrace.manifests.reading.limits import MAX_ALIAS_VALUES, MAX_DEPTH, Budget, LimitError, too_deep
from hookrace.manifests.reading.parsed import Parsed, Repeat, Step
from hookrace.manifests.reading.scalars import key_text, resolve

_Parser = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TYPED = {f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null")}


class Malformed(Exception):
    def __init__(self, line: int, cause: str) -> None:
        self.line, self.cause = line, cause


class Builder:
    def __init__(self, text: str, name: str, budget: Budget, first_line: int = 1) -> None:
        self._next: Any = _Parser(text).get_event
        self._name, self._budget, self._first_line = name, budget, first_line
        self._anchors: dict[str, tuple[Parsed, int, int, int]] = {}
        self._path: list[Step] = []
        self._repeats: list[Repeat] = []
        # Running totals, with aliases counted as if written out.
        self._values = self._characters = self._deepest = 0

    def documents(self) -> Iterator[Parsed]:
        while (event := self._next()) is not None:
            if type(event) is yaml.DocumentStartEvent:
                self._repeats = []
                event = self._next()
                document = self._value(event, self._line(event))
                if document.value is not None:
                    document.repeats = self._repeats
                    yield document

    def _line(self, event: Any) -> int:
        return int(event.start_mark.line) + self._first_line

    def _value(self, event: Any, line: int) -> Parsed:
        if type(event) is yaml.AliasEvent:
            return self._alias(event, line)
        if event.anchor is None:
            return self._node(event, line)
        values, characters, deepest = self._values, self._characters, self._deepest
        self._deepest = depth = len(self._path)
        node = self._node(event, line)
        size = self._values - values, self._characters - characters, self._deepest - depth
        self._anchors[event.anchor] = (node, *size)
        self._deepest = max(deepest, self._deepest)
        return node

    def _node(self, event: Any, line: int) -> Parsed:
        self._values += 1
        if type(event) is yaml.ScalarEvent:
            self._characters += len(event.value)
            plain = not event.style if event.tag is None else event.tag in _TYPED
            return Parsed(resolve(event.value) if plain else event.value, line)
        self._reach(event, len(self._path) + 1)
        self._path.append(0)
        node = self._mapping(line) if type(event) is yaml.MappingStartEvent else self._sequence(line)
        self._path.pop()
        return node

    def _sequence(self, line: int) -> Parsed:
        parts: dict[Step, Parsed] = {}
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            self._path[-1] = index = len(parts)
            parts[index] = self._value(event, self._line(event))
        return Parsed([each.value for each in parts.values()], line, parts)

    def _mapping(self, line: int) -> Parsed:
        parts: dict[Step, Parsed] = {}
        written = set()  # a key may override a merged one without being a repeat
        while type(event := self._next()) is not yaml.MappingEndEvent:
            key = self._value(event, self._line(event))
            if isinstance(key.value, dict | list):
                raise Malformed(key.line, "a key must be plain text")
            self._path[-1] = name = key_text(key.value)
            part = self._value(self._next(), key.line)
            if name == "<<" and not getattr(event, "style", None):
                _merge(parts, part)
                continue
            if name in written:
                self._repeats.append(Repeat(tuple(self._path), parts[name], part))
            written.add(name)
            parts[name] = part
        return Parsed({name: each.value for name, each in parts.items()}, line, parts)

    def _alias(self, event: Any, line: int) -> Parsed:
        if event.anchor not in self._anchors:
            raise Malformed(self._line(event), "an alias, which starts with *, refers to no anchor that ends before it")
        node, values, characters, height = self._anchors[event.anchor]
        self._values += values
        self._characters += characters
        self._budget.alias_values -= values
        self._budget.alias_characters -= characters
        if self._budget.alias_values < 0 or self._budget.alias_characters < 0:
            raise LimitError(
                f"{self._name}:{self._line(event)}: aliases expand past the limit of {MAX_ALIAS_VALUES:,} values "
                "or 64 MB. Use fewer aliases inside anchors."
            )
        self._reach(event, len(self._path) + height)
        return Parsed(node.value, line, node.parts)

    def _reach(self, event: Any, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise too_deep(self._name, self._line(event))
        self._deepest = max(self._deepest, depth)


def _merge(parts: dict[Step, Parsed], merged: Parsed) -> None:
    for mapping in merged.children() if isinstance(merged.value, list) else [merged]:
        if not isinstance(mapping.value, dict):
            raise Malformed(merged.line, "<< merges only mappings")
        for name, each in (mapping.parts or {}).items():
            parts.setdefault(name, each)
