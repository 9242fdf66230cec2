"""The steps from paths to a manifest."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

from hookrace.errors import InputError
from hookrace.kube import CONFIGURATION_KINDS, ObjectRef, describe, dig
from hookrace.subject.manifest import Document, Manifest, Webhook
from hookrace.subject.reading.arranging import fill_namespaces, in_install_order, without_repeats
from hookrace.subject.reading.cleaning import made_by_cluster, strip_server_fields, without_nulls
from hookrace.subject.reading.helm_output import without_helm_messages
from hookrace.subject.reading.kinds import KUBERNETES_VERSION, is_unserved
from hookrace.subject.reading.limits import Budget, LimitError, refuse, shortened
from hookrace.subject.reading.parsed import Parsed
from hookrace.subject.reading.parsing import RENDER_ADVICE, parse
from hookrace.subject.reading.repeats import repeat_note
from hookrace.subject.reading.sources import Source, decode, gather
from hookrace.subject.reading.validation import (
    NAME_ADVICE,
    NAMESPACE_NAME,
    identity_problem,
    is_configuration,
    object_problems,
)

_GIVE_UP_AFTER = 1000  # problems: past this, it is not a manifest


def read_manifests(
    paths: Sequence[str], namespace: str = "default", stdin: BinaryIO | None = None, then: Sequence[str] = ()
) -> Manifest:
    """Read an install. Raises InputError, with every problem found, if it is faulty or holds no webhook."""
    if twice := [each for each in then if [*paths, *then].count(each) > 1]:
        raise InputError(f"--then {twice[0]} is given twice. Name each part of the install once.")
    manifest = _Reader(namespace).read(paths, stdin, then)
    for stage, path in enumerate(then, 1):
        if not any(each.stage == stage for each in manifest.documents):
            raise InputError(f"--then {path} holds no object that the earlier parts lack. Move the later ones into it.")
    if not manifest.webhooks:
        raise InputError("\n".join([_why_no_webhook(manifest, paths), *manifest.notes]))
    return manifest


def read_any_manifests(paths: Sequence[str], namespace: str = "default", stdin: BinaryIO | None = None) -> Manifest:
    """Like `read_manifests`, but the input need hold no webhook."""
    return _Reader(namespace).read(paths, stdin)


class _Reader:
    def __init__(self, namespace: str) -> None:
        if not NAMESPACE_NAME.fullmatch(namespace):
            raise InputError(f"{namespace!r} is not a namespace's name. {NAME_ADVICE}")
        self.namespace = namespace
        self.budget = Budget()
        self.problems: list[str] = []
        self.notes: list[str] = []
        self.repeated_keys: list[str] = []
        self.webhooks: list[Webhook] = []
        self.generated = 0

    def read(self, paths: Sequence[str], stdin: BinaryIO | None, then: Sequence[str] = ()) -> Manifest:
        sources: list[tuple[Source, int]] = []
        documents: list[Document] = []
        # All sizes are known before anything is parsed, so too much input is refused at once.
        for path, stage in (dict.fromkeys(paths, 0) | {each: at for at, each in enumerate(then, 1)}).items():
            try:
                sources += [(each, stage) for each in gather(path, self.namespace, stdin, self.budget)]
            except InputError as error:
                self._collect(error)
        for source, stage in sources:
            try:
                documents += in_install_order(list(self._documents(source, stage)))
            except InputError as error:
                self._collect(error)
        fill_namespaces([each.obj for each in documents], self.namespace)
        documents = without_repeats(documents, self.problems)
        if self.problems:
            raise refuse(self.problems)
        notes = [*self.notes, *shortened(self.repeated_keys)]
        return Manifest(documents, self._webhooks_of(documents), self.namespace, notes)

    def _webhooks_of(self, documents: list[Document]) -> list[Webhook]:
        """Only those of the documents that were kept, in their order."""
        by_ref: dict[ObjectRef, list[Webhook]] = defaultdict(list)
        for webhook in self.webhooks:
            by_ref[webhook.configuration.ref].append(webhook)
        return [each for kept in documents for each in by_ref[kept.ref] if each.configuration is kept]

    def _collect(self, error: InputError) -> None:
        if isinstance(error, LimitError):
            raise error
        self.problems.append(str(error))

    def _documents(self, source: Source, stage: int) -> Iterator[Document]:
        text = decode(source)
        if not source.found or "apiVersion" in text:
            text, notes = without_helm_messages(text, source.name, self.namespace)
            self.notes += notes
        for parsed in parse(text, source.name, self.budget):
            items = list(_items(parsed))
            if source.found:
                items = [each for each in items if dig(each.value, "apiVersion") or dig(each.value, "kind")]
            if items:
                self.repeated_keys += [f"{source.name}:{repeat_note(each)}" for each in parsed.repeats]
            for item in items:
                if len(self.problems) > _GIVE_UP_AFTER:
                    return
                if self._is_wanted(item.value, f"{source.name}:{item.line}") and (
                    document := self._document(item, source.name, stage)
                ):
                    yield document

    def _is_wanted(self, raw: Any, place: str) -> bool:
        if not isinstance(raw, dict):
            advice = RENDER_ADVICE if "{{" in str(raw) else "Remove it, or make it a comment."
            self.problems.append(f"{place}: {raw!r:.60} is not a Kubernetes object. {advice}")
        elif problem := identity_problem(raw):
            self.problems.append(f"{place}: {problem}")
        elif is_unserved(raw["apiVersion"], raw["kind"]):
            self.notes.append(
                f"{place}: {describe(raw)} is left out, because Kubernetes {KUBERNETES_VERSION.rpartition('.')[0]} "
                f"does not serve {raw['apiVersion']} {raw['kind']} by default."
            )
        else:
            return not made_by_cluster(raw)
        return False

    def _document(self, item: Parsed, file: str, stage: int) -> Document | None:
        obj = without_nulls(item.value)
        if problems := object_problems(obj):
            self.problems += [f"{file}:{item.line_at(each.path)}: {each.text}" for each in problems]
            return None
        strip_server_fields(obj)
        if not obj["metadata"].get("name"):
            self.generated += 1  # apply needs a name
            obj["metadata"]["name"] = f"{obj['metadata'].pop('generateName')}{self.generated}"
        document = Document(obj, file, item.line, stage)
        if is_configuration(obj):
            for index, entry in enumerate(obj.get("webhooks", [])):
                self.webhooks.append(Webhook(document, entry, item.line_at(("webhooks", index))))
        return document


def _items(parsed: Parsed) -> Iterator[Parsed]:
    value = parsed.value
    kind = str(dig(value, "kind", default=""))
    if isinstance(value, list):
        for child in parsed.children():
            yield from _items(child)
    elif kind == "List" or (kind.endswith("List") and "items" in value and not dig(value, "metadata", "name")):
        for item in _items(parsed.part("items")):
            if isinstance(item.value, dict) and kind != "List":  # the API leaves these out of a typed list's items
                item.value.setdefault("kind", kind.removesuffix("List"))
                item.value.setdefault("apiVersion", value.get("apiVersion"))
            yield item
    elif value is not None and value != {}:
        yield parsed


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
