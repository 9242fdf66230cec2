"""Writes new values of a chart into the values file where they take effect."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import yaml

from hookrace.core.kube import dig
from hookrace.core.tree_diff import FieldPath
from hookrace.fixes.charts.set_flags import Assignments, as_set_flags
from hookrace.fixes.fix_errors import CannotChangeSource, UnsafeChange
from hookrace.fixes.render_target import RenderTarget
from hookrace.fixes.text.yaml_editor import YamlEditor
from hookrace.installers.helm.values import merge_values

# A factory for a context manager that raises UnsafeChange if the change made in its block is wrong for the chart's
# other users.
DefaultsCheck = Callable[[], AbstractContextManager[None]]


def write_values(target: RenderTarget, assignments: Assignments, defaults_check: DefaultsCheck | None) -> Path | None:
    """Write the values to a values file and return its path, or return None if they must be passed with --helm-set.

    The files are tried in this order: the user's values files that already set one of the values, the chart's
    values.yaml, and the user's remaining values files. A change to the chart's values.yaml must pass `defaults_check`.
    If `defaults_check` is None, that file is not changed.
    """
    unit = target.unit
    expected_wrong_fields = target.wrong_fields(as_set_flags(assignments))
    chart_defaults = unit.path / "values.yaml"
    users_files = [Path(file) for file in reversed(unit.release.helm.values_files)]
    files_with_these_values = [file for file in users_files if _sets_any(file, assignments)]
    for file in dict.fromkeys([*files_with_these_values, chart_defaults, *users_files]):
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
                raise  # The caller then tries to edit the template instead.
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
