"""Lists the values that a chart has, as its files and the user's values files set them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from hookrace.core.errors import InputError
from hookrace.fixes.charts.template_syntax import TEMPLATE_ACTION
from hookrace.installers import render_commands
from hookrace.installers.helm.rendering import HelmOptions
from hookrace.installers.helm.values import merge_values

_PLAIN_KEY = re.compile(r"[A-Za-z_][\w-]*")
_VALUE_REFERENCE = re.compile(r"\.Values\.([\w.]*\w)")


class ChartValues:
    """The values of one chart: its defaults and its subcharts' defaults, merged with the user's values files."""

    def __init__(self, chart: Path, options: HelmOptions) -> None:
        self._chart = chart
        self._options = options

    @cached_property
    def by_name(self) -> dict[str, Any]:
        """Maps each value's dotted name to the value. A value that is used in a template but never set maps to None."""
        layers: list[Any] = []
        with suppress(InputError, yaml.YAMLError):
            for file in self._chart.glob("charts/*/values.yaml"):
                layers.append({file.parent.name: _parse(file.read_bytes())})
            layers.append(_parse(render_commands.default_values(self._chart, self._options)))
            layers += [_parse(Path(file).read_bytes()) for file in self._options.values_files]
        merged: Any = {}
        for layer in layers:
            merged = merge_values(merged, layer)
        in_templates = dict.fromkeys(_VALUE_REFERENCE.findall(" ".join(self._templates.values())))
        return in_templates | dict(_flatten(merged))

    def is_switched_off(self, name: str) -> bool:
        return self.by_name.get(name) is False

    def names_by_relevance(self, templates: Sequence[Path]) -> list[str]:
        """Return all value names: the names that `templates` use, then their children, then all other names."""
        texts = [self._templates.get(template.absolute(), "") for template in templates]
        mentioned = {name for text in texts for name in _VALUE_REFERENCE.findall(text)}
        prefixes = tuple(f"{name}." for name in mentioned)
        return sorted(
            self.by_name, key=lambda name: (name not in mentioned, not name.startswith(prefixes), name.count("."))
        )

    def switches_of_a_secret_lookup(self) -> Iterator[str]:
        """Yield the name of each false value that, if true, would make the chart reuse a Secret through `lookup`."""
        for template in self._templates.values():
            conditions = _conditions_on_a_secret_lookup(TEMPLATE_ACTION.findall(template))
            for name in dict.fromkeys(_VALUE_REFERENCE.findall(" ".join(conditions))):
                if self.is_switched_off(name) and f"not .Values.{name}" not in template:
                    yield name

    @cached_property
    def _templates(self) -> dict[Path, str]:
        """Maps each template file to its text. This is empty if the chart is an archive."""
        files = [file for file in self._chart.glob("templates/**/*") if file.is_file()]
        return {file: file.read_text(errors="replace") for file in files}


def _conditions_on_a_secret_lookup(actions: Sequence[str]) -> Iterator[str]:
    """Yield each `if` action that encloses the `lookup` of a Secret, or that tests the result of that `lookup`."""
    for index, action in enumerate(actions):
        if not re.search(r'lookup\s+"v1"\s+"Secret"', action):
            continue
        related = list(actions[index - 1 : index + 1])
        for variable in re.findall(r"(\$\w+) *:?=", action):
            related += [later for later in actions[index:] if re.search(rf"{re.escape(variable)}\b", later)]
        yield from (candidate for candidate in related if re.search(r"\bif\b", candidate))


def _parse(data: bytes) -> Any:
    return yaml.load(data, yaml.CSafeLoader) or {}


def _flatten(values: object, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield every value at every depth, under its dotted name."""
    if not isinstance(values, dict):
        return
    for key, value in values.items():
        if isinstance(key, str) and _PLAIN_KEY.fullmatch(key):
            yield f"{prefix}{key}", value
            yield from _flatten(value, f"{prefix}{key}.")
