"""Builds `Parsed` values from the events of libyaml's parser.

PyYAML's own loaders recurse without a bound, expand aliases without counting them, forget line numbers, and are
several times slower, so only its parser is used.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from hookrace.manifests.reading.limits import MAX_ALIAS_VALUES, MAX_DEPTH, InputAllowance, LimitError, nesting_error
from hookrace.manifests.reading.parsed import DuplicateKey, KeyOrIndex, Parsed
from hookrace.manifests.reading.scalars import key_text, resolve_scalar

_Parser = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NON_STRING_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null")}


class MalformedYaml(Exception):
    """The text is valid YAML syntax, but cannot be turned into JSON data."""

    def __init__(self, line: int, cause: str) -> None:
        self.line, self.cause = line, cause


class _Anchor(NamedTuple):
    """An anchored value, and the size that each alias of it adds to the document."""

    node: Parsed
    values: int  # the number of YAML nodes
    characters: int  # the total length of the scalars
    height: int  # the number of nesting levels


class DocumentBuilder:
    """Reads the documents of one YAML text. `name` and `first_line` say where the text comes from."""

    def __init__(self, text: str, name: str, budget: InputAllowance, first_line: int = 1) -> None:
        self._next_event: Any = _Parser(text).get_event
        self._name, self._budget, self._first_line = name, budget, first_line
        self._anchors: dict[str, _Anchor] = {}
        self._path: list[KeyOrIndex] = []  # the path to the value that is being read
        self._duplicate_keys: list[DuplicateKey] = []
        # Running totals, in which an alias counts as if its value were written out.
        self._values = self._characters = self._greatest_depth = 0

    def documents(self) -> Iterator[Parsed]:
        """Yield each document that is not empty."""
        while (event := self._next_event()) is not None:
            if type(event) is yaml.DocumentStartEvent:
                self._duplicate_keys = []
                first_event = self._next_event()
                document = self._read_value(first_event, self._line_of(first_event))
                if document.value is not None:
                    document.duplicate_keys = self._duplicate_keys
                    yield document

    def _line_of(self, event: Any) -> int:
        return int(event.start_mark.line) + self._first_line

    def _read_value(self, event: Any, line: int) -> Parsed:
        """Read the value that starts with this event."""
        if type(event) is yaml.AliasEvent:
            return self._read_alias(event, line)
        if event.anchor is None:
            return self._read_node(event, line)
        values_before, characters_before, greatest_depth_before = self._values, self._characters, self._greatest_depth
        depth = self._greatest_depth = len(self._path)
        node = self._read_node(event, line)
        self._anchors[event.anchor] = _Anchor(
            node, self._values - values_before, self._characters - characters_before, self._greatest_depth - depth
        )
        self._greatest_depth = max(greatest_depth_before, self._greatest_depth)
        return node

    def _read_node(self, event: Any, line: int) -> Parsed:
        self._values += 1
        if type(event) is yaml.ScalarEvent:
            self._characters += len(event.value)
            may_be_typed = not event.style if event.tag is None else event.tag in _NON_STRING_TAGS
            return Parsed(resolve_scalar(event.value) if may_be_typed else event.value, line)
        self._check_depth(event, len(self._path) + 1)
        self._path.append(0)  # a placeholder, which is replaced by each key or index in turn
        node = self._read_mapping(line) if type(event) is yaml.MappingStartEvent else self._read_sequence(line)
        self._path.pop()
        return node

    def _read_sequence(self, line: int) -> Parsed:
        items: dict[KeyOrIndex, Parsed] = {}
        while type(event := self._next_event()) is not yaml.SequenceEndEvent:
            self._path[-1] = index = len(items)
            items[index] = self._read_value(event, self._line_of(event))
        return Parsed([item.value for item in items.values()], line, items)

    def _read_mapping(self, line: int) -> Parsed:
        parts: dict[KeyOrIndex, Parsed] = {}
        written_keys = set()  # a key that overrides one from a `<<` merge is not a duplicate
        while type(event := self._next_event()) is not yaml.MappingEndEvent:
            key = self._read_value(event, self._line_of(event))
            if isinstance(key.value, dict | list):
                raise MalformedYaml(key.line, "a key must be plain text")
            self._path[-1] = name = key_text(key.value)
            part = self._read_value(self._next_event(), key.line)
            if name == "<<" and not getattr(event, "style", None):  # A quoted "<<" is an ordinary key.
                _merge_into(parts, part)
                continue
            if name in written_keys:
                self._duplicate_keys.append(DuplicateKey(tuple(self._path), parts[name], part))
            written_keys.add(name)
            parts[name] = part
        return Parsed({name: part.value for name, part in parts.items()}, line, parts)

    def _read_alias(self, event: Any, line: int) -> Parsed:
        anchor = self._anchors.get(event.anchor)
        if anchor is None:
            cause = "an alias (a value that starts with *) does not refer to a previously defined anchor"
            raise MalformedYaml(self._line_of(event), cause)
        self._values += anchor.values
        self._characters += anchor.characters
        self._budget.alias_values -= anchor.values
        self._budget.alias_characters -= anchor.characters
        if self._budget.alias_values < 0 or self._budget.alias_characters < 0:
            raise LimitError(
                f"{self._name}:{self._line_of(event)}: aliases expand past the limit of {MAX_ALIAS_VALUES:,} values "
                "or 64 MB. Use fewer aliases inside anchors."
            )
        self._check_depth(event, len(self._path) + anchor.height)
        return Parsed(anchor.node.value, line, anchor.node.parts)

    def _check_depth(self, event: Any, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise nesting_error(self._name, self._line_of(event))
        self._greatest_depth = max(self._greatest_depth, depth)


def _merge_into(parts: dict[KeyOrIndex, Parsed], merged: Parsed) -> None:
    """Apply a `<<` key, whose value is a mapping or a list of mappings. Keys that are already there win."""
    mappings = merged.children() if isinstance(merged.value, list) else [merged]
    for mapping in mappings:
        if not isinstance(mapping.value, dict):
            raise MalformedYaml(merged.line, "<< merges only mappings")
        for name, part in (mapping.parts or {}).items():
            parts.setdefault(name, part)
