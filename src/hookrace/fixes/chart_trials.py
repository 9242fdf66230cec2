"""Renders a chart with one value changed, to see what that value sets."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, reduce
from pathlib import Path
from typing import Any

import yaml

from hookrace.core.errors import InputError
from hookrace.core.kube import Object, ObjectRef
from hookrace.fixes.charts.template_syntax import ACTION
from hookrace.installers import render_commands
from hookrace.installers.helm.rendering import HelmOptions
from hookrace.manifests.reading.namespacing import fill_namespaces

_WANTED = re.compile(
    r"^kind: *\W?(\w+WebhookConfiguration|Deployment|StatefulSet|DaemonSet|PodDisruptionBudget)\b", re.M
)
_NAME = re.compile(r"[A-Za-z_][\w-]*")
_REFERENCE = re.compile(r"\.Values\.([\w.]*\w)")
_POLICIES = {"Fail": "Ignore", "Ignore": "Fail"}


class Chart:
    def __init__(self, path: Path, namespace: str, options: HelmOptions) -> None:
        self._path, self._namespace, self._options = path, namespace, options
        self._renders: dict[tuple[str, ...], dict[ObjectRef, Object]] = {}

    def render(self, *sets: str) -> dict[ObjectRef, Object]:
        """Its configurations, workloads and budgets. Nothing, if it does not take those values."""
        with suppress(InputError, yaml.YAMLError):
            text = render_commands.render(
                self._path, self._namespace, replace(self._options, sets=(*self._options.sets, *sets))
            )
            parts = re.split(r"^---.*$", text.decode(errors="replace"), flags=re.M)
            objects = [yaml.load(each, yaml.CSafeLoader) for each in parts if _WANTED.search(each)]
            fill_namespaces(objects, self._namespace)
            return {ObjectRef.of(each): each for each in objects}
        return {}

    def rendered(self, *sets: str) -> dict[ObjectRef, Object]:
        """As `render`, but only once."""
        if sets not in self._renders:
            self._renders[sets] = self.render(*sets)
        return self._renders[sets]

    def with_a_changed(self, name: str) -> dict[ObjectRef, Object]:
        return self.rendered(_changed(name, self.values.get(name)))

    def is_off(self, name: str) -> bool:
        return self.values.get(name) is False

    def values_like(self, pattern: str, *templates: Path) -> list[str]:
        """First come those that the templates name, then the parts of those, and among each the shortest."""
        named = {name for each in templates for name in _REFERENCE.findall(self._templates.get(each.absolute(), ""))}
        names = [each for each in self.values if re.search(pattern, each, re.I)]
        return sorted(
            names,
            key=lambda each: (
                each not in named,
                not each.startswith(tuple(f"{one}." for one in named)),
                each.count("."),
            ),
        )

    def switches_of_a_lookup(self) -> Iterator[str]:
        """Those that are off, in a condition on the Secret that a template looks up, or around that lookup."""
        for text in self._templates.values():
            actions = ACTION.findall(text)
            for at, action in enumerate(actions):
                if re.search(r'lookup\s+"v1"\s+"Secret"', action):
                    held = re.findall(r"(\$\w+) *:?=", action)
                    guards = [each for each in actions[at:] if any(re.search(rf"\{name}\b", each) for name in held)]
                    conditions = [each for each in (*actions[at - 1 : at + 1], *guards) if re.search(r"\bif\b", each)]
                    names = dict.fromkeys(_REFERENCE.findall(" ".join(conditions)))
                    yield from (each for each in names if self.is_off(each) and f"not .Values.{each}" not in text)

    @cached_property
    def _templates(self) -> dict[Path, str]:
        """None of an archive."""
        return {each: each.read_text(errors="replace") for each in self._path.glob("templates/**/*") if each.is_file()}

    @cached_property
    def values(self) -> dict[str, Any]:
        """By their dotted names, as the files give them, with those that only a template names."""
        layers: list[Any] = []
        with suppress(InputError, yaml.YAMLError):
            layers += [{each.parent.name: _load(each.read_bytes())} for each in self._path.glob("charts/*/values.yaml")]
            layers.append(_load(render_commands.default_values(self._path, self._options)))
            layers += [_load(Path(each).read_bytes()) for each in self._options.values]
        named = dict.fromkeys(_REFERENCE.findall(" ".join(self._templates.values())))
        return named | dict(_flattened(reduce(overlaid, layers, {})))


def overlaid(lower: Any, upper: Any) -> Any:
    """As Helm lays one file of values over another."""
    if not isinstance(lower, dict) or not isinstance(upper, dict):
        return upper
    return lower | {key: overlaid(lower.get(key), each) for key, each in upper.items()}


def _load(data: bytes) -> Any:
    return yaml.load(data, yaml.CSafeLoader) or {}


def _flattened(values: object, above: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(values, dict):
        for key, each in values.items():
            if isinstance(key, str) and _NAME.fullmatch(key):
                yield f"{above}{key}", each
                yield from _flattened(each, f"{above}{key}.")


def _changed(name: str, value: object) -> str:
    """As --set takes it."""
    if isinstance(value, bool):
        return f"{name}={str(not value).lower()}"
    if isinstance(value, int):
        return f"{name}={value + 1}"
    if isinstance(value, list):
        return f"{name}={{hookrace}}"
    if isinstance(value, str):
        return f"{name}={_POLICIES.get(value, 2)}"
    return f"{name}.hookrace=changed"
