"""Changes an object inside YAML or JSON text, and leaves every other character as it was.

A YAML library cannot be used for this, because every library reformats some files when it loads and dumps them.
"""

import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from typing import Any

import yaml

from hookrace.core.kube import Object, name_of, namespace_of
from hookrace.fixes.text.edits import Edit
from hookrace.fixes.text.yaml_nodes import (
    UNLIMITED_WIDTH,
    as_block_yaml,
    as_indented_yaml,
    entries_of,
    indentation_of,
    last_value_of,
    name_of_node,
    object_nodes_in,
    scalar_at,
    scalars_in,
    split_documents,
)

_MAX_CANDIDATE_OBJECTS = 4
_MAX_INSERTION_POINTS = 6
_COMMENT = re.compile(r"(?<!\S)#[^\r\n]*")
_STARTS_AS_JSON = re.compile(r'\s*(\[\s*)*\{\s*"')


class YamlEditor:
    """Proposes alternative lists of edits for a change. The caller tries each in turn, and keeps the first that works.

    The helper methods raise LookupError if the change cannot be made in the text. No more proposals are then made for
    the current YAML node.
    """

    def __init__(self, text: str, *, is_build_input: bool = False) -> None:
        """Set `is_build_input` if kustomize or Helm builds the objects from this text, and may add fields to them.

        The editor then refuses to change a field that is in the built object but not in the text.
        """
        self._text = text
        self._unmasked_text = text  # differs from `_text` in a template, whose actions are masked so that it parses
        self._is_build_input = is_build_input
        self._is_json = bool(_STARTS_AS_JSON.match(text))
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._line_starts = _line_starts(text)
        # The state of the proposal that is currently being built.
        self._edits: list[Edit] = []
        self._object_node = yaml.MappingNode("", [])
        self._object_kind = ""
        self._insertion_point_number = 0

    def propose_edits(self, before: Object, after: Object) -> Iterator[list[Edit]]:
        """Yield ways to turn one object of the text from `before` into `after`, the likeliest first."""
        for node in self.candidate_nodes(before):
            yield from self._proposals_for(node, before, after)

    def propose_edits_to_whole_file(self, before: Object, after: Object) -> Iterator[list[Edit]]:
        """Yield ways to change a file that is a single mapping, such as values.yaml.

        The file may have only comments.
        """
        root = next(iter(yaml.compose_all(self._text, yaml.CSafeLoader)), None)
        if isinstance(root, yaml.MappingNode) and root.value:
            yield from self._proposals_for(root, before, after)
            return
        if isinstance(root, yaml.MappingNode):
            start, end = self._start(root), self._end(root)
        else:
            start = end = len(self._text)
        starts_a_line = not self._text[:start].rpartition("\n")[2]
        new_text = as_block_yaml(after) if starts_a_line else "\n" + as_block_yaml(after)
        yield [Edit(start, end, new_text.replace("\n", self._newline))]

    def candidate_nodes(self, obj: Object) -> list[yaml.MappingNode]:
        """Return the nodes from which this object may have come, the likeliest first."""
        name = name_of(obj)

        def match_rank(node: yaml.Node) -> tuple[bool, bool, bool, int]:
            has_another_name = not self._has_name(node, name)
            differs_by_more_than_a_prefix = name_of_node(node) not in name
            is_in_another_namespace = scalar_at(node, "metadata", "namespace") not in (None, namespace_of(obj))
            # If a file defines an object twice, the later definition is the one that counts.
            return has_another_name, differs_by_more_than_a_prefix, is_in_another_namespace, -self._start(node)

        return sorted(self.nodes_of_kind(obj["kind"], name), key=match_rank)[:_MAX_CANDIDATE_OBJECTS]

    def nodes_of_kind(self, kind: str, name: str = "") -> list[yaml.MappingNode]:
        """Return the nodes of the objects of this kind.

        `name` is only an optimization, to skip parsing some documents.
        """
        roots: list[yaml.Node] = []
        start = 0
        for document in split_documents(self._text):
            if self._may_define(document, kind, name):
                # Pad with newlines, so that the nodes' line numbers match the whole text. A document that does not
                # parse is skipped.
                padding = "\n" * self._text.count("\n", 0, start)
                with suppress(yaml.YAMLError):
                    roots += list(yaml.compose_all(padding + document, yaml.CSafeLoader))
            start += len(document)
        return [node for root in roots for node in object_nodes_in(root) if self._has_kind(node, kind)]

    # TemplateEditor overrides the next three methods, because a template may compute names and kinds.

    def _may_define(self, document: str, kind: str, name: str) -> bool:
        return kind in document and (self._is_build_input or name in document)

    def _has_kind(self, node: yaml.MappingNode, kind: str) -> bool:
        return scalar_at(node, "kind") == kind

    def _has_name(self, node: yaml.Node, name: str) -> bool:
        return name_of_node(node) == name

    def _proposals_for(self, node: yaml.MappingNode, before: Object, after: Object) -> Iterator[list[Edit]]:
        """Yield one proposal for each place at which new entries can be inserted."""
        self._object_node = node
        self._object_kind = before.get("kind", "")
        previous_proposal = None
        with suppress(LookupError):
            for number in range(_MAX_INSERTION_POINTS):
                self._insertion_point_number = number
                proposal = self._make_proposal(node, before, after)
                if proposal == previous_proposal:
                    return
                previous_proposal = proposal
                yield proposal

    def _make_proposal(self, node: yaml.MappingNode, before: Object, after: Object) -> list[Edit]:
        self._edits = []
        self._change_mapping(node, before, after)
        # In a template's loop one node stands for several items, so the same edit may have been made more than once.
        edits = sorted(dict.fromkeys(self._edits), key=lambda edit: (edit.start, edit.end))
        return [edit._replace(text=edit.text.replace("\n", self._newline)) for edit in edits]

    def _change_value(
        self, parent: yaml.CollectionNode, key: yaml.Node | None, node: yaml.Node, before: Any, after: Any
    ) -> None:
        """Change a mapping's value or, if `key` is None, a list's item."""
        if before == after:
            return
        if isinstance(node, yaml.MappingNode) and node.value and isinstance(after, dict):
            self._change_mapping(node, before or {}, after)
        elif isinstance(node, yaml.SequenceNode) and before and isinstance(after, list) and len(after) >= len(before):
            self._change_list(node, before, after)
        elif self._is_build_input and node.value == "" and before:
            raise LookupError  # kustomize or Helm supplies this value, so it cannot be edited here.
        elif key is None:
            self._replace(self._start(node), self._end(node), self._as_inline(after))
        elif after and isinstance(after, dict | list) and not parent.flow_style:
            self._replace(self._end(key), self._end(node), ":" + as_indented_yaml(after, key.start_mark.column + 2))
        elif isinstance(node, yaml.ScalarNode) and node.value and not self._is_alias(key, node):
            self._replace(self._start(node), self._end(node), self._as_inline(after))
        elif self._is_json:
            self._replace(self._end(key) - 1, self._end(node), '": ' + self._as_inline(after))
        else:
            self._replace(self._end(key), self._end(node), ": " + self._as_inline(after))

    def _is_alias(self, key: yaml.Node, value: yaml.Node) -> bool:
        """Return True if the value is an alias.

        PyYAML represents an alias by its anchor's node, which precedes the key.
        """
        return self._start(value) < self._end(key)

    def _change_list(self, node: yaml.SequenceNode, before: list[Any], after: list[Any]) -> None:
        for index, (old_item, new_item) in enumerate(zip(before, after, strict=False)):
            if old_item != new_item:
                self._change_value(node, None, self._node_of_item(node, before, index), old_item, new_item)
        for new_item in after[len(before) :]:
            self._append(node, [new_item])

    def _node_of_item(self, node: yaml.SequenceNode, items: list[Any], index: int) -> yaml.Node:
        """Find a list's item by its name or, if the text has as many items as the object, by its position."""
        name = items[index].get("name") if isinstance(items[index], dict) else None
        items_with_name: list[yaml.Node] = [item for item in node.value if name and self._has_name(item, name)]
        if len(items_with_name) == 1:
            return items_with_name[0]
        if len(node.value) != len(items):
            raise LookupError
        item_node: yaml.Node = node.value[index]
        return item_node

    def _change_mapping(self, node: yaml.MappingNode, before: Object, after: Object) -> None:
        entries = {key.value: (key, value) for key, value in node.value}
        added = [name for name in after if name not in entries and (name not in before or before[name] != after[name])]
        if self._is_build_input and before.keys() & added:
            raise LookupError  # kustomize or Helm adds this field, so it cannot be edited here.
        for name in before:
            if name in entries and name in after:
                self._change_value(node, *entries[name], before[name], after[name])
            elif name not in after and added:
                # Write the new field on the line of the removed field, for example maxUnavailable in place of
                # minAvailable.
                new_name = added.pop(0)
                key, value = entries[name]
                self._replace(self._start(key), self._end(key), self._as_inline(new_name))
                # Rewrite a scalar even if its value is unchanged, because a template may compute the value for the old
                # key.
                old_value = before[name] if isinstance(before[name], dict) else None
                self._change_value(node, key, value, old_value, after[new_name])
            elif name not in after:
                self._remove_entry(node, *entries[name])
        for name in added:
            self._append(node, {name: after[name]})
        for name in after.keys() & (entries.keys() - before.keys()):
            self._fill_unset_entry(node, *entries[name], after[name])

    def _fill_unset_entry(self, node: yaml.MappingNode, key: yaml.Node, value: yaml.Node, new_value: Any) -> None:
        """Give a value to a key that is in the text, but not in the object."""
        self._change_value(node, key, value, None, new_value)

    def _append(self, node: yaml.CollectionNode, addition: Object | list[Any]) -> None:
        if node.flow_style:
            offset = self._end(last_value_of(node))
            without_brackets = self._as_inline(addition)[1:-1]
            self._replace(offset, offset, self._with_condition(f", {without_brackets}", addition, ""))
            return
        offset = self._insertion_point(node)
        column = indentation_of(node)
        lines = as_indented_yaml(addition, column)
        self._replace(offset, offset, self._with_condition(lines, addition, f"\n{' ' * column}"))

    def _with_condition(self, text: str, addition: Object | list[Any], line_start: str) -> str:
        """Return `text` unchanged.

        TemplateEditor overrides this to wrap an addition in an `if` where that is needed.
        """
        return text

    def _insertion_point(self, node: yaml.CollectionNode) -> int:
        """Return the offset at which this proposal inserts new entries into the collection."""
        offsets = list(dict.fromkeys(self._insertion_points(node)))
        if not offsets:
            raise LookupError
        return offsets[min(self._insertion_point_number, len(offsets) - 1)]

    def _insertion_points(self, node: yaml.CollectionNode) -> Iterator[int]:
        """Yield the line ends after which a new entry can go, from the bottom up."""
        yield self._end_of_line(self._end(node))
        for first_node, _ in reversed(entries_of(node)):
            yield from self._insertion_point_above(node, first_node)

    def _insertion_point_above(self, node: yaml.CollectionNode, entry: yaml.Node) -> Iterator[int]:
        """Yield the line end above an entry and its comments, unless the entry starts in the middle of a line."""
        line = entry.start_mark.line
        margin = " " * indentation_of(node)
        expected_start = margin if isinstance(node, yaml.MappingNode) else f"{margin}-"
        if not self._unmasked_text.startswith(expected_start, self._line_starts[line]):
            return
        while line and self._unmasked_text.startswith(f"{margin}#", self._line_starts[line - 1]):
            line -= 1
        if line:
            yield self._end_of_line(self._line_starts[line - 1])

    def _remove_entry(self, node: yaml.MappingNode, key: yaml.Node, value: yaml.Node) -> None:
        index = [entry_key for entry_key, _ in node.value].index(key)
        end = self._end(value)
        if len(node.value) == 1:
            self._replace(self._start(key), end, "" if node.flow_style else "{}")
        elif index == 0 and (node.flow_style or not self._starts_its_line(key)):
            # The line starts with a bracket or a list item's dash, so move the next key up to this line.
            self._replace(self._start(key), self._start(node.value[1][0]), "")
        elif node.flow_style:
            self._replace(self._end(node.value[index - 1][1]), end, "")
        elif comment := _COMMENT.search(self._text, end, self._end_of_line(end)):
            self._replace(self._start(key), comment.start(), "")
        else:
            self._replace(self._line_starts[key.start_mark.line] - len(self._newline), end, "")

    def _starts_its_line(self, node: yaml.Node) -> bool:
        """Return True if only indentation precedes the node, and another line is above it."""
        line = node.start_mark.line
        return line > 0 and not self._text[self._line_starts[line] : self._start(node)].strip()

    def _replace(self, start: int, end: int, text: str) -> None:
        """Record an edit. Comments in the replaced text are kept, on lines of their own above it."""
        matches = _COMMENT.finditer(self._unmasked_text, start, end)
        comments = [match[0] for match in matches if not self._is_inside_a_scalar(match.start())]
        removes_whole_lines = bool(comments) and not text and self._text[start] in "\r\n"
        if removes_whole_lines:
            margin = self._margin_at(self._text.index("\n", start) + 1)
            text = "".join(f"\n{margin}{comment}" for comment in comments)
        elif comments:
            line_start = self._text.rfind("\n", 0, start) + 1
            comment_lines = "".join(f"{self._margin_at(line_start)}{comment}\n" for comment in comments)
            self._edits.append(Edit(line_start, line_start, comment_lines))
        self._edits.append(Edit(start, end, text))

    def _is_inside_a_scalar(self, offset: int) -> bool:
        return any(self._start(node) <= offset < self._end(node) for node in scalars_in(self._object_node))

    def _as_inline(self, value: Any) -> str:
        if self._is_json:
            return json.dumps(value)
        # Dump the value inside a list, so that a scalar is quoted for flow style and no "..." document end is appended.
        in_a_list = yaml.safe_dump([value], default_flow_style=True, sort_keys=False, width=UNLIMITED_WIDTH)
        return in_a_list.strip()[1:-1]

    def _end_of_line(self, offset: int) -> int:
        rest_of_line = re.split(r"\r?\n", self._text[offset : offset + UNLIMITED_WIDTH], maxsplit=1)[0]
        return offset + len(rest_of_line)

    def _margin_at(self, line_start: int) -> str:
        return re.split("[^ ]", self._text[line_start : line_start + UNLIMITED_WIDTH], maxsplit=1)[0]

    def _start(self, node: yaml.Node) -> int:
        return int(self._line_starts[node.start_mark.line] + node.start_mark.column)

    def _end(self, node: yaml.Node) -> int:
        # PyYAML puts the end of a block collection after the comments that follow it.
        if isinstance(node, yaml.CollectionNode) and not node.flow_style:
            return self._end(last_value_of(node))
        end = min(int(self._line_starts[node.end_mark.line] + node.end_mark.column), len(self._text))
        while end and self._text[end - 1].isspace():
            end -= 1
        return end


def _line_starts(text: str) -> list[int]:
    """Return the offset of each line, followed by the length of the text."""
    # This runs on the whole file for every fix, so it avoids a Python loop.
    lines = io.StringIO(f"{text}\n", newline="\n")
    *starts, _ = accumulate(map(len, lines), initial=0)
    return [*starts, len(text)]
