"""The steps from paths to a manifest."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, BinaryIO

from hookrace.core.errors import InputError
from hookrace.core.kube import CONFIGURATION_KINDS, Object, ObjectRef, annotations_of, describe, dig, name_of
from hookrace.core.labels import SNAPSHOT
from hookrace.installers.gitops.gitops_kinds import is_the_controllers
from hookrace.installers.helm.output import without_helm_messages
from hookrace.installers.helm.rendering import Templates
from hookrace.installers.kustomize.origins import Kustomization
from hookrace.installers.olm import bundle
from hookrace.installers.releases import Input
from hookrace.manifests.kinds import is_removed, served_version
from hookrace.manifests.manifest import Document, Manifest, Origin, ToolName, Webhook
from hookrace.manifests.rbac import registrars
from hookrace.manifests.reading.cleaning import made_by_cluster, strip_server_fields, without_nulls
from hookrace.manifests.reading.duplicate_keys import repeat_note
from hookrace.manifests.reading.limits import MAX_WEBHOOKS, Budget, LimitError, refuse, shortened
from hookrace.manifests.reading.namespacing import fill_namespaces, without_repeats
from hookrace.manifests.reading.parsed import Parsed
from hookrace.manifests.reading.parsing import RENDER_ADVICE, parse
from hookrace.manifests.reading.sources import STDIN, Source, decode, gather
from hookrace.manifests.reading.validation import (
    NAME_ADVICE,
    NAMESPACE_NAME,
    identity_problem,
    is_configuration,
    object_problems,
)

_DUMP = "kubectl get mutatingwebhookconfigurations,validatingwebhookconfigurations -o yaml"
_GIVE_UP_AFTER = 1000  # problems: past this, it is not a manifest


_BY_HELM = {None: ToolName.HELM, ToolName.HELM: ToolName.HELM, ToolName.FLUX: ToolName.FLUX_HELM}


def read_release(release: Input, stdin: BinaryIO | None = None, definitions: Sequence[Object] = ()) -> Manifest:
    """Raises InputError, with every problem found. `definitions` are the CRDs of the releases before it."""
    paths, then = release.paths, release.then
    if twice := [each for each in then if [*paths, *then].count(each) > 1]:
        raise InputError(f"--then {twice[0]} is given twice. Name each part of the install once.")
    manifest = _Reader(release, definitions).read(stdin)
    for stage, path in enumerate(then, 1):
        if not any(each.stage == stage for each in manifest.documents):
            raise InputError(f"--then {path} holds no object that the earlier parts lack. Move the later ones into it.")
    if release.tool is ToolName.HELM and not any(each.origin.by_helm for each in manifest.documents):
        raise InputError(f"--tool helm needs a chart, and {' '.join(paths)} is none. Give the chart's folder.")
    return manifest


def read_any_manifests(paths: Sequence[str], namespace: str = "default", stdin: BinaryIO | None = None) -> Manifest:
    return read_release(Input(tuple(paths), namespace), stdin)


def require_a_webhook(manifest: Manifest, paths: Sequence[str]) -> None:
    if not manifest.every_webhook:
        raise InputError("\n".join([_why_no_webhook(manifest, paths), *manifest.notes]))


class _Reader:
    def __init__(self, release: Input, definitions: Sequence[Object]) -> None:
        if not NAMESPACE_NAME.fullmatch(release.namespace):
            raise InputError(f"{release.namespace!r} is not a namespace's name. {NAME_ADVICE}")
        self.release, self.namespace, self.definitions = release, release.namespace, definitions
        self.charts: list[str] = []
        self.by_helm = 0
        self.conversions: dict[str, Object] = {}
        self.budget = Budget()
        self.problems: list[str] = []
        self.notes: list[str] = []
        self.repeated_keys: list[str] = []
        self.webhooks: list[Webhook] = []
        self.samples: list[Object] = []
        self.generated = 0

    def read(self, stdin: BinaryIO | None) -> Manifest:
        then, registered = self.release.then, self.release.registered
        stages = dict.fromkeys(self.release.paths, 0) | {each: at for at, each in enumerate(then, 1)}
        # All sizes are known before anything is parsed, so too much input is refused at once.
        parts = [(self._gather(path, stdin), stage) for path, stage in stages.items()]
        dump = [] if registered is None else self._gather(registered, stdin)
        documents = [each for sources, stage in parts for each in self._part(sources, stage)]
        fill_namespaces([each.obj for each in documents], self.namespace, self.definitions)
        documents = without_repeats(documents, self.problems)
        if registered is not None:
            documents = self._with_registered(documents, registered, dump, len(then) + 1)
        if self.problems:
            raise refuse(self.problems)
        if len(webhooks := self._webhooks_of(documents)) > MAX_WEBHOOKS:
            raise LimitError(
                f"{webhooks[MAX_WEBHOOKS].file}: the input has {len(webhooks)} webhooks, which is over the limit of "
                f"{MAX_WEBHOOKS}. Pass only one install."
            )
        notes = [*self.notes, *shortened(self.repeated_keys)]
        return Manifest(documents, webhooks, self.namespace, notes, self.charts, self.samples)

    def _gather(self, path: str, stdin: BinaryIO | None) -> list[Source]:
        try:
            return gather(path, self.release, stdin, self.budget)
        except InputError as error:
            self._collect(error)
        return []

    def _part(self, sources: list[Source], stage: int, *, dumped: bool = False) -> list[Document]:
        documents: list[Document] = []
        for source in sources:
            try:
                documents += self._documents(source, stage, dumped)
            except InputError as error:
                self._collect(error)
        made = [each for each in documents if each.origin.tool is ToolName.OLM]
        if not made:
            return documents
        # The rest of a bundle is OLM's to apply too, before what it makes itself.
        fill_namespaces([each.obj for each in documents], self.namespace)
        replaced = {each.ref for each in made}
        rest = [each for each in documents if each.origin.tool is not ToolName.OLM and each.ref not in replaced]
        for each in rest:
            if each.obj["kind"] == "CustomResourceDefinition" and name_of(each.obj) in self.conversions:
                each.obj["spec"]["conversion"] = self.conversions[name_of(each.obj)]
        return [
            *(
                each if is_configuration(each.obj) else replace(each, origin=Origin(ToolName.OLM), raw=None)
                for each in rest
            ),
            *made,
        ]

    def _with_registered(self, documents: list[Document], path: str, dump: list[Source], stage: int) -> list[Document]:
        """One that the install has too keeps its place there, with the content that the server gave it."""
        by_ref = {each.ref: each for each in documents}
        found = [each for each in self._part(dump, stage, dumped=True) if is_configuration(each.obj)]
        if not found and not self.problems:
            self.problems.append(f"--registered {path} holds no webhook configuration. Dump them with: {_DUMP}")
        for each in found:
            own = by_ref.get(each.ref)
            kept = each
            if own:
                origin = replace(own.origin, dumped=True, shipped=own.obj)
                kept = replace(each, stage=own.stage, origin=origin, raw=own.raw)
            by_ref[each.ref] = kept
            self.webhooks += [
                replace(hook, configuration=kept) for hook in self.webhooks if own and hook.configuration is each
            ]
        return list(by_ref.values())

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

    def _documents(self, source: Source, stage: int, dumped: bool) -> Iterator[Document]:
        text = self.release.build.substituted(decode(source))
        if not source.found or "apiVersion" in text:
            text, notes = without_helm_messages(text, source.name, self.namespace)
            self.notes += notes
        templates = Templates(text, source.chart)
        origin = Origin(ToolName.SERVER, dumped=True) if dumped else self._origin_of(source, templates)
        for parsed in parse(text, source.name, self.budget):
            items = list(_items(parsed))
            if source.found:
                items = [each for each in items if dig(each.value, "apiVersion") or dig(each.value, "kind")]
            if items:
                self.repeated_keys += [f"{source.name}:{repeat_note(each)}" for each in parsed.repeats]
            for item in items:
                if len(self.problems) > _GIVE_UP_AFTER:
                    return
                if not self._is_wanted(item.value, source.name, item.line):
                    continue
                if bundle.is_service_version(item.value):
                    yield from self._made_by_olm(item, source.name, stage)
                elif document := self._document(
                    item, Document({}, source.name, item.line, stage, origin), templates, source.kustomization
                ):
                    yield document

    def _origin_of(self, source: Source, templates: Templates) -> Origin:
        self.charts += [str(source.chart)] if source.chart else []
        is_helms, tool = source.chart or (source.name == STDIN and templates), self.release.tool
        chart = source.chart and source.chart.absolute()
        if not is_helms or tool not in _BY_HELM:
            plain = ToolName.KUBECTL if tool in (None, ToolName.HELM) else ToolName(str(tool))
            return Origin(plain, chart=chart, built_by=source.name if chart else "")
        if not chart:
            self.notes.append(f"{STDIN} is the output of Helm, so Helm installs, upgrades and removes it.")
        self.by_helm += 1
        return Origin(_BY_HELM[tool], self.by_helm - 1, chart)

    def _is_wanted(self, raw: Any, file: str, line: int) -> bool:
        if not isinstance(raw, dict):
            advice = RENDER_ADVICE if "{{" in str(raw) else "Remove it, or make it a comment."
            what = "text" if isinstance(raw, str) else "value"
            self.problems.append(f"{file}:{line}: this {what} is not a Kubernetes object. {advice}")
        elif problem := identity_problem(raw):
            self.problems.append(f"{file}:{line}: {problem}")
        else:
            return not made_by_cluster(raw) and not (self.release.build.declares_releases and is_the_controllers(raw))
        return False

    def _document(
        self, item: Parsed, blank: Document, templates: Templates, built: Kustomization | None
    ) -> Document | None:
        obj = without_nulls(item.value)
        if is_removed(obj["apiVersion"], obj["kind"]) and blank.origin.chart and templates.ask_capabilities:
            # With no cluster, Helm says that it has every version. The real install asks the cluster.
            if not (version := served_version(obj["kind"])):
                return None
            obj["apiVersion"] = version
        if problems := object_problems(obj):
            self.problems += [f"{blank.file}:{item.line_at(each.path)}: {each.text}" for each in problems]
            return None
        origin, file, entries = blank.origin, blank.file, obj.get("webhooks", []) if is_configuration(obj) else []
        lines = [item.line, *(item.line_at(("webhooks", at)) for at in range(len(entries)))]
        is_as_typed = not origin.dumped and "uid" not in obj["metadata"] and obj["metadata"].get("name")
        if origin.dumped:
            origin = replace(origin, owner=next(iter(obj["metadata"].get("ownerReferences", [])), None))
            for each in entries:
                each["clientConfig"].pop("caBundle", None)  # it was that cluster's
        elif templates.chart or origin.by_helm:
            origin = replace(origin, in_crds=templates.is_in_crds(item.line))
            file, lines = templates.locate(item.line, obj["kind"], [each["name"] for each in entries]) or (file, lines)
        elif built:
            origin = replace(origin, built_by=blank.file)
            file, lines = built.locate(obj["kind"], name_of(obj), [each["name"] for each in entries]) or (file, lines)
        strip_server_fields(obj)
        if not obj["metadata"].get("name"):
            self.generated += 1  # apply needs a name
            obj["metadata"]["name"] = f"{obj['metadata'].pop('generateName')}{self.generated}"
        # A snapshot is of a cluster whose servers were up.
        stage = blank.stage + bool(entries and SNAPSHOT in annotations_of(obj))
        document = Document(obj, file, lines[0], stage, origin, item.value if is_as_typed else None)
        if document.hooks and all(each.startswith(("test", "never")) for each in document.hooks):
            return None
        self.webhooks += [Webhook(document, entry, line) for entry, line in zip(entries, lines[1:], strict=True)]
        return document

    def _made_by_olm(self, item: Parsed, file: str, stage: int) -> Iterator[Document]:
        csv = without_nulls(item.value)
        if problems := object_problems(csv):
            self.problems += [f"{file}:{item.line_at(each.path)}: {each.text}" for each in problems]
            return
        self.conversions |= bundle.conversions_of(csv, self.namespace)
        self.samples += [each for each in bundle.examples_in(csv) if not identity_problem(each)]
        self.notes.append(
            f"{file}: {describe(csv)} becomes what OLM makes of it for {bundle.scope_of(csv)}. OLM itself is not run."
        )
        for obj, at in bundle.objects_of(csv, self.namespace):
            line = item.line if at is None else item.line_at(("spec", "webhookdefinitions", at))
            if problems := object_problems(obj):
                self.problems += [f"{file}:{line}: {each.text}" for each in problems]
                continue
            document = Document(obj, file, line, stage, Origin(ToolName.OLM, refused=bundle.refusal_of(csv, obj)))
            self.webhooks += [Webhook(document, each, line) for each in obj.get("webhooks", [])]
            yield document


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
    bindings = manifest.of_kind("ClusterRoleBinding")
    admins = [binding for binding in bindings if dig(binding.obj, "roleRef", "name") == "cluster-admin"]
    clues = {"ClusterRole": "may write webhook configurations", "ClusterRoleBinding": "grants cluster-admin"}
    for document in [*manifest.of_kind(*CONFIGURATION_KINDS), *registrars(manifest), *admins]:
        clue = clues.get(document.obj["kind"], "is empty")
        return (
            f"{document.file}:{document.line}: no webhook is defined, but {describe(document.obj)} {clue}, so this "
            "probably registers its webhooks at run time. Run it for real, with --pull or --image. "
            "Or dump them from a cluster where it runs, and pass both:\n"
            f"  {_DUMP} > webhooks.yaml\n"
            f"  hookrace check {' '.join(paths)} --registered webhooks.yaml"
        )
    return (
        f"{names}: no webhook among {len(manifest.documents)} object(s). Include the file with the "
        "MutatingWebhookConfiguration or ValidatingWebhookConfiguration, or turn on the chart's value for it. "
        "CRDs alone can be checked with --from."
    )
