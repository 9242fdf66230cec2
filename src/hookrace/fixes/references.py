"""Finds the names, namespaces, labels and ports in a patch that a chart computes, and how it computes them."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from hookrace.core.kube import Object, ObjectRef, dig
from hookrace.fixes.helm_templates import ACTION, TemplateEditor
from hookrace.fixes.source_units import Part

FieldPath = tuple[str | int, ...]
_WORKLOADS = ("Deployment", "StatefulSet", "DaemonSet")
_NAME, _NAMESPACE = ("metadata", "name"), ("metadata", "namespace")
_POD = ("spec", "template", "spec")
_SOURCE = re.compile(r"^# Source: [^/\n]+/(.+)$", re.M)
_KIND = re.compile(r"""^kind: *["']?(\w+)""", re.M)
_DNS_NAME = re.compile(r"([^.]+)\.([^.]+)(\.svc(?:\..*)?|)")
_PASTED_HELPER = re.compile(r"\{\{-?\s*(include\s[^|]*?)\s*\|\s*n?indent\s+\d+\s*-?\}\}")


@dataclass(frozen=True)
class Reference:
    """A value of a patch that is not the same for all users of the chart."""

    rendered: Any
    elsewhere: Any  # under the other release name and namespace
    expression: str | None  # as a template writes it, if that is known


class _Rendered(NamedTuple):
    """One document of a render."""

    template: str  # its path in the chart
    kind: str
    number: int  # among that template's documents of this kind
    text: str


class References:
    def __init__(self, part: Part, other: Part, fixed_namespaces: Collection[str], foreign: Collection[str]) -> None:
        """`other` is the chart under another name and namespace. `foreign` are the namespaces of other releases."""
        self._part, self._other, self._fixed, self._foreign = part, other, fixed_namespaces, foreign

    def rewritten(self, ref: ObjectRef, before: Object, after: Object, rewrite: Callable[[Reference], Any]) -> Object:
        """`after`, with each new value that the chart computes replaced by what `rewrite` makes of it."""

        def visit(old: Any, new: Any, keys: tuple[str, ...]) -> Any:
            if old == new:
                return new
            if reference := self._reference(ref, keys, old, new):
                return rewrite(reference)
            if isinstance(new, dict):
                return {key: visit(dig(old, key), inner, (*keys, key)) for key, inner in new.items()}
            if isinstance(new, list):
                old = old if isinstance(old, list) else []
                counterparts = old if len(old) == len(new) else [None] * len(new)
                pairs = zip(counterparts, new, strict=True)
                return [item if item in old else visit(earlier, item, keys) for earlier, item in pairs]
            return new

        return dict(visit(before, after, ()))

    def other_ref(self, ref: ObjectRef) -> ObjectRef | None:
        for document, _ in self._objects([ref.kind], ref.name, only=ref):
            return ObjectRef.of(other) if (other := self._counterpart(document)) else None
        return None

    def _reference(self, ref: ObjectRef, keys: tuple[str, ...], old: Any, value: Any) -> Reference | None:
        parent, key = ("", "", *keys)[-2:]
        if isinstance(value, dict) and key == "matchLabels" and not old:
            helper = self._find(_WORKLOADS, value, ("spec", "selector", "matchLabels"))
            return helper if helper and helper.expression else None
        if isinstance(value, int):
            return self._port(ref, parent, key, value)
        if not isinstance(value, str):
            return None
        if key == "values" and "namespaceSelector" in keys:
            return None if value in self._fixed else self._namespace(value, _WORKLOADS)
        if key == "dnsNames" and (host := _DNS_NAME.fullmatch(value)):
            name, namespace = self._find(["Service"], host[1], _NAME), self._namespace(host[2], ["Service"])
            return _joined(name or host[1], ".", namespace or host[2], host[3])
        if key == "cert-manager.io/inject-ca-from":
            home, slash, own = value.partition("/")
            name, namespace = self._find(["Certificate"], own, _NAME), self._namespace(home, ["Certificate"])
            return _joined(namespace or home, slash, name or own)
        if (parent, key) == ("service", "namespace"):
            return self._namespace(value, ["Service"])
        if (parent, key) == ("service", "name") or key == "dnsNames":
            return self._find(["Service"], value, _NAME)
        if (parent, key) == ("issuerRef", "name"):
            return self._find(["Issuer", "ClusterIssuer"], value, _NAME)
        if key == "secretName":
            return self._find(_WORKLOADS, value, (*_POD, "volumes", "*", "secret", "secretName"))
        if parent in ("selector", "matchLabels", "labels"):
            label = ("spec", "template", "metadata", "labels", key)
            has_it = any(dig(obj, *label) == value for _, obj in self._objects(_WORKLOADS, value))
            return self._find(_WORKLOADS, value, label if has_it else _NAME)
        return None

    def _port(self, ref: ObjectRef, parent: str, key: str, port: int) -> Reference | None:
        declared = (*_POD, "containers", "*", "ports", "*", "containerPort")
        if (parent, key) == ("service", "port"):
            return self._find(["Service"], port, ("spec", "ports", "*", "port"))
        if key == "targetPort":
            return self._find(_WORKLOADS, port, declared)
        if (parent, key) == ("tcpSocket", "port"):
            own = self._find(_WORKLOADS, port, declared, only=ref)
            return own or self._find(["Service"], port, ("spec", "ports", "*", "targetPort"))
        return None

    def _namespace(self, namespace: str, kinds: Sequence[str]) -> Reference | None:
        found = self._find(kinds, namespace, _NAMESPACE)
        return found or (Reference(namespace, namespace, None) if namespace in self._foreign else None)

    def _find(
        self, kinds: Sequence[str], value: Any, pattern: FieldPath, only: ObjectRef | None = None
    ) -> Reference | None:
        """Look for the value at that field of the chart's objects. None if it is not there, or is written out."""
        # An object that names no namespace is in the release's.
        mention = "" if pattern == _NAMESPACE or isinstance(value, dict) else str(value)
        for document, obj in self._objects(kinds, mention, only):
            for path in (path for path, found in _fields(obj, pattern) if found == value):
                others = dict(_fields(self._counterpart(document), path))
                elsewhere, written = others.get(path, value), self._as_written(document, obj, path)
                if written is not None and not ACTION.search(written):
                    return None
                return Reference(value, elsewhere, self._expression(document, written, value, elsewhere))
        return None

    def _expression(self, document: _Rendered, written: str | None, value: Any, elsewhere: Any) -> str | None:
        if isinstance(value, dict):
            helper = _PASTED_HELPER.fullmatch(written or "")
            return f"{{{{ {helper[1]} | fromYaml | toJson }}}}" if helper else None
        if written and "\n" not in written:
            return _self_contained(written, self._template(document))
        if value == self._part.release.namespace and elsewhere == self._other.release.namespace:
            return "{{ .Release.Namespace }}"
        return "{{ .Release.Name }}" if elsewhere == self._other.release.helm.release else None

    def _as_written(self, document: _Rendered, obj: Object, path: FieldPath) -> str | None:
        editor = TemplateEditor(self._template(document))
        nodes = editor.objects(document.kind)
        if len(nodes) == sum(one[:2] == document[:2] for one in self._documents):
            return editor.written_at(nodes[document.number], obj, path)
        return next((editor.written_at(node, obj, path) for node in editor.likeliest(obj)), None)

    def _template(self, document: _Rendered) -> str:
        file = self._part.place / document.template
        return file.read_text(errors="replace") if file.is_file() else ""

    def _objects(
        self, kinds: Sequence[str], mention: str, only: ObjectRef | None = None
    ) -> Iterator[tuple[_Rendered, Object]]:
        for document in (one for one in self._documents if one.kind in kinds and mention in one.text):
            found = self._part.objects_in([document.text])
            yield from ((document, obj) for ref, obj in found.items() if only in (None, ref))

    def _counterpart(self, document: _Rendered) -> Object | None:
        texts = [other.text for other in self._other_documents if other[:3] == document[:3]]
        return next(iter(self._other.objects_in(texts).values()), None) if texts else None

    @cached_property
    def _documents(self) -> list[_Rendered]:
        return _numbered(self._part.render())

    @cached_property
    def _other_documents(self) -> list[_Rendered]:
        return _numbered(self._other.render())


def _numbered(texts: Sequence[str]) -> list[_Rendered]:
    """Names differ between the two renders, so documents are paired by their template and their order."""
    documents, counts = [], dict[tuple[str, str], int]()
    for text in texts:
        if (source := _SOURCE.search(text)) and (kind := _KIND.search(text)):
            key = source[1].strip(), kind[1]
            counts[key] = counts.get(key, -1) + 1
            documents.append(_Rendered(*key, counts[key], text))
    return documents


def _fields(value: Any, pattern: FieldPath, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    """A `*` in the pattern stands for each index of a list."""
    if not pattern:
        yield path, value
    elif isinstance(value, list | dict):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            if pattern[0] in (step, "*"):
                yield from _fields(inner, pattern[1:], (*path, step))


def _joined(*pieces: str | Reference) -> Reference | None:
    if all(isinstance(piece, str) for piece in pieces):
        return None
    parts = [Reference(piece, piece, piece) if isinstance(piece, str) else piece for piece in pieces]
    expressions = [part.expression for part in parts if part.expression is not None]
    return Reference(
        "".join(part.rendered for part in parts),
        "".join(part.elsewhere for part in parts),
        "".join(expressions) if len(expressions) == len(parts) else None,
    )


def _self_contained(written: str, template: str) -> str:
    """Without quotes, trim markers and the template's own variables, so that it can stand in any other text."""

    def definition(variable: re.Match[str]) -> str:
        found = re.findall(rf"\{{\{{-?\s*{re.escape(variable[0])}\s*:?=\s*(.*?)\s*-?\}}\}}", template)
        return f"({found[0]})" if len(found) == 1 else variable[0]

    def plain(action: re.Match[str]) -> str:
        code = re.sub(r"^\{\{-?\s*|(\s*\|\s*s?quote)?\s*-?\}\}$", "", action[0])
        code = re.sub(r"\$\w+", definition, code)
        return f"{{{{ {code} }}}}"

    return ACTION.sub(plain, written.strip("\"'"))
