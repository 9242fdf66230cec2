"""Edits a chart's template where it is plain YAML. Its actions are masked, and never overwritten."""

import re
from collections.abc import Iterator
from contextlib import suppress

import yaml

from hookrace.fixing.drafts import Edit
from hookrace.fixing.editing import Editor, name_in
from hookrace.kube import Object
from hookrace.subject.reading.building import DOCUMENT_START

ACTION = re.compile(r"\{\{(?:-?\s*/\*.*?\*/\s*-?|.*?)\}\}", re.S)
_COMPUTED = "\u24cd"  # stands for each character of an action that gives a value
_OPENS, _CLOSES, _TURNS = (
    re.compile(rf"\{{\{{-?\s*({words})\b") for words in ("if|with|range|define|block", "end", "else")
)
_GIVES_NO_VALUE = re.compile(r"\{\{-?\s*(/\*|\$\w+\s*:?=)|.*\bn?indent\b", re.S)
_TEXT = re.compile(
    r'(?:include|template|define)\s+"[^"]*"|(/\*.*?\*/|"(?:\\.|[^"])*"|`[^`]*`|\d{4,}|\b\d+\b(?!\s*-?\}\}))', re.S
)


class TemplateEditor(Editor):
    def __init__(self, template: str) -> None:
        self._template, self._actions = template, list(ACTION.finditer(template))
        self._goes_far = True
        super().__init__(_masked(template), is_built=True)

    def ways_to_change(self, before: Object, after: Object) -> Iterator[list[Edit]]:
        """The actions that follow a block may belong to it or not, so an addition is tried after and before them."""
        for self._goes_far in (True, False):
            yield from super().ways_to_change(before, after)

    def as_written(self, node: yaml.Node) -> str:
        return self._template[self._start(node) : self._end(node)]

    def adding(self, mapping: yaml.MappingNode, line: str) -> Edit:
        at = self._after_the_block(mapping)
        return Edit(at, at, f"{self._newline}{' ' * mapping.value[0][0].start_mark.column}{line}")

    def _roots(self) -> Iterator[yaml.Node]:
        """One document may be past reading, with its actions masked, and the next be plain."""
        lines = 0
        for each in DOCUMENT_START.split(self._text):
            with suppress(yaml.YAMLError):
                yield from list(yaml.compose_all("\n" * lines + each, yaml.CSafeLoader))
            lines += each.count("\n")

    def _is_named(self, node: yaml.Node, name: str) -> bool:
        return bool(re.fullmatch(".*".join(map(re.escape, re.split(f"{_COMPUTED}+", name_in(node)))), name))

    def _replace(self, start: int, end: int, text: str) -> None:
        if any(each.start() < end and start < each.end() for each in self._actions):
            raise LookupError
        super()._replace(start, end, text)

    def _after_the_block(self, node: yaml.CollectionNode) -> int:
        """Outside any condition that only some of its entries are in."""
        entries = [each[0] if isinstance(node, yaml.MappingNode) else each for each in node.value]
        depth = min(self._depth_at(self._start(each)) for each in entries)
        at, places = super()._after_the_block(node), []
        while self._depth_at(at) >= depth:
            places += [at] if self._depth_at(at) == depth else []
            start = at + len(self._newline)
            at = self._end_of_line(start)
            line = self._template[start:at].strip()
            if not self._text[start:at].lstrip().startswith("#") or line.startswith("#"):
                break
            if _TURNS.match(line) and self._depth_at(at) == depth:
                break
        return places[-1 if self._goes_far else 0]

    def _depth_at(self, at: int) -> int:
        before = (each[0] for each in self._actions if each.end() <= at)
        return sum(bool(_OPENS.match(each)) - bool(_CLOSES.match(each)) for each in before)


def code_in(template: str) -> list[str]:
    """Its keys, and its actions without their texts and comments. Those hold no value of the install."""
    actions = (_TEXT.sub(lambda found: "" if found[1] else found[0], each) for each in ACTION.findall(template))
    return [*actions, *re.findall(r"^[ -]*([\w./-]+):", template, re.M)]


def _masked(template: str) -> str:
    """Of the same length. A line that has only actions becomes a comment."""

    def mask(action: re.Match[str]) -> str:
        gives_none = any(each.match(action[0]) for each in (_OPENS, _CLOSES, _TURNS, _GIVES_NO_VALUE))
        first, newline, rest = action[0].partition("\n")
        return re.sub("[^\r]", "\0" if gives_none else _COMPUTED, first) + newline + re.sub("[^\r\n]", "\0", rest)

    only_actions = re.compile(rf"^( *)[\0{_COMPUTED}]([\0{_COMPUTED} ]*\r?)$", re.M)
    return only_actions.sub(r"\1#\2", ACTION.sub(mask, template)).replace("\0", " ")
