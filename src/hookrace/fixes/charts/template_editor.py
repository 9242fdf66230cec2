"""Edits the parts of a Helm template that are plain YAML. An edit never removes any of the template's {{ actions }}."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import yaml

from hookrace.core.kube import Object
from hookrace.fixes.charts.kubernetes_versions import versions_needed_by
from hookrace.fixes.charts.template_syntax import (
    MASK_CHARACTER,
    TEMPLATE_ACTION,
    Scope,
    as_one_expression,
    blocks_and_scopes,
    could_render_as,
    mask_actions,
    with_root_context,
)
from hookrace.fixes.text.edits import Edit
from hookrace.fixes.text.yaml_editor import YamlEditor
from hookrace.fixes.text.yaml_nodes import as_indented_yaml, entries_of, indentation_of, name_of_node, node_at

# The words in the conditions that this editor writes. They are declared public, because a diff may show a line only if
# none of its words could be a secret.
WORDS_IN_CONDITIONS = "if else end and eq print semverCompare Capabilities KubeVersion Version 1 0 28 30"
_ACTION_AFTER_BLANKS = re.compile(r"(?:\s|#[^\n]*\n)*\{\{")
# Some charts let a value choose between a Deployment and a DaemonSet. These fields are valid for only one of the two
# kinds, so they are added under a condition on the kind.
_FIELDS_OF_ONE_KIND = ("replicas", "strategy", "updateStrategy")


class TemplateEditor(YamlEditor):
    """A YamlEditor for a template.

    The {{ actions }} are masked with filler characters so that the text parses as YAML.
    """

    def __init__(
        self, template: str, expressions: Mapping[str, str] | None = None, versions_to_check: Sequence[str] = ()
    ) -> None:
        """`expressions` maps placeholders in the new values to the template text that is written in their place.

        A new field that needs one of the Kubernetes `versions_to_check` is put under a condition on that version.
        """
        super().__init__(mask_actions(template), is_build_input=True)
        self._unmasked_text = template
        self._expressions = expressions or {}
        self._versions_to_check = versions_to_check
        self._actions = list(TEMPLATE_ACTION.finditer(template))
        self._action_ends = [action.end() for action in self._actions]
        self.blocks, self._scopes = blocks_and_scopes(self._actions)

    def source_of(self, node: yaml.Node) -> str:
        """Return the node's text in the template, with its actions."""
        return self._unmasked_text[self._start(node) : self._end(node)]

    def source_of_field(self, node: yaml.Node, rendered: Object, path: Sequence[str | int]) -> str | None:
        """Return the template text for a field of the rendered object, or None unless it is defined once."""
        value: Any = rendered
        for step in path:
            if isinstance(step, int) and isinstance(node, yaml.SequenceNode):
                try:
                    node = self._node_of_item(node, value, step)
                except LookupError:
                    return None
            elif isinstance(node, yaml.MappingNode) and [key.value for key, _ in node.value].count(step) == 1:
                node = next(inner for key, inner in node.value if key.value == step)
            else:
                return None
            value = value[step]
        if node.value != "":
            return self.source_of(node)
        return self._action_right_after(self._end(node))

    def edit_that_adds_line(self, mapping: yaml.MappingNode, line: str) -> Edit:
        offset = self._insertion_point(mapping)
        return Edit(offset, offset, f"{self._newline}{' ' * indentation_of(mapping)}{line}")

    def scope_at(self, offset: int) -> Scope:
        return self._scopes[bisect_right(self._action_ends, offset)]

    def _action_right_after(self, offset: int) -> str | None:
        index = bisect_right(self._action_ends, offset)
        if index == len(self._actions):
            return None
        action = self._actions[index]
        text_between = self._unmasked_text[offset : action.start()]
        return None if text_between.strip() else action[0]

    def _may_define(self, document: str, kind: str, name: str) -> bool:
        return kind in document or bool(re.search(rf"^kind:.*{MASK_CHARACTER}", document, re.M))

    def _has_kind(self, node: yaml.MappingNode, kind: str) -> bool:
        return any(kind in written.split() or could_render_as(written, kind) for written in _written_kinds(node))

    def _has_name(self, node: yaml.Node, name: str) -> bool:
        return could_render_as(name_of_node(node), name)

    def _replace(self, start: int, end: int, text: str) -> None:
        for placeholder, expression in self._expressions.items():
            text = text.replace(placeholder, expression)
        if any(block.keyword in ("with", "range") for block, _ in self.scope_at(start)):
            text = TEMPLATE_ACTION.sub(lambda action: with_root_context(action[0]), text)
        # An action may be overwritten only if the new text contains the same action. This happens when the literal part
        # of a value such as `{{ .Release.Name }}-tls` is corrected.
        replaced_actions = [action for action in self._actions if action.start() < end and start < action.end()]
        for action in replaced_actions:
            outputs_a_value = MASK_CHARACTER in self._text[action.start() : action.end()]
            if action[0] not in text or not outputs_a_value:
                raise LookupError
        super()._replace(start, end, text)

    def _insertion_points(self, node: yaml.CollectionNode) -> Iterator[int]:
        """Yield only offsets at which a new entry is rendered whenever the collection is rendered."""
        collection_scope = self._scope_of_collection(node)
        for first, last in reversed(entries_of(node)):
            if self.scope_at(self._start(first)) != collection_scope:
                continue
            line_end = self._end_of_line(self._end(last))
            is_on_one_line = last.value != "" and last.start_mark.line == last.end_mark.line == first.start_mark.line
            # An action after an entry of several lines may output more of that entry.
            may_continue = not is_on_one_line and _ACTION_AFTER_BLANKS.match(self._unmasked_text, self._end(last))
            if self.scope_at(line_end) == collection_scope and not may_continue:
                yield line_end
            for offset in self._insertion_point_above(node, first):
                if self.scope_at(offset) == collection_scope:
                    yield offset

    def _scope_of_collection(self, node: yaml.CollectionNode) -> Scope:
        return min((self.scope_at(self._start(first)) for first, _ in entries_of(node)), key=len)

    def _fill_unset_entry(self, node: yaml.MappingNode, key: yaml.Node, value: yaml.Node, new_value: Any) -> None:
        """Set a key that is in the template but is not rendered.

        If the key is under a condition that is false, the new value goes into an `else` branch, so that the key is
        never rendered twice.
        """
        key_scope = self.scope_at(self._start(key))
        collection_scope = self._scope_of_collection(node)
        if key_scope == collection_scope:
            super()._fill_unset_entry(node, key, value, new_value)
            return
        block, _ = key_scope[-1]
        is_a_simple_condition = block.keyword in ("if", "with") and not block.else_actions
        if key_scope[:-1] != collection_scope or not is_a_simple_condition or not block.closing:
            raise LookupError
        offset = len(self._unmasked_text[: block.closing.start()].rstrip())
        if node.flow_style or self._end_of_line(offset) >= block.closing.start():
            raise LookupError
        column = key.start_mark.column
        line_start = f"\n{' ' * column}"
        addition = {key.value: new_value}
        lines = self._with_condition(as_indented_yaml(addition, column), addition, line_start)
        self._replace(offset, offset, line_start + "{{- else }}" + lines)

    def _with_condition(self, text: str, addition: Object | list[Any], line_start: str) -> str:
        conditions = [
            f'semverCompare ">={version}.0-0" .Capabilities.KubeVersion.Version'
            for version in self._versions_to_check
            if version in versions_needed_by(addition)
        ]
        kinds = _written_kinds(self._object_node)
        if isinstance(addition, dict) and addition.keys() & _FIELDS_OF_ONE_KIND and kinds != [self._object_kind]:
            kind_node = node_at(self._object_node, "kind")
            if len(kinds) > 1 or not kind_node:
                raise LookupError
            conditions.append(f'eq {as_one_expression(self.source_of(kind_node))} "{self._object_kind}"')
        if not conditions:
            return text
        condition = conditions[0] if len(conditions) == 1 else "and " + " ".join(f"({term})" for term in conditions)
        return line_start + "{{- if " + condition + " }}" + text + line_start + "{{- end }}"


def _written_kinds(node: yaml.MappingNode) -> list[str]:
    """Return the value of each `kind:` line. A template may have several, in the branches of a condition."""
    return [value.value for key, value in node.value if key.value == "kind" and isinstance(value, yaml.ScalarNode)]
