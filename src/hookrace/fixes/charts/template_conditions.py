"""Checks that a template edit is also correct for other values, by rendering with each nearby condition inverted."""

import re
from collections.abc import Sequence
from pathlib import Path

import yaml

from hookrace.core.errors import InputError
from hookrace.core.tree_diff import FieldPath
from hookrace.fixes.charts.template_editor import TemplateEditor
from hookrace.fixes.charts.template_syntax import Block
from hookrace.fixes.fix_errors import UnsafeChange
from hookrace.fixes.object_diff import changed_fields
from hookrace.fixes.render_target import DOES_NOT_RENDER
from hookrace.fixes.source_unit import SourceUnit
from hookrace.fixes.text.edits import Edit, apply_edits

# The groups are what comes before the condition, the condition, and what comes after it.
_CONDITION = re.compile(r"(\{\{-?\s*(?:if|with)\s+(?:\$\w+\s*:?=\s*)?)(.*?)(\s*-?\}\})", re.S)
# To enable a `with` block that is currently skipped, it needs a value. The first of these samples that renders is used.
_SAMPLE_VALUES = ('(list (dict "name" "sample"))', '(dict "sample" "sample")', '"sample"')
# A pseudo-path that is reported as a changed field if an edit produces a duplicate YAML key.
_REPEATED_KEY: FieldPath = ("a key that is repeated",)


def require_same_effect_under_other_values(chart: SourceUnit, file: Path, template: str, edits: Sequence[Edit]) -> None:
    """Raise UnsafeChange if, with other values, the edits would change a field that they are not meant to change."""
    intended_fields = _fields_changed_by(chart, file, template, edits)
    if intended_fields is None or _REPEATED_KEY in intended_fields:
        raise UnsafeChange(f"{file.name} would render a key twice")
    for block in _conditions_near(template, edits):
        for inversion in _inversions_of(block):
            fields = _fields_changed_by(chart, file, template, edits, inversion, intended_fields)
            if fields is None:
                continue
            if fields - intended_fields:
                line = template.count("\n", 0, block.opening.start()) + 1
                raise UnsafeChange(
                    f"the change would be wrong if the `{block.keyword}` at line {line} of {file.name} took its "
                    "other branch"
                )
            break


def _conditions_near(template: str, edits: Sequence[Edit]) -> list[Block]:
    """Return the `if` and `with` blocks that could interact with the edits.

    Such a block encloses an edit, is adjacent to an edit, or is in the same YAML document and outputs lines at the
    edit's indentation.
    """
    editor = TemplateEditor(template)
    nearby = []
    for edit in edits:
        nearby += [block for block, _ in editor.scope_at(edit.start)]
        indentation = re.match(r"\r?\n( *)", edit.text)
        for block in editor.blocks:
            start = block.opening.start()
            end = (block.closing or block.opening).end()
            text_between = template[min(end, edit.end) : max(start, edit.start)]
            outputs_siblings = indentation and re.search(rf"indent {len(indentation[1])}\b", template[start:end])
            if not text_between.strip() or (outputs_siblings and "\n---" not in text_between):
                nearby.append(block)
    return [block for block in dict.fromkeys(nearby) if block.keyword in ("if", "with")]


def _inversions_of(block: Block) -> list[Edit]:
    """Return alternative edits that each make the block take its other branch."""
    match = _CONDITION.fullmatch(block.opening[0])
    if not match:
        return []
    before, condition, after = match.groups()
    if block.keyword == "if":
        inverted = [f"not ({condition})"]
    else:
        inverted = [f"and (not ({condition})) {sample}" for sample in _SAMPLE_VALUES]
    return [Edit(*block.opening.span(), before + new_condition + after) for new_condition in inverted]


def _fields_changed_by(
    chart: SourceUnit,
    file: Path,
    template: str,
    edits: Sequence[Edit],
    inversion: Edit | None = None,
    intended_fields: set[FieldPath] | None = None,
) -> set[FieldPath] | None:
    """Return the fields that the edits change, or None if the chart does not render even without the edits."""

    def render_with(more_edits: Sequence[Edit]) -> list[str]:
        all_edits = [inversion, *more_edits] if inversion else list(more_edits)
        text = apply_edits(template, sorted(all_edits, key=lambda edit: (edit.start, edit.end)))
        with chart.sources.temporarily_replaced(file, text):
            return chart.render()

    try:
        before = render_with([])
    except InputError:
        return None
    try:
        fields = _fields_that_differ(before, render_with(edits))
        if intended_fields is not None and fields - intended_fields:
            # The other branch may output random values, which differ between renders even without an edit. Ignore those
            # fields.
            fields -= _fields_that_differ(before, render_with([]))
    except (InputError, yaml.YAMLError, ValueError):
        return {DOES_NOT_RENDER}
    return fields


def _fields_that_differ(documents_before: Sequence[str], documents_after: Sequence[str]) -> set[FieldPath]:
    fields: set[FieldPath] = set()
    for old, new in zip(documents_before, documents_after, strict=True):
        if old == new:
            continue
        fields |= changed_fields(yaml.load(old, yaml.CSafeLoader), yaml.load(new, yaml.CSafeLoader))
        repeats_before = _count_repeated_keys(yaml.compose(old, yaml.CSafeLoader))
        if _count_repeated_keys(yaml.compose(new, yaml.CSafeLoader)) > repeats_before:
            fields.add(_REPEATED_KEY)
    return fields


def _count_repeated_keys(node: yaml.Node | None) -> int:
    if isinstance(node, yaml.MappingNode):
        repeats_here = len(node.value) - len({str(key.value) for key, _ in node.value})
        return repeats_here + sum(_count_repeated_keys(value) for _, value in node.value)
    if isinstance(node, yaml.SequenceNode):
        return sum(_count_repeated_keys(item) for item in node.value)
    return 0
