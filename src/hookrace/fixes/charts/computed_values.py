"""Finds the names, namespaces, labels and ports in a patch that a chart computes, and the expressions for them.

A patch contains rendered values, such as `gate.acme.svc`. If such a value were written into a template literally, it
would be correct for only one install. To see how values vary, the chart is also rendered with another release name and
namespace. This module calls that second rendering "the other install".
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from hookrace.core.kube import Object, ObjectRef, dig
from hookrace.core.tree_diff import FieldPath
from hookrace.fixes.charts.template_editor import TemplateEditor
from hookrace.fixes.charts.template_syntax import TEMPLATE_ACTION
from hookrace.fixes.source_unit import SourceUnit

_WORKLOADS = ("Deployment", "StatefulSet", "DaemonSet")
_NAME = ("metadata", "name")
_NAMESPACE = ("metadata", "namespace")
_POD_SPEC = ("spec", "template", "spec")
_CONTAINER_PORTS = (*_POD_SPEC, "containers", "*", "ports", "*", "containerPort")
_SOURCE_COMMENT = re.compile(r"^# Source: [^/\n]+/(.+)$", re.M)
_KIND_LINE = re.compile(r"""^kind: *["']?(\w+)""", re.M)
_SERVICE_DNS_NAME = re.compile(r"([^.]+)\.([^.]+)(\.svc(?:\..*)?|)")
_INDENTED_INCLUDE = re.compile(r"\{\{-?\s*(include\s[^|]*?)\s*\|\s*n?indent\s+\d+\s*-?\}\}")


@dataclass(frozen=True)
class ComputedValue:
    """A value in a patch that is not the same for all users of the chart."""

    rendered: Any  # the value in the user's install
    in_other_install: Any  # the value with another release name and namespace
    expression: str | None  # the template text that computes it, if that is known


class _RenderedDocument(NamedTuple):
    """One rendered YAML document. Object names differ between installs, so the first three fields identify it."""

    template: str  # the template's path in the chart
    kind: str
    number: int  # the document's index among the template's documents of this kind
    text: str


class ComputedValueFinder:
    """Matches the values in a patch to the fields of the chart's objects, to find how the chart computes them."""

    def __init__(
        self, chart: SourceUnit, literal_namespaces: Collection[str], other_releases_namespaces: Collection[str]
    ) -> None:
        """`literal_namespaces`, such as kube-system, stay literal even if the release is installed there."""
        self._chart = chart
        self._other_install = chart.with_other_name_and_namespace
        self._literal_namespaces = literal_namespaces
        self._other_releases_namespaces = other_releases_namespaces

    def replace_computed_values(
        self, ref: ObjectRef, before: Object, after: Object, replacement: Callable[[ComputedValue], Any]
    ) -> Object:
        """Return `after`, with each new value that the chart computes replaced by what `replacement` returns."""

        def visit(old: Any, new: Any, keys: tuple[str, ...]) -> Any:
            if old == new:
                return new
            if computed := self._as_computed(ref, keys, old, new):
                return replacement(computed)
            if isinstance(new, dict):
                return {key: visit(dig(old, key), inner, (*keys, key)) for key, inner in new.items()}
            if isinstance(new, list):
                old_items = old if isinstance(old, list) else []
                counterparts = old_items if len(old_items) == len(new) else [None] * len(new)
                pairs = zip(counterparts, new, strict=True)
                return [item if item in old_items else visit(counterpart, item, keys) for counterpart, item in pairs]
            return new

        return dict(visit(before, after, ()))

    def ref_in_other_install(self, ref: ObjectRef) -> ObjectRef | None:
        for document, _ in self._rendered_objects([ref.kind], ref.name, only=ref):
            other_object = self._object_in_other_install(document)
            return ObjectRef.of(other_object) if other_object else None
        return None

    def _as_computed(self, ref: ObjectRef, keys: tuple[str, ...], old: Any, value: Any) -> ComputedValue | None:
        """Return how the chart computes a new value, or None if the value is a literal.

        The name of the field determines what the value refers to. For example, `secretName` refers to a Secret volume.
        """
        parent, key = ("", "", *keys)[-2:]
        if isinstance(value, dict) and key == "matchLabels" and not old:
            selector = self._find(_WORKLOADS, value, ("spec", "selector", "matchLabels"))
            return selector if selector and selector.expression else None
        if isinstance(value, int):
            return self._find_port(ref, parent, key, value)
        if not isinstance(value, str):
            return None
        if key == "values" and "namespaceSelector" in keys:
            return None if value in self._literal_namespaces else self._find_namespace(value, _WORKLOADS)
        if key == "dnsNames" and (dns_name := _SERVICE_DNS_NAME.fullmatch(value)):
            name, namespace, suffix = dns_name.groups()
            computed_name = self._find(["Service"], name, _NAME)
            computed_namespace = self._find_namespace(namespace, ["Service"])
            return _concatenate(computed_name or name, ".", computed_namespace or namespace, suffix)
        if key == "cert-manager.io/inject-ca-from":
            namespace, slash, name = value.partition("/")
            computed_name = self._find(["Certificate"], name, _NAME)
            computed_namespace = self._find_namespace(namespace, ["Certificate"])
            return _concatenate(computed_namespace or namespace, slash, computed_name or name)
        if (parent, key) == ("service", "namespace"):
            return self._find_namespace(value, ["Service"])
        if (parent, key) == ("service", "name") or key == "dnsNames":
            return self._find(["Service"], value, _NAME)
        if (parent, key) == ("issuerRef", "name"):
            return self._find(["Issuer", "ClusterIssuer"], value, _NAME)
        if key == "secretName":
            return self._find(_WORKLOADS, value, (*_POD_SPEC, "volumes", "*", "secret", "secretName"))
        if parent in ("selector", "matchLabels", "labels"):
            pod_label = ("spec", "template", "metadata", "labels", key)
            is_pod_label = any(dig(obj, *pod_label) == value for _, obj in self._rendered_objects(_WORKLOADS, value))
            return self._find(_WORKLOADS, value, pod_label if is_pod_label else _NAME)
        return None

    def _find_port(self, ref: ObjectRef, parent: str, key: str, port: int) -> ComputedValue | None:
        if (parent, key) == ("service", "port"):
            return self._find(["Service"], port, ("spec", "ports", "*", "port"))
        if key == "targetPort":
            return self._find(_WORKLOADS, port, _CONTAINER_PORTS)
        if (parent, key) == ("tcpSocket", "port"):
            own_port = self._find(_WORKLOADS, port, _CONTAINER_PORTS, only=ref)
            return own_port or self._find(["Service"], port, ("spec", "ports", "*", "targetPort"))
        return None

    def _find_namespace(self, namespace: str, kinds: Sequence[str]) -> ComputedValue | None:
        computed = self._find(kinds, namespace, _NAMESPACE)
        if computed is None and namespace in self._other_releases_namespaces:
            # This chart has no expression for the namespace of another release.
            return ComputedValue(namespace, namespace, expression=None)
        return computed

    def _find(
        self, kinds: Sequence[str], value: Any, pattern: FieldPath, only: ObjectRef | None = None
    ) -> ComputedValue | None:
        """Search the chart's objects for a field at `pattern` that has the value.

        Return None if absent or a literal.
        """
        # `required_text` skips parsing documents that cannot match. It cannot be used for a namespace, because an
        # object without a namespace field is in the release's namespace.
        required_text = "" if pattern == _NAMESPACE or isinstance(value, dict) else str(value)
        for document, obj in self._rendered_objects(kinds, required_text, only):
            for path, field_value in _fields_matching(obj, pattern):
                if field_value != value:
                    continue
                source = self._source_of_field(document, obj, path)
                if source is not None and not TEMPLATE_ACTION.search(source):
                    return None
                other_value = dict(_fields_matching(self._object_in_other_install(document), path)).get(path, value)
                return ComputedValue(value, other_value, self._expression_for(document, source, value, other_value))
        return None

    def _expression_for(
        self, document: _RenderedDocument, source: str | None, value: Any, other_value: Any
    ) -> str | None:
        if isinstance(value, dict):
            include = _INDENTED_INCLUDE.fullmatch(source or "")
            return "{{ " + include[1] + " | fromYaml | toJson }}" if include else None
        if source and "\n" not in source:
            return _usable_in_any_template(source, self._template_text(document))
        if value == self._chart.release.namespace and other_value == self._other_install.release.namespace:
            return "{{ .Release.Namespace }}"
        return "{{ .Release.Name }}" if other_value == self._other_install.release.helm.release_name else None

    def _source_of_field(self, document: _RenderedDocument, obj: Object, path: FieldPath) -> str | None:
        editor = TemplateEditor(self._template_text(document))
        nodes = editor.nodes_of_kind(document.kind)
        rendered_count = sum(
            (other.template, other.kind) == (document.template, document.kind) for other in self._documents
        )
        if len(nodes) == rendered_count:
            return editor.source_of_field(nodes[document.number], obj, path)
        candidates = editor.candidate_nodes(obj)
        return editor.source_of_field(candidates[0], obj, path) if candidates else None

    def _template_text(self, document: _RenderedDocument) -> str:
        file = self._chart.path_to_render / document.template
        return file.read_text(errors="replace") if file.is_file() else ""

    def _rendered_objects(
        self, kinds: Sequence[str], required_text: str, only: ObjectRef | None = None
    ) -> Iterator[tuple[_RenderedDocument, Object]]:
        for document in self._documents:
            if document.kind not in kinds or required_text not in document.text:
                continue
            for ref, obj in self._chart.parse([document.text]).items():
                if only in (None, ref):
                    yield document, obj

    def _object_in_other_install(self, document: _RenderedDocument) -> Object | None:
        texts = [other.text for other in self._other_documents if other[:3] == document[:3]]
        return next(iter(self._other_install.parse(texts).values()), None) if texts else None

    @cached_property
    def _documents(self) -> list[_RenderedDocument]:
        return _number_documents(self._chart.render())

    @cached_property
    def _other_documents(self) -> list[_RenderedDocument]:
        return _number_documents(self._other_install.render())


def _number_documents(texts: Sequence[str]) -> list[_RenderedDocument]:
    documents = []
    seen: Counter[tuple[str, str]] = Counter()
    for text in texts:
        source_comment = _SOURCE_COMMENT.search(text)
        kind_line = _KIND_LINE.search(text)
        if source_comment and kind_line:
            template, kind = source_comment[1].strip(), kind_line[1]
            documents.append(_RenderedDocument(template, kind, seen[template, kind], text))
            seen[template, kind] += 1
    return documents


def _fields_matching(value: Any, pattern: FieldPath, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    """Yield the path and the value of each field that matches. A `*` in the pattern stands for any index."""
    if not pattern:
        yield path, value
        return
    if not isinstance(value, list | dict):
        return
    children = value.items() if isinstance(value, dict) else enumerate(value)
    for step, inner in children:
        if pattern[0] in (step, "*"):
            yield from _fields_matching(inner, pattern[1:], (*path, step))


def _concatenate(*pieces: str | ComputedValue) -> ComputedValue | None:
    """Join literal and computed text. Return None if all of it is literal."""
    if all(isinstance(piece, str) for piece in pieces):
        return None
    values = [ComputedValue(piece, piece, piece) if isinstance(piece, str) else piece for piece in pieces]
    expressions = [value.expression for value in values if value.expression is not None]
    return ComputedValue(
        rendered="".join(value.rendered for value in values),
        in_other_install="".join(value.in_other_install for value in values),
        expression="".join(expressions) if len(expressions) == len(values) else None,
    )


def _usable_in_any_template(source: str, template: str) -> str:
    """Return a scalar's template text without quotes and `{{-` trimming, and with its template's variables inlined."""

    def inline_variable(variable: re.Match[str]) -> str:
        definitions = re.findall(rf"\{{\{{-?\s*{re.escape(variable[0])}\s*:?=\s*(.*?)\s*-?\}}\}}", template)
        return f"({definitions[0]})" if len(definitions) == 1 else variable[0]

    def rewrite_action(action: re.Match[str]) -> str:
        code = re.sub(r"^\{\{-?\s*|(\s*\|\s*s?quote)?\s*-?\}\}$", "", action[0])
        return "{{ " + re.sub(r"\$\w+", inline_variable, code) + " }}"

    return TEMPLATE_ACTION.sub(rewrite_action, source.strip("\"'"))
