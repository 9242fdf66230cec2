"""Changes an object inside YAML or JSON text, and leaves every other character as it was."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate, count
from operator import add
from typing import Any

import yaml

from hookrace.core.kube import Object, name_of, namespace_of
from hookrace.fixes.edited_text import Edit

_WIDE = 10_000
_MOST_OBJECTS, _MOST_PLACES = 4, 6
_COMMENT = re.compile(r"(?<!\S)#[^\r\n]*")
_JSON = re.compile(r'\s*(\[\s*)*\{\s*"')  # whatever the file is called


class Editor:
    def __init__(self, text: str, *, is_built: bool = False) -> None:
        """If the objects are built from the text, it may lack parts of them. Those are not written into it."""
        self._text, self._is_built, self._is_json, self._edits = text, is_built, bool(_JSON.match(text)), list[Edit]()
        self._source = text  # what the text stands for, if parts of it are masked
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._line_starts = [0, *map(add, accumulate(map(len, text.split("\n"))), count(1))]
        self._line_starts[-1] = len(text)
        # What is being changed, and which of the possible places an addition goes to.
        self._object, self._kind, self._choice = yaml.MappingNode("", []), "", 0

    def ways_to_change(self, before: Object, after: Object) -> Iterator[list[Edit]]:
        """For each object of the text that may be that one, the likeliest first, and each place for what is added."""
        for node in self.likeliest(before):
            yield from self._ways_in(node, before, after)

    def likeliest(self, obj: Object) -> list[yaml.MappingNode]:
        name = name_of(obj)

        def distance(node: yaml.Node) -> tuple[bool, bool, bool, int]:
            """Of two that are the same object, the later one counts."""
            is_elsewhere = scalar(node, "metadata", "namespace") not in (None, namespace_of(obj))
            return not self._is_named(node, name), name_in(node) not in name, is_elsewhere, -self._start(node)

        return sorted(self.objects(obj["kind"], name), key=distance)[:_MOST_OBJECTS]

    def ways_to_change_the_whole(self, before: Object, after: Object) -> Iterator[list[Edit]]:
        """Of a file that is one mapping, or has only comments."""
        root = next(iter(yaml.compose_all(self._text, yaml.CSafeLoader)), None)
        if isinstance(root, yaml.MappingNode) and root.value:
            yield from self._ways_in(root, before, after)
            return
        start, end = (
            (self._start(root), self._end(root)) if isinstance(root, yaml.MappingNode) else [len(self._text)] * 2
        )
        gap = "\n" if self._text[:start].rpartition("\n")[2] else ""
        yield [Edit(start, end, (gap + block(after)).replace("\n", self._newline))]

    def objects(self, kind: str, name: str = "") -> list[yaml.MappingNode]:
        """Only the documents that may hold it are parsed. One may be past reading, and the next be plain."""
        roots, start = list[yaml.Node](), 0
        for document in documents_in(self._text):
            if self._may_hold(document, kind, name):
                with suppress(yaml.YAMLError):
                    lines = self._text.count("\n", 0, start)
                    roots += list(yaml.compose_all("\n" * lines + document, yaml.CSafeLoader))
            start += len(document)
        return [node for root in roots for node in _objects_in(root) if self._is_of_kind(node, kind)]

    def _may_hold(self, document: str, kind: str, name: str) -> bool:
        return kind in document and (self._is_built or name in document)

    def _is_of_kind(self, node: yaml.MappingNode, kind: str) -> bool:
        return scalar(node, "kind") == kind

    def _ways_in(self, node: yaml.MappingNode, before: Object, after: Object) -> Iterator[list[Edit]]:
        self._object, self._kind, last = node, before.get("kind", ""), None
        with suppress(LookupError):
            for self._choice in range(_MOST_PLACES):
                if (edits := self._edits_of(node, before, after)) == last:
                    return
                yield (last := edits)

    def _edits_of(self, node: yaml.MappingNode, before: Object, after: Object) -> list[Edit]:
        """In the order of the text. One place can stand for several items, as in a template's loop."""
        self._edits = []
        self._change_mapping(node, before, after)
        ordered = sorted(dict.fromkeys(self._edits), key=lambda edit: (edit.start, edit.end))
        return [each._replace(text=each.text.replace("\n", self._newline)) for each in ordered]

    def _change(
        self, parent: yaml.CollectionNode, key: yaml.Node | None, node: yaml.Node, before: Any, after: Any
    ) -> None:
        if before == after:
            return
        if isinstance(node, yaml.MappingNode) and node.value and isinstance(after, dict):
            self._change_mapping(node, before or {}, after)
        elif isinstance(node, yaml.SequenceNode) and before and isinstance(after, list) and len(after) >= len(before):
            for at, (old, new) in enumerate(zip(before, after, strict=False)):
                if old != new:
                    self._change(node, None, self._item(node, before, at), old, new)
            for new in after[len(before) :]:
                self._append(node, [new])
        elif self._is_built and node.value == "" and before:
            raise LookupError
        elif key and after and isinstance(after, dict | list) and not parent.flow_style:
            self._replace(self._end(key), self._end(node), ":" + indented(after, key.start_mark.column + 2))
        elif key and isinstance(node, yaml.ScalarNode) and node.value and self._is_written_after(key, node):
            self._replace(self._start(node), self._end(node), self._inline(after))
        elif key:
            separator = '": ' if self._is_json else ": "
            self._replace(self._end(key) - self._is_json, self._end(node), separator + self._inline(after))
        else:
            self._replace(self._start(node), self._end(node), self._inline(after))

    def _is_written_after(self, key: yaml.Node, value: yaml.Node) -> bool:
        """False for an alias, whose node is where its anchor is."""
        return self._start(value) >= self._end(key)

    def _item(self, node: yaml.SequenceNode, items: list[Any], at: int) -> yaml.Node:
        name = items[at].get("name") if isinstance(items[at], dict) else None
        named: list[yaml.Node] = [each for each in node.value if name and self._is_named(each, name)]
        if len(named) == 1:
            return named[0]
        if len(node.value) != len(items):
            raise LookupError
        item: yaml.Node = node.value[at]
        return item

    def _is_named(self, node: yaml.Node, name: str) -> bool:
        return name_in(node) == name

    def _change_mapping(self, node: yaml.MappingNode, before: Object, after: Object) -> None:
        entries = {key.value: (key, value) for key, value in node.value}
        added = [name for name in after if name not in entries and (name not in before or before[name] != after[name])]
        if self._is_built and before.keys() & added:
            raise LookupError
        for name in before:
            if name in entries and name in after:
                self._change(node, *entries[name], before[name], after[name])
            elif name not in after and added:  # one takes the place of the other
                new, (key, value) = added.pop(0), entries[name]
                self._replace(self._start(key), self._end(key), self._inline(new))
                # A scalar is written again even if it is equal, since a template may compute it for the old key.
                self._change(node, key, value, before[name] if isinstance(before[name], dict) else None, after[new])
            elif name not in after:
                self._remove(node, *entries[name])
        for name in added:
            self._append(node, {name: after[name]})
        for name in after.keys() & entries.keys() - before.keys():  # it is there, as null
            self._fill(node, *entries[name], after[name])

    def _fill(self, node: yaml.MappingNode, key: yaml.Node, value: yaml.Node, new: Any) -> None:
        self._change(node, key, value, None, new)

    def _append(self, node: yaml.CollectionNode, more: Object | list[Any]) -> None:
        if node.flow_style:
            at = self._end(_last_of(node))
            self._replace(at, at, self._guarded(f", {self._inline(more)[1:-1]}", more, ""))
            return
        at, column = self._place_in(node), _column_of(node)
        self._replace(at, at, self._guarded(indented(more, column), more, f"\n{' ' * column}"))

    def _guarded(self, text: str, more: Object | list[Any], line_start: str) -> str:
        """A template puts a condition around an addition that not every user can have."""
        return text

    def _place_in(self, node: yaml.CollectionNode) -> int:
        """The end of a line, after which a new entry can go. Raises a LookupError if there is none."""
        return list(dict.fromkeys(self._places(node)))[: self._choice + 1][-1]

    def _places(self, node: yaml.CollectionNode) -> Iterator[int]:
        yield self._end_of_line(self._end(node))
        for first, _ in reversed(self._entries(node)):
            yield from self._above(node, first)

    def _entries(self, node: yaml.CollectionNode) -> list[tuple[yaml.Node, yaml.Node]]:
        """The first and the last node of each."""
        return list(node.value) if isinstance(node, yaml.MappingNode) else [(item, item) for item in node.value]

    def _above(self, node: yaml.CollectionNode, entry: yaml.Node) -> Iterator[int]:
        """The place above an entry and its comments, if the entry begins its line."""
        line, margin = entry.start_mark.line, " " * _column_of(node)
        start = margin if isinstance(node, yaml.MappingNode) else f"{margin}-"
        if not self._source.startswith(start, self._line_starts[line]):
            return
        while line and self._source.startswith(f"{margin}#", self._line_starts[line - 1]):
            line -= 1
        if line:
            yield self._end_of_line(self._line_starts[line - 1])

    def _end_of_line(self, at: int) -> int:
        return at + len(re.split(r"\r?\n", self._text[at : at + _WIDE], maxsplit=1)[0])

    def _remove(self, node: yaml.MappingNode, key: yaml.Node, value: yaml.Node) -> None:
        at = [each for each, _ in node.value].index(key)
        if at and node.flow_style:
            self._replace(self._end(node.value[at - 1][1]), self._end(value), "")
        elif at and (comment := _COMMENT.search(self._text, self._end(value), self._end_of_line(self._end(value)))):
            self._replace(self._start(key), comment.start(), "")
        elif at:
            self._replace(self._line_starts[key.start_mark.line] - len(self._newline), self._end(value), "")
        elif len(node.value) > 1:
            self._replace(self._start(key), self._start(node.value[1][0]), "")
        else:
            self._replace(self._start(key), self._end(value), "" if node.flow_style else "{}")

    def _replace(self, start: int, end: int, text: str) -> None:
        """Comments inside what is replaced move to lines of their own, above it."""
        comments = [found for found in _COMMENT.finditer(self._source, start, end) if not self._is_text(found.start())]
        if comments and not text and self._text[start] in "\r\n":  # whole lines go, and the comments take their place
            margin = self._margin_at(self._text.index("\n", start) + 1)
            text = "".join(f"\n{margin}{comment[0]}" for comment in comments)
        elif comments:
            line = self._text.rfind("\n", 0, start) + 1
            lines = "".join(f"{self._margin_at(line)}{comment[0]}\n" for comment in comments)
            self._edits.append(Edit(line, line, lines))
        self._edits.append(Edit(start, end, text))

    def _margin_at(self, line_start: int) -> str:
        return re.split("[^ ]", self._text[line_start : line_start + _WIDE], maxsplit=1)[0]

    def _is_text(self, at: int) -> bool:
        """Whether that place is inside a scalar, where # starts no comment."""
        return any(self._start(node) <= at < self._end(node) for node in _scalars_in(self._object))

    def _inline(self, value: Any) -> str:
        if self._is_json:
            return json.dumps(value)
        return yaml.safe_dump([value], default_flow_style=True, sort_keys=False, width=_WIDE).strip()[1:-1]

    def _start(self, node: yaml.Node) -> int:
        return int(self._line_starts[node.start_mark.line] + node.start_mark.column)

    def _end(self, node: yaml.Node) -> int:
        """A block's own end lies past the comments that follow it."""
        if isinstance(node, yaml.CollectionNode) and not node.flow_style:
            return self._end(_last_of(node))
        end = min(int(self._line_starts[node.end_mark.line] + node.end_mark.column), len(self._text))
        while end and self._text[end - 1].isspace():
            end -= 1
        return end


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def documents_in(text: str) -> list[str]:
    """Each with its own `---` line. This runs for each fix, and a regular expression takes ten times as long."""
    first, *rest = text.split("\n---")
    return [f"{first}\n", *(f"---{one}\n" for one in rest[:-1]), f"---{rest[-1]}"] if rest else [first]


def block(value: object) -> str:
    return str(yaml.dump(value, Dumper=_Dumper, sort_keys=False, width=_WIDE))


def child(node: yaml.Node | None, *path: str) -> yaml.Node | None:
    for name in path:
        entries = node.value if isinstance(node, yaml.MappingNode) else []
        node = next((value for key, value in reversed(entries) if key.value == name), None)
    return node


def scalar(node: yaml.Node | None, *path: str) -> str | None:
    found = child(node, *path)
    return str(found.value) if isinstance(found, yaml.ScalarNode) else None


def name_in(node: yaml.Node) -> str:
    return scalar(node, "metadata", "name") or scalar(node, "name") or ""


def indented(value: object, columns: int) -> str:
    return "".join(f"\n{' ' * columns}{line}" for line in block(value).splitlines())


def _column_of(node: yaml.CollectionNode) -> int:
    return int((node.value[0][0] if isinstance(node, yaml.MappingNode) else node).start_mark.column)


def _scalars_in(node: yaml.Node) -> Iterator[yaml.Node]:
    if isinstance(node, yaml.ScalarNode):
        yield node
        return
    for entry in node.value:
        for inner in entry if isinstance(node, yaml.MappingNode) else [entry]:
            yield from _scalars_in(inner)


def _last_of(node: yaml.CollectionNode) -> yaml.Node:
    last: yaml.Node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    return last


def _objects_in(node: yaml.Node | None) -> Iterator[yaml.MappingNode]:
    if isinstance(node, yaml.SequenceNode):
        for each in node.value:
            yield from _objects_in(each)
    elif isinstance(node, yaml.MappingNode):
        yield node
        yield from _objects_in(child(node, "items"))
