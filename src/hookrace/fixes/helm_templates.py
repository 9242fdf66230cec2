"""Edits a chart's template where it is plain YAML. Its actions are masked, and none is ever lost."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import yaml

from hookrace.core.kube import Object
from hookrace.fixes.edited_text import Edit
from hookrace.fixes.yaml_editor import Editor, child, indented, name_in

_STRING = r""""(?:\\.|[^"\\])*"|`[^`]*`|'(?:\\.|[^'\\])*'"""
ACTION = re.compile(rf"\{{\{{(?:-?\s*/\*.*?\*/\s*-?|(?:{_STRING}|[^\"`'])*?)\}}\}}", re.S)
OWN_WORDS = "if else end and eq print semverCompare Capabilities KubeVersion Version 1 0 28 30"
_COMPUTED = "\u24cd"  # stands for each character of an action that gives a value
_OPENS, _CLOSES, _TURNS = (
    re.compile(rf"\{{\{{-?\s*({words})\b") for words in ("if|with|range|define|block", "end", "else")
)
_GIVES_NO_VALUE = re.compile(r"\{\{-?\s*(/\*|\$\w+\s*:?=)|.*\bn?indent\b", re.S)
# Only the first group is code. The other alternatives pass over comments and literals of every type.
_TOKEN = re.compile(
    rf'((?:include|template|define)\s+"[^"]*"|(?:n?indent|trunc)\s+\d+|[A-Za-z_]\w*)|/\*.*?\*/|{_STRING}|\d[\w.+-]*',
    re.S,
)
_DOT = re.compile(rf"{_STRING}|(?<![\w)$])(\.)(?!\d)")
_THEN_AN_ACTION = re.compile(r"(?:\s|#[^\n]*\n)*\{\{")
_FIELDS_OF_ONE_KIND = ("replicas", "strategy", "updateStrategy")


@dataclass(eq=False)
class Block:
    """An `if`, `with`, `range` or `define`, with its `else` and `end` actions."""

    keyword: str
    opening: re.Match[str]
    turns: list[re.Match[str]] = field(default_factory=list)
    closing: re.Match[str] | None = None


Scope = tuple[tuple[Block, int], ...]  # the blocks around a place, outermost first, each with the number of its branch


class TemplateEditor(Editor):
    def __init__(self, template: str, expressions: Mapping[str, str] | None = None, guards: Sequence[str] = ()) -> None:
        """`expressions` are written in place of their placeholders.

        `guards` are the Kubernetes versions that the chart does not require, so that a field which needs one must ask.
        """
        super().__init__(_masked(template), is_built=True)
        self._source, self._actions = template, list(ACTION.finditer(template))
        self._expressions, self._guards = expressions or {}, guards
        self._action_ends = [action.end() for action in self._actions]
        self.blocks, self._scopes = _blocks_and_scopes(self._actions)

    def as_written(self, node: yaml.Node) -> str:
        return self._source[self._start(node) : self._end(node)]

    def written_at(self, node: yaml.Node, obj: Object, path: Sequence[str | int]) -> str | None:
        """The template's text for a field of the rendered object. None if the template has no one place for it."""
        value: Any = obj
        for step in path:
            if isinstance(step, int) and isinstance(node, yaml.SequenceNode):
                try:
                    node = self._item(node, value, step)
                except LookupError:
                    return None
            elif isinstance(node, yaml.MappingNode) and [key.value for key, _ in node.value].count(step) == 1:
                node = next(inner for key, inner in node.value if key.value == step)
            else:
                return None
            value = value[step]
        if node.value != "":
            return self.as_written(node)
        following = self._actions[bisect_right(self._action_ends, self._end(node)) :][:1]
        return next((one[0] for one in following if not self._source[self._end(node) : one.start()].strip()), None)

    def adding(self, mapping: yaml.MappingNode, line: str) -> Edit:
        at = self._place_in(mapping)
        return Edit(at, at, f"{self._newline}{' ' * mapping.value[0][0].start_mark.column}{line}")

    def scope_at(self, at: int) -> Scope:
        return self._scopes[bisect_right(self._action_ends, at)]

    def _is_of_kind(self, node: yaml.MappingNode, kind: str) -> bool:
        return any(kind in one.split() or _fits(one, kind) for one in _kinds_of(node))

    def _may_hold(self, document: str, kind: str, name: str) -> bool:
        return kind in document or bool(re.search(rf"^kind:.*{_COMPUTED}", document, re.M))

    def _is_named(self, node: yaml.Node, name: str) -> bool:
        return _fits(name_in(node), name)

    def _replace(self, start: int, end: int, text: str) -> None:
        for placeholder, expression in self._expressions.items():
            text = text.replace(placeholder, expression)
        if any(block.keyword in ("with", "range") for block, _ in self.scope_at(start)):
            text = ACTION.sub(lambda action: _from_the_root(action[0]), text)
        # An action may only be written again, as when a wrong name beside it is corrected.
        for action in (action for action in self._actions if action.start() < end and start < action.end()):
            if action[0] not in text or _COMPUTED not in self._text[action.start() : action.end()]:
                raise LookupError
        super()._replace(start, end, text)

    def _places(self, node: yaml.CollectionNode) -> Iterator[int]:
        """Only next to an entry that is always rendered. What follows an action may belong to something else."""
        always = self._scope_of(node)
        for first, last in reversed(self._entries(node)):
            if self.scope_at(self._start(first)) != always:
                continue
            end = self._end_of_line(self._end(last))
            is_complete = last.value != "" and last.start_mark.line == last.end_mark.line == first.start_mark.line
            if self.scope_at(end) == always and (is_complete or not self._an_action_follows(last)):
                yield end
            yield from (at for at in self._above(node, first) if self.scope_at(at) == always)

    def _an_action_follows(self, node: yaml.Node) -> bool:
        return bool(_THEN_AN_ACTION.match(self._source, self._end(node)))

    def _scope_of(self, node: yaml.CollectionNode) -> Scope:
        return min((self.scope_at(self._start(first)) for first, _ in self._entries(node)), key=len)

    def _fill(self, node: yaml.MappingNode, key: yaml.Node, value: yaml.Node, new: Any) -> None:
        """If the key is under a condition that is off, it goes into an `else`, so that it is never rendered twice."""
        scope, always = self.scope_at(self._start(key)), self._scope_of(node)
        if scope == always:
            return super()._fill(node, key, value, new)
        block = scope[-1][0]
        if scope[:-1] != always or block.keyword not in ("if", "with") or block.turns or not block.closing:
            raise LookupError
        at = len(self._source[: block.closing.start()].rstrip())
        if node.flow_style or self._end_of_line(at) >= block.closing.start():
            raise LookupError
        column, more = key.start_mark.column, {key.value: new}
        lines = self._guarded(indented(more, column), more, f"\n{' ' * column}")
        return self._replace(at, at, f"\n{' ' * column}{{{{- else }}}}{lines}")

    def _guarded(self, text: str, more: Object | list[Any], line_start: str) -> str:
        conditions = [
            f'semverCompare ">={version}.0-0" .Capabilities.KubeVersion.Version'
            for version in self._guards
            if version in versions_needed_by(more)
        ]
        kinds = _kinds_of(self._object)
        if isinstance(more, dict) and more.keys() & _FIELDS_OF_ONE_KIND and kinds != [self._kind]:
            if len(kinds) > 1 or not (kind := child(self._object, "kind")):
                raise LookupError
            conditions.append(f'eq {as_one_expression(self.as_written(kind))} "{self._kind}"')
        if not conditions:
            return text
        condition = conditions[0] if len(conditions) == 1 else f"and {' '.join(f'({one})' for one in conditions)}"
        return f"{line_start}{{{{- if {condition} }}}}{text}{line_start}{{{{- end }}}}"


def versions_needed_by(value: Any) -> list[str]:
    """For each field that older clusters reject, the first Kubernetes version that takes it by default."""
    if isinstance(value, list):
        return [version for item in value for version in versions_needed_by(item)]
    if not isinstance(value, dict):
        return []
    own = ["1.28"] if value.get("matchConditions") else []
    own += ["1.30"] if isinstance(value.get("preStop"), dict) and "sleep" in value["preStop"] else []
    return own + versions_needed_by(list(value.values()))


def as_one_expression(written: str) -> str:
    """A template expression that gives what this scalar of a template does."""
    pieces = re.split(r"\{\{-?\s*(.*?)(?:\s*\|\s*s?quote)?\s*-?\}\}", written.strip("\"'"))
    terms = [f"({each})" if at % 2 else json.dumps(each) for at, each in enumerate(pieces) if each]
    return terms[0] if len(terms) == 1 else f"(print {' '.join(terms)})"


def code_in(template: str) -> list[str]:
    """Its keys, and the names in its actions. Any literal, such as what follows `default`, may be a private value."""
    names = [name for action in ACTION.findall(template) for name in _TOKEN.findall(action)]
    return [*names, *re.findall(r"^[ -]*([A-Za-z][\w./-]*):(?!\S)", ACTION.sub("", template), re.M)]


def _from_the_root(action: str) -> str:
    """Inside `with` and `range` the dot is something else, and `$` is what it was."""

    def rooted(found: re.Match[str]) -> str:
        if not found[1]:
            return found[0]
        return "$." if action[found.end()].isalpha() else "$"

    return _DOT.sub(rooted, action)


def _blocks_and_scopes(actions: Sequence[re.Match[str]]) -> tuple[list[Block], list[Scope]]:
    """The scopes are those before the first action and after each one."""
    blocks: list[Block] = []
    scopes: list[Scope] = [()]
    for action in actions:
        scope = scopes[-1]
        if opens := _OPENS.match(action[0]):
            blocks.append(Block(opens[1], action))
            scope = (*scope, (blocks[-1], 0))
        elif scope and _TURNS.match(action[0]):
            block = scope[-1][0]
            block.turns.append(action)
            scope = (*scope[:-1], (block, len(block.turns)))
        elif scope and _CLOSES.match(action[0]):
            scope[-1][0].closing, scope = action, scope[:-1]
        scopes.append(scope)
    return blocks, scopes


def _kinds_of(node: yaml.MappingNode) -> list[str]:
    return [value.value for key, value in node.value if key.value == "kind" and isinstance(value, yaml.ScalarNode)]


def _fits(masked: str, rendered: str) -> bool:
    return bool(re.fullmatch(".*".join(map(re.escape, re.split(f"{_COMPUTED}+", masked))), rendered))


def _masked(template: str) -> str:
    """Of the same length. A line that has only actions becomes a comment."""

    def mask(action: re.Match[str]) -> str:
        gives_none = any(each.match(action[0]) for each in (_OPENS, _CLOSES, _TURNS, _GIVES_NO_VALUE))
        first, newline, rest = action[0].partition("\n")
        return re.sub("[^\r]", "\0" if gives_none else _COMPUTED, first) + newline + re.sub("[^\r\n]", "\0", rest)

    only_actions = re.compile(rf"^( *)[\0{_COMPUTED}]([\0{_COMPUTED} ]*\r?)$", re.M)
    return only_actions.sub(r"\1#\2", ACTION.sub(mask, template)).replace("\0", " ")
