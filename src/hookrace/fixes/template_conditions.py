"""Renders a changed template with the conditions around the change switched the other way."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import yaml

from hookrace.core.errors import InputError
from hookrace.fixes.edited_text import Edit, edited
from hookrace.fixes.helm_templates import Block, TemplateEditor
from hookrace.fixes.object_diff import Place, changed_places
from hookrace.fixes.source_copy import UnsafeChange
from hookrace.fixes.source_units import Part

_CONDITION = re.compile(r"(\{\{-?\s*(?:if|with)\s+(?:\$\w+\s*:?=\s*)?)(.*?)(\s*-?\}\})", re.S)
# What a `with` that is off may be given. The first that the template can render is used.
_SAMPLES = ('(list (dict "name" "sample"))', '(dict "sample" "sample")', '"sample"')
_REPEATED_KEY: Place = ("a key that is repeated",)


def require_the_same_change_when_switched(part: Part, file: Path, template: str, edits: Sequence[Edit]) -> None:
    """Raise UnsafeChange if, for a user with other values, the edits would change any other field."""
    intended = _effect(part, file, template, edits, [])
    if intended is None or _REPEATED_KEY in intended:
        raise UnsafeChange(f"{file.name} would render a key twice")
    for block in _blocks_near(TemplateEditor(template), template, edits):
        effects = (_effect(part, file, template, edits, [switch], intended) for switch in _switches(block))
        effect = next((effect for effect in effects if effect is not None), set[Place]())
        if effect - intended:
            line = template.count("\n", 0, block.opening.start()) + 1
            raise UnsafeChange(
                f"the change would be wrong with the `{block.keyword}` at line {line} of {file.name} switched"
            )


def _blocks_near(editor: TemplateEditor, template: str, edits: Sequence[Edit]) -> list[Block]:
    """Those around an edit, those that touch it, and those of its document that paste keys at its indentation."""
    near = []
    for edit in edits:
        near += [block for block, _ in editor.scope_at(edit.start)]
        indentation = re.match(r"\r?\n( *)", edit.text)
        for block in editor.blocks:
            start, end = block.opening.start(), (block.closing or block.opening).end()
            between = template[min(end, edit.end) : max(start, edit.start)]
            pastes = indentation and re.search(rf"indent {len(indentation[1])}\b", template[start:end])
            if not between.strip() or (pastes and "\n---" not in between):
                near.append(block)
    return [block for block in dict.fromkeys(near) if block.keyword in ("if", "with")]


def _switches(block: Block) -> Iterator[Edit]:
    if parts := _CONDITION.fullmatch(block.opening[0]):
        opposite = f"not ({parts[2]})"
        for condition in [opposite] if block.keyword == "if" else [f"and ({opposite}) {one}" for one in _SAMPLES]:
            yield Edit(*block.opening.span(), f"{parts[1]}{condition}{parts[3]}")


def _effect(
    part: Part, file: Path, template: str, edits: Sequence[Edit], switch: list[Edit], known: set[Place] | None = None
) -> set[Place] | None:
    """The fields that the edits change. None if the chart does not render with that switch even without them."""

    def render(*more: Edit) -> list[str]:
        with part.copy.trying(file, edited(template, sorted([*switch, *more], key=lambda edit: edit[:2]))):
            return part.render()

    try:
        before = render()
    except InputError:
        return None
    try:
        effect = _places_that_differ(before, render(*edits))
        if known is not None and effect - known:  # the other branch may make something at random
            effect -= _places_that_differ(before, render())
    except (InputError, yaml.YAMLError, ValueError):
        return {("it does not render",)}
    return effect


def _places_that_differ(before: Sequence[str], after: Sequence[str]) -> set[Place]:
    places: set[Place] = set()
    for old, new in (pair for pair in zip(before, after, strict=True) if pair[0] != pair[1]):
        places |= changed_places(yaml.load(old, yaml.CSafeLoader), yaml.load(new, yaml.CSafeLoader))
        if _repeated_keys(yaml.compose(new, yaml.CSafeLoader)) > _repeated_keys(yaml.compose(old, yaml.CSafeLoader)):
            places.add(_REPEATED_KEY)
    return places


def _repeated_keys(node: yaml.Node | None) -> int:
    if isinstance(node, yaml.MappingNode):
        own = len(node.value) - len({str(key.value) for key, _ in node.value})
        return own + sum(_repeated_keys(value) for _, value in node.value)
    return sum(map(_repeated_keys, node.value)) if isinstance(node, yaml.SequenceNode) else 0
