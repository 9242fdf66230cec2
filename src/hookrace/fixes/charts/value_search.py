"""Searches for chart values that produce a patched object. Candidates are guessed by name and verified by rendering."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from hookrace.core.kube import NAME_LABEL
from hookrace.fixes.charts.chart_values import ChartValues
from hookrace.fixes.charts.set_flags import Assignments, as_set_flags
from hookrace.fixes.object_diff import repeat_change
from hookrace.fixes.render_target import RenderTarget

_MAX_CANDIDATES_FOR_A_FIELD = 6
_MAX_RENDERS = 40
_LIST_OF_NAMESPACES = re.compile(r"namespace.*(selector|exclu|ignor)|(exclu|ignor|exempt).*namespace", re.I)
# The usual name of the chart value that sets a field, for fields where the two names differ.
_USUAL_VALUE_NAMES = {
    "replicas": "replica",
    "timeoutSeconds": "timeout",
    "terminationGracePeriodSeconds": "graceperiod",
}
# These field names are too generic to suggest a chart value with a similar name.
_NAMES_TOO_COMMON = ("spec", "template", "metadata", "webhooks", "containers", "name", "seconds", "type", "service")


class _ChangedField(NamedTuple):
    name: str
    before: Any
    after: Any


def find_values(target: RenderTarget, values: ChartValues, templates: Sequence[Path]) -> Assignments:
    """Return values that each make at least one field as `target` wants it, without changing any other field."""
    candidates = _all_candidates(target, values, values.names_by_relevance(templates))[:_MAX_RENDERS]
    chosen = _add_helpful_candidates(target, candidates, {})
    # A value may take effect only after another value is set, so the rejected candidates are tried a second time.
    return _add_helpful_candidates(target, candidates, chosen) if chosen else {}


def _add_helpful_candidates(target: RenderTarget, candidates: list[Assignments], chosen: Assignments) -> Assignments:
    wrong_fields = target.wrong_fields(as_set_flags(chosen))
    for candidate in candidates:
        if not wrong_fields:
            break
        if candidate.keys() & chosen.keys():
            continue
        still_wrong = target.wrong_fields(as_set_flags(chosen | candidate))
        if still_wrong < wrong_fields:
            chosen = chosen | candidate
            wrong_fields = still_wrong
    return chosen


def _all_candidates(target: RenderTarget, values: ChartValues, names: Sequence[str]) -> list[Assignments]:
    candidates: list[Assignments] = []
    for ref, current in target.current_objects.items():
        for field in _changed_fields(current, target.wanted_objects[ref], ""):
            for candidate in islice(_candidates_for(field, values, names), _MAX_CANDIDATES_FOR_A_FIELD):
                if candidate not in candidates:
                    candidates.append(candidate)
    return candidates


def _changed_fields(before: Any, after: Any, name: str) -> Iterator[_ChangedField]:
    """Yield each changed field, followed by its parent fields, because a chart value may correspond to any of them."""
    if before == after:
        return
    if isinstance(after, dict) and isinstance(before or {}, dict):
        for key in (before or {}) | after:
            yield from _changed_fields((before or {}).get(key), after.get(key), key)
    elif isinstance(after, list) and isinstance(before, list):
        for old_item, new_item in zip(before, after, strict=False):
            yield from _changed_fields(old_item, new_item, "")
    if name:
        yield _ChangedField(name, before, after)


def _candidates_for(field: _ChangedField, values: ChartValues, names: Sequence[str]) -> Iterator[Assignments]:
    if field.name == "matchExpressions":
        yield from _candidates_for_excluded_namespaces(field, values, names)
    usual_name = re.escape(_USUAL_VALUE_NAMES.get(field.name, field.name))
    for name in names:
        current_value = values.by_name[name]
        has_a_similar_name = field.name not in _NAMES_TOO_COMMON and re.search(rf"{usual_name}[^.]*$", name, re.I)
        if not has_a_similar_name and not _appears_to_set_field(current_value, field.before):
            continue
        keys = tuple(name.split("."))
        switch = _disabled_switch_near(keys, values)
        for new_value in _possible_new_values(current_value, field):
            assignments = dict(_changed_leaves(keys, current_value, new_value))
            if assignments:
                yield assignments
            if switch:
                yield assignments | {switch: True}


def _candidates_for_excluded_namespaces(
    field: _ChangedField, values: ChartValues, names: Sequence[str]
) -> Iterator[Assignments]:
    """Yield candidates for charts that build a namespaceSelector from a list of namespaces or of expressions."""
    new_expressions = (field.after or [])[len(field.before or []) :]
    name_expressions = [expression for expression in new_expressions if expression.get("key") == NAME_LABEL]
    if not name_expressions:
        return
    namespaces = dict.fromkeys(
        namespace for expression in name_expressions for namespace in expression.get("values", [])
    )
    for name in names:
        current_list = values.by_name[name] or []
        if _LIST_OF_NAMESPACES.search(name) and isinstance(current_list, list):
            added = [namespace for namespace in namespaces if namespace not in current_list]
            yield {tuple(name.split(".")): [*current_list, *added]}
            yield {tuple(name.split(".")): [*current_list, *name_expressions]}


def _disabled_switch_near(keys: tuple[str, ...], values: ChartValues) -> tuple[str, ...] | None:
    """Return the path of an `enabled: false` that is a child or a sibling of the value at `keys`."""
    for switch in ((*keys, "enabled"), (*keys[:-1], "enabled")):
        if values.is_switched_off(".".join(switch)):
            return switch
    return None


def _appears_to_set_field(value: Any, rendered_field: Any) -> bool:
    """Return True if the rendered field has the same content as the chart value, and so probably comes from it."""
    if isinstance(value, dict) and isinstance(rendered_field, dict):
        return bool(value) and all(rendered_field.get(key) == inner for key, inner in value.items())
    return bool(value) and value is not True and value == rendered_field


def _possible_new_values(current_value: Any, field: _ChangedField) -> Iterator[Any]:
    """Yield guesses for a chart value, which may enable the field, be the whole field, or be one scalar in it."""
    if current_value is False and not isinstance(field.after, bool):
        yield True
        return
    value_is_a_collection = isinstance(current_value, dict | list)
    if current_value is None or value_is_a_collection == isinstance(field.after, dict | list):
        yield repeat_change(field.before, field.after, current_value)
    if isinstance(field.after, dict) and not value_is_a_collection:
        leaves = [leaf for _, leaf in _changed_leaves((), field.before, field.after)]
        if len(leaves) == 1:
            yield leaves[0]


def _changed_leaves(keys: tuple[str, ...], old: Any, new: Any) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Yield the assignments that turn the old value into the new one. None removes a key, as in Helm."""
    if isinstance(new, dict) and new:
        old = old if isinstance(old, dict) else {}
        for key in old | new:
            yield from _changed_leaves((*keys, str(key)), old.get(key), new.get(key))
    elif old != new:
        yield keys, new
