"""Writes new values of a chart into the values file where they take effect."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import yaml

from hookrace.core.kube import dig
from hookrace.core.tree_diff import FieldPath
from hookrace.fixes.charts.chart_values import merge_values
from hookrace.fixes.charts.set_flags import Assignments, as_set_flags
from hookrace.fixes.fix_errors import CannotChangeSource, UnsafeChange
from hookrace.fixes.render_target import RenderTarget
from hookrace.fixes.text.yaml_editor import YamlEditor

# Makes a context manager that raises UnsafeChange if the change in its block is wrong for the chart's other users.
DefaultsCheck = Callable[[], AbstractContextManager[None]]


def write_values(target: RenderTarget, assignments: Assignments, defaults_check: DefaultsCheck | None) -> Path | None:
    """Return the file that took the values, or None if none could and they have to be given with --helm-set.

    A file of the user's that already sets them is tried first, then the chart's values.yaml, then the user's others.
    The chart's values.yaml is changed only under `defaults_check`, and is left alone if that is None.
    """
    unit = target.unit
    expected_wrong_fields = target.wrong_fields(as_set_flags(assignments))
    chart_defaults = unit.path / "values.yaml"
    users_files = [Path(file) for file in reversed(unit.release.helm.values)]
    files_that_set_them = [file for file in users_files if _sets_any(file, assignments)]
    for file in dict.fromkeys([*files_that_set_them, chart_defaults, *users_files]):
        check = defaults_check if file.resolve() == chart_defaults.resolve() else nullcontext
        if check is None:
            continue
        try:
            text = unit.sources.text_of(file)
            with unit.sources.undone_on_failure(), check():
                _edit_values_file(target, file, text, assignments, expected_wrong_fields)
            return file
        except UnsafeChange:
            if check is not nullcontext:
                raise  # the caller then tries the template
        except CannotChangeSource:
            continue
    unit.extra_set_flags += tuple(as_set_flags(assignments))
    return None


def _edit_values_file(
    target: RenderTarget, file: Path, text: str, assignments: Assignments, expected_wrong_fields: set[FieldPath]
) -> None:
    try:
        before = yaml.load(text, yaml.CSafeLoader) or {}
    except yaml.YAMLError:
        raise CannotChangeSource from None
    after = before
    for keys, value in assignments.items():
        after = merge_values(after, _nested(keys, value))
    proposals = YamlEditor(text).propose_edits_to_whole_file(before, after)
    target.apply_first_that_works(file, proposals, expected_wrong_fields)


def _nested(keys: tuple[str, ...], value: Any) -> Any:
    for key in reversed(keys):
        value = {key: value}
    return value


def _sets_any(file: Path, assignments: Assignments) -> bool:
    try:
        values = yaml.load(file.read_bytes(), yaml.CSafeLoader)
    except yaml.YAMLError:
        return False
    return any(dig(values, *keys) is not None for keys in assignments)
