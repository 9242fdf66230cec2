"""Finds the values of a chart that give a patched object, and writes them where they take effect."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import reduce
from itertools import islice
from pathlib import Path
from typing import Any

import yaml

from hookrace.core.kube import NAME_LABEL, dig
from hookrace.fixes.chart_trials import Chart, overlaid
from hookrace.fixes.object_diff import Place, carried_over
from hookrace.fixes.source_copy import NoChange, UnsafeChange
from hookrace.fixes.source_units import Goal
from hookrace.fixes.yaml_editor import Editor

Values = dict[tuple[str, ...], Any]  # by their keys
Check = Callable[[], AbstractContextManager[None]]  # of what is changed inside its block

NAMESPACE_LISTS = r"namespace.*(selector|exclu|ignor)|(exclu|ignor|exempt).*namespace"
_MOST_FOR_A_FIELD, _MOST_RENDERS = 6, 40
_STEMS = {"replicas": "replica", "timeoutSeconds": "timeout", "terminationGracePeriodSeconds": "graceperiod"}
_TOO_COMMON = ("spec", "template", "metadata", "webhooks", "containers", "name", "seconds", "type", "service")


def values_for(goal: Goal, chart: Chart, templates: Sequence[Path]) -> Values:
    """Each brings the render nearer to the goal, and moves nothing else."""
    fields = [each for ref, obj in goal.present.items() for each in _changed_fields(obj, goal.wanted[ref], "")]
    candidates = [each for field in fields for each in islice(_candidates(chart, templates, *field), _MOST_FOR_A_FIELD)]
    candidates = [each for at, each in enumerate(candidates) if each not in candidates[:at]]
    chosen: Values = {}
    missed = goal.missed()
    for again in (False, True):  # one may take effect only once another is set
        if again and not chosen:
            break
        for each in candidates[:_MOST_RENDERS]:
            if missed and not each.keys() & chosen.keys() and (left := goal.missed(as_sets(chosen | each))) < missed:
                chosen, missed = chosen | each, left
    return chosen


def write(goal: Goal, values: Values, for_all_users: Check | None) -> Path | None:
    """Into the user's file that has them, or else the chart's own. None if only --helm-set can give them.

    The chart's own is changed only under the check `for_all_users`, whose UnsafeChange is passed on.
    """
    part = goal.part
    missed, given = goal.missed(as_sets(values)), [Path(each) for each in reversed(part.release.helm.values)]
    having = [each for each in given if any(dig(_read(each), *keys) is not None for keys in values)]
    for file in dict.fromkeys([*having, part.path / "values.yaml", *given]):
        check = for_all_users if file.resolve() == (part.path / "values.yaml").resolve() else nullcontext
        if check is None:
            continue
        try:
            text = part.copy.text(file)
            with part.copy.undone_on_failure(), check():
                _write(goal, file, text, values, missed)
            return file
        except UnsafeChange:
            if check is not nullcontext:
                raise
        except NoChange:
            continue
    part.sets += tuple(as_sets(values))
    return None


def as_sets(values: Values) -> list[str]:
    return [one for keys, each in values.items() for one in _sets(".".join(_escaped(key, ".") for key in keys), each)]


def _write(goal: Goal, file: Path, text: str, values: Values, missed: set[Place]) -> None:
    try:
        before = yaml.load(text, yaml.CSafeLoader) or {}
    except yaml.YAMLError:
        raise NoChange from None
    nested = (reduce(lambda inner, key: {key: inner}, reversed(keys), each) for keys, each in values.items())
    ways = Editor(text).ways_to_change_the_whole(before, reduce(overlaid, nested, before))
    goal.edit(file, ways, missed)


def _read(file: Path) -> object:
    with suppress(yaml.YAMLError):
        return yaml.load(file.read_bytes(), yaml.CSafeLoader)
    return None


def _changed_fields(before: Any, after: Any, name: str) -> Iterator[tuple[str, Any, Any]]:
    """Each with all that hold it, from the inside out."""
    if before == after:
        return
    if isinstance(after, dict) and isinstance(before or {}, dict):
        for key in (before or {}) | after:
            yield from _changed_fields((before or {}).get(key), after.get(key), key)
    elif isinstance(after, list) and isinstance(before, list):
        for old, new in zip(before, after, strict=False):
            yield from _changed_fields(old, new, "")
    if name:
        yield name, before, after


def _candidates(chart: Chart, templates: Sequence[Path], field: str, before: Any, after: Any) -> Iterator[Values]:
    if field == "matchExpressions":
        added = [each for each in (after or [])[len(before or []) :] if each.get("key") == NAME_LABEL]
        if added:
            yield from _into_lists(chart, templates, [one for each in added for one in each.get("values", [])])
    named = rf"{re.escape(_STEMS.get(field, field))}[^.]*$"
    for name in chart.values_like("", *templates):
        present = chart.values[name]
        if (field not in _TOO_COMMON and re.search(named, name, re.I)) or _is_in(present, before):
            keys = tuple(name.split("."))
            switches = [(*each, "enabled") for each in (keys, keys[:-1]) if chart.is_off(".".join((*each, "enabled")))]
            for new in _contents(present, before, after):
                values = dict(_assignments(keys, present, new))
                yield from filter(None, [values, *(values | {each: True} for each in switches[:1])])


def _into_lists(chart: Chart, templates: Sequence[Path], namespaces: Sequence[str]) -> Iterator[Values]:
    for name in chart.values_like(NAMESPACE_LISTS, *templates):
        if isinstance(present := chart.values[name] or [], list):
            more = (each for each in namespaces if each not in present)
            yield {tuple(name.split(".")): [*present, *dict.fromkeys(more)]}


def _is_in(value: Any, field: Any) -> bool:
    """Whether the field seems to have been filled from that value."""
    if isinstance(value, dict) and isinstance(field, dict):
        return bool(value) and all(field.get(key) == each for key, each in value.items())
    return bool(value) and value is not True and value == field


def _contents(present: Any, before: Any, after: Any) -> Iterator[Any]:
    """A value may be the field as a whole, the one number or text inside it, or the switch for it."""
    if present is False and not isinstance(after, bool):
        yield True
        return
    if present is None or isinstance(present, dict | list) == isinstance(after, dict | list):
        yield carried_over(before, after, present)
    if isinstance(after, dict) and not isinstance(present, dict | list):
        yield from leaves if len(leaves := [each for _, each in _assignments((), before, after)]) == 1 else ()


def _assignments(keys: tuple[str, ...], present: Any, new: Any) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(new, dict) and new:
        present = present if isinstance(present, dict) else {}
        for key in present | new:
            yield from _assignments((*keys, str(key)), present.get(key), new.get(key))
    elif present != new:
        yield keys, new


def _sets(name: str, value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        for key, each in value.items():
            yield from _sets(f"{name}.{_escaped(str(key), '.')}", each)
    elif isinstance(value, list):
        for at, each in enumerate(value):
            yield from _sets(f"{name}[{at}]", each)
    else:
        yield f"{name}={_escaped(value, '{') if isinstance(value, str) else yaml.safe_dump(value).split()[0]}"


def _escaped(text: str, special: str) -> str:
    return re.sub(rf"[\\,{special}]", r"\\\g<0>", text)
