"""The steps from paths to a manifest."""

from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

from hookrace.errors import InputError
from hookrace.kube import CONFIGURATION_KINDS, Object, describe, dig, group_of
from hookrace.subject.manifest import Document, Manifest, Webhook
from hookrace.subject.reading.arranging import fill_namespaces, in_install_order, without_repeats
from hookrace.subject.reading.builder import Parsed
from hookrace.subject.reading.cleaning import made_by_cluster, strip_server_fields, without_nulls
from hookrace.subject.reading.limits import Budget, LimitError, refuse
from hookrace.subject.reading.parsing import RENDER_ADVICE, parse
from hookrace.subject.reading.sources import Source, decode, gather
from hookrace.subject.reading.validation import NAME_ADVICE, NAMESPACE_NAME, object_problems, webhook_problems

_GIVE_UP_AFTER = 1000  # problems: past this, it is not a manifest


def read_manifests(paths: Sequence[str], namespace: str = "default", stdin: BinaryIO | None = None) -> Manifest:
    """Read an install. Raises InputError, with every problem found, if it is faulty or holds no webhook."""
    manifest = _Reader(namespace).read(paths, stdin)
    if not manifest.webhooks:
        raise InputError(_why_no_webhook(manifest, paths))
    return manifest


def read_objects(paths: Sequence[str], namespace: str = "default", stdin: BinaryIO | None = None) -> list[Document]:
    """Read any Kubernetes objects, by the same rules."""
    return list(_Reader(namespace).read(paths, stdin).documents)


class _Reader:
    def __init__(self, namespace: str) -> None:
        if not NAMESPACE_NAME.fullmatch(namespace):
            raise InputError(f"{namespace!r} is not a namespace's name. {NAME_ADVICE}")
        self.namespace = namespace
        self.budget = Budget()
        self.problems: list[str] = []
        self.webhooks: dict[int, list[Webhook]] = {}
        self.generated = 0

    def read(self, paths: Sequence[str], stdin: BinaryIO | None) -> Manifest:
        sources: list[Source] = []
        documents: list[Document] = []
        # All sizes are known before anything is parsed, so too much input is refused at once.
        for path in dict.fromkeys(paths):
            try:
                sources += gather(path, self.namespace, stdin, self.budget)
            except InputError as error:
                self._note(error)
        for source in sources:
            try:
                documents += in_install_order(list(self._documents(source)))
            except InputError as error:
                self._note(error)
        fill_namespaces([each.obj for each in documents], self.namespace)
        documents = without_repeats(documents, self.problems)
        if self.problems:
            raise refuse(self.problems)
        webhooks = [webhook for each in documents for webhook in self.webhooks.get(id(each), [])]
        return Manifest(documents, webhooks, self.namespace)

    def _note(self, error: InputError) -> None:
        if isinstance(error, LimitError):
            raise error
        self.problems.append(str(error))

    def _documents(self, source: Source) -> Iterator[Document]:
        for parsed in parse(decode(source), source.name, self.budget):
            for raw in _items(parsed.value):
                if len(self.problems) > _GIVE_UP_AFTER:
                    return
                if source.found and not (dig(raw, "apiVersion") or dig(raw, "kind")):
                    continue
                if not isinstance(raw, dict):
                    advice = RENDER_ADVICE if "{{" in str(raw) else "Remove it, or make it a comment."
                    self.problems.append(
                        f"{source.name}:{parsed.line}: {raw!r:.60} is not a Kubernetes object. {advice}"
                    )
                elif not made_by_cluster(raw) and (document := self._document(raw, source.name, parsed)):
                    yield document

    def _document(self, raw: Object, file: str, parsed: Parsed) -> Document | None:
        obj = without_nulls(raw)
        document = Document(obj, file, parsed.line_of(raw))
        if problems := object_problems(obj):
            self.problems += [f"{file}:{document.line}: {problem}" for problem in problems]
            return None
        strip_server_fields(obj)
        if not obj["metadata"].get("name"):
            self.generated += 1  # apply needs a name
            obj["metadata"]["name"] = f"{obj['metadata'].pop('generateName')}{self.generated}"
        if obj["kind"] in CONFIGURATION_KINDS and group_of(obj) == "admissionregistration.k8s.io":
            lines = [parsed.line_of(entry) for entry in raw.get("webhooks") or [] if entry is not None]
            self.webhooks[id(document)] = list(self._webhooks(document, lines))
        return document

    def _webhooks(self, document: Document, lines: list[int]) -> Iterator[Webhook]:
        names = set()
        for entry, line in zip(document.obj.get("webhooks", []), lines, strict=True):
            problems = webhook_problems(entry)
            if not problems and entry["name"] in names:
                problems = [f"{describe(document.obj)} has two webhooks named {entry['name']}. Rename one."]
            self.problems += [f"{document.file}:{line}: {problem}" for problem in problems]
            if not problems:
                names.add(entry["name"])
                yield Webhook(document, entry, line)


def _items(value: Any) -> Iterator[Any]:
    kind = str(dig(value, "kind", default=""))
    if isinstance(value, list):
        for item in value:
            yield from _items(item)
    elif kind == "List" or (kind.endswith("List") and "items" in value and not dig(value, "metadata", "name")):
        for item in _items(value.get("items")):
            if isinstance(item, dict) and kind != "List":  # the API leaves these out of a typed list's items
                item.setdefault("kind", kind.removesuffix("List"))
                item.setdefault("apiVersion", value.get("apiVersion"))
            yield item
    elif value is not None and value != {}:
        yield value


def _why_no_webhook(manifest: Manifest, paths: Sequence[str]) -> str:
    names = ", ".join("<stdin>" if path == "-" else path for path in paths) or "the input"
    if not manifest.documents:
        return f"{names}: no Kubernetes objects, so no webhook. If a command wrote this, check that it succeeded."
    for document in [*manifest.of_kind(*CONFIGURATION_KINDS), *filter(_may_register, manifest.of_kind("ClusterRole"))]:
        clue = "is empty" if document.obj["kind"] in CONFIGURATION_KINDS else "may write webhook configurations"
        return (
            f"{document.file}:{document.line}: no webhook is defined, but {describe(document.obj)} {clue}, so this "
            "probably registers its webhooks at run time. Dump them from a cluster where it runs, and pass both:\n"
            "  kubectl get mutatingwebhookconfigurations,validatingwebhookconfigurations -o yaml > webhooks.yaml\n"
            f"  hookrace check {' '.join(paths)} webhooks.yaml"
        )
    return (
        f"{names}: no webhook among {len(manifest.documents)} object(s). Include the file with the "
        "MutatingWebhookConfiguration or ValidatingWebhookConfiguration, or turn on the chart's value for it."
    )


def _may_register(role: Document) -> bool:
    rules = role.obj.get("rules")
    return isinstance(rules, list) and any(
        _has(rule, "apiGroups", "admissionregistration.k8s.io")
        and _has(rule, "resources", *(f"{kind.lower()}s" for kind in CONFIGURATION_KINDS))
        and _has(rule, "verbs", "create", "update", "patch")
        for rule in rules
    )


def _has(rule: Any, field: str, *wanted: str) -> bool:
    listed = dig(rule, field)
    return isinstance(listed, list) and any(each in listed for each in (*wanted, "*"))
