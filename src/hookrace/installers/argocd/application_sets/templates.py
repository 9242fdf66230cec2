"""Fills a generator's parameters into the strings of an ApplicationSet's template."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import yaml

from hookrace.core.errors import InputError
from hookrace.core.kube import Object
from hookrace.installers import render_commands
from hookrace.installers.gitops.declaration_errors import unsupported
from hookrace.installers.helm.rendering import HelmOptions
from hookrace.machine import scratch
from hookrace.privacy import texts_in

_PLACEHOLDER = re.compile(r"\{\{(.*?)\}\}", re.DOTALL)
# Helm has Go's templates and the Sprig functions, as Argo CD has. Of Argo CD's own functions, Helm lacks these two.
_NORMALIZE = re.compile(r"(?<![\w.$\"-])normalize(?![\w\"-])")
_SLUGIFY = re.compile(r"\{\{[^}]*(?<![\w.$\"-])slugify\b")
_TEMPLATE_OF_THE_CHART = """\
{{- define "normalize" }}{{ regexReplaceAll "[^-a-z0-9.]" (lower .) "-" | trunc 253 | trimAll "-." }}{{ end }}
{{- $input := .Files.Get "input.json" | fromJson }}
rows:
{{- range $parameters := $input.parameters }}
- [{{ range $text := $input.texts }}{{ tpl $text $parameters | toJson }}, {{ end }}]
{{- end }}
"""


@dataclass(frozen=True)
class TemplateEngine:
    """Renders the templates of one ApplicationSet: Go templates if it has `goTemplate`, or else plain placeholders."""

    uses_go: bool
    helm: HelmOptions

    def render(self, template: Any, parameter_sets: Sequence[Object]) -> list[Any]:
        """Return a copy of the template, which may be any YAML value, for each set of parameters."""
        texts = list(dict.fromkeys(text for text in texts_in(template, keys=True) if "{{" in text))
        if self.uses_go and texts and parameter_sets:
            rows = self._render_with_helm(texts, parameter_sets)
        else:
            rows = [[_fill_placeholders(text, parameters) for text in texts] for parameters in parameter_sets]
        return [_with_replaced_texts(template, dict(zip(texts, row, strict=True))) for row in rows]

    def as_parameters(self, nested: Object) -> Object:
        """Return nested values in the form that this kind of template reads: as they are, or by dotted names."""
        return nested if self.uses_go else dict(_flatten(nested, ""))

    def _render_with_helm(self, texts: Sequence[str], parameter_sets: Sequence[Object]) -> list[list[str]]:
        if any(map(_SLUGIFY.search, texts)):
            raise unsupported("the template function slugify")
        for_helm = [
            _PLACEHOLDER.sub(lambda action: _NORMALIZE.sub('include "normalize"', action[0]), text) for text in texts
        ]
        with scratch.folder() as chart:
            (chart / "templates").mkdir()
            (chart / "Chart.yaml").write_text("{apiVersion: v2, name: applicationset, version: 0.0.0}")
            (chart / "templates/all.yaml").write_text(_TEMPLATE_OF_THE_CHART)
            (chart / "input.json").write_text(
                json.dumps({"texts": for_helm, "parameters": parameter_sets}, default=str)
            )
            try:
                rendered = render_commands.render_chart(chart, "default", self.helm).manifests
            except InputError as error:
                reason = str(error).splitlines()[1:-1]
                raise InputError(f"its Go templates cannot be rendered: {' '.join(reason)}") from None
        return list(yaml.load(rendered, yaml.CSafeLoader)["rows"])


def _fill_placeholders(text: str, parameters: Object) -> str:
    """A placeholder that names no parameter stays as it is."""
    return _PLACEHOLDER.sub(lambda match: str(parameters.get(match[1].strip(), match[0])), text)


def _with_replaced_texts(value: Any, replacements: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {replacements.get(key, key): _with_replaced_texts(inner, replacements) for key, inner in value.items()}
    if isinstance(value, list):
        return [_with_replaced_texts(item, replacements) for item in value]
    return replacements.get(value, value) if isinstance(value, str) else value


def _flatten(value: Any, prefix: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flatten(inner, f"{prefix}{key}.")
    else:
        yield prefix.removesuffix("."), json.dumps(value) if isinstance(value, bool) else str(value)


def flattened(parameters: Object) -> dict[str, str]:
    """Return the parameters by their dotted names, which is how selectors and merge keys name them."""
    return dict(_flatten(parameters, ""))
