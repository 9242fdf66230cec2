"""Reads a release's paths into a validated Manifest, recording each document's deploy tool and source location."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, BinaryIO

from hookrace.core.errors import InputError
from hookrace.core.kube import Object, ObjectRef, annotations_of, dig, name_of
from hookrace.core.labels import SNAPSHOT
from hookrace.installers.helm.piped_output import without_helm_messages
from hookrace.installers.helm.required_values import ValuesRefused
from hookrace.installers.helm.source_comments import SourceComments
from hookrace.installers.kustomize.origins import Kustomization
from hookrace.installers.olm.bundle_reader import BundleReader
from hookrace.installers.olm.csv_queries import is_service_version
from hookrace.installers.reading.duplicate_objects import without_duplicates
from hookrace.installers.reading.sources import ReleaseSource, read_sources
from hookrace.installers.release_spec import ReleaseSpec
from hookrace.installers.render_commands import RENDERED_SUFFIX
from hookrace.installers.sources.unavailable import SourcesUnavailable
from hookrace.installers.tools import DECLARATION_READERS, tool_for_option
from hookrace.manifests.deploy_tool import SELF_REGISTRATION_TOOL
from hookrace.manifests.kinds import is_removed, served_version
from hookrace.manifests.manifest import Document, Manifest, Origin, Webhook, copy_of
from hookrace.manifests.reading.cleaning import made_by_cluster, strip_server_fields, without_nulls
from hookrace.manifests.reading.duplicate_keys import repeat_note
from hookrace.manifests.reading.limits import (
    MAX_WEBHOOKS,
    InputAllowance,
    InputProblems,
    LimitError,
    first_few_messages,
)
from hookrace.manifests.reading.namespacing import fill_namespaces
from hookrace.manifests.reading.parsed import Parsed
from hookrace.manifests.reading.parsing import RENDER_ADVICE, parse
from hookrace.manifests.reading.text_input import STDIN
from hookrace.manifests.reading.validation import (
    NAME_ADVICE,
    NAMESPACE_NAME,
    identity_problem,
    is_configuration,
    object_problems,
)

DUMP_COMMAND = "kubectl get mutatingwebhookconfigurations,validatingwebhookconfigurations -o yaml"
# Reading stops after this many problems, because such an input is probably not a manifest at all.
_MAX_PROBLEMS = 1000


def read_release(release: ReleaseSpec, stdin: BinaryIO | None = None, crds: Sequence[Object] = ()) -> Manifest:
    """Return the release's manifest, or raise one InputError that lists every problem.

    `crds` are the CRDs of the releases that are installed before this one. They determine which custom kinds are
    cluster-scoped.
    """
    all_paths = [*release.paths, *release.later_parts]
    for path in release.later_parts:
        if all_paths.count(path) > 1:
            raise InputError(f"--then {path} is given twice. Name each part of the install once.")
    if not NAMESPACE_NAME.fullmatch(release.namespace):
        raise InputError(f"{release.namespace!r} is not a valid namespace name. {NAME_ADVICE}")
    manifest = _ReleaseReader(release, stdin, crds).read()
    for stage, path in enumerate(release.later_parts, 1):
        if not any(document.stage == stage for document in manifest.documents):
            raise InputError(
                f"--then {path} contains no object that is not already in the earlier paths. "
                "Move the objects that must be installed later into this path."
            )
    has_chart = any(document.origin.deploy_tool.installs_chart for document in manifest.documents)
    if tool_for_option(release.tool).requires_chart and not has_chart:
        paths = " ".join(release.paths)
        raise InputError(f"--tool {release.tool} needs a chart, but {paths} is not a chart. Pass the chart's folder.")
    return manifest


def read_any_manifests(paths: Sequence[str], namespace: str = "default", stdin: BinaryIO | None = None) -> Manifest:
    """Read paths with default settings, such as the files of --probe and --workload."""
    return read_release(ReleaseSpec(tuple(paths), namespace), stdin)


@dataclass(frozen=True)
class _SourceContext:
    """What all objects of one source have in common."""

    file: str
    stage: int
    origin: Origin
    source_comments: SourceComments
    kustomization: Kustomization | None


class _ReleaseReader:
    """Collects the documents, notes and problems of one release."""

    def __init__(self, release: ReleaseSpec, stdin: BinaryIO | None, crds: Sequence[Object]) -> None:
        self._release = release
        self._stdin = stdin
        self._crds = crds
        self._tool = tool_for_option(release.tool)
        self._budget = InputAllowance()
        self._bundles = BundleReader(release.namespace, release.helm.kubernetes_version)
        self._problems: list[str] = []
        self._notes: list[str] = []
        self._repeated_key_notes: list[str] = []
        self._charts: list[str] = []
        self._webhooks: list[Webhook] = []  # also has the webhooks of documents that are later dropped as duplicates
        self._helm_release_count = 0
        self._generated_name_count = 0

    def read(self) -> Manifest:
        release = self._release
        stages = dict.fromkeys(release.paths, 0) | {path: stage for stage, path in enumerate(release.later_parts, 1)}
        # Read all sources before parsing any of them, so that an oversized input is rejected immediately.
        gathered = [(self._gather(path), stage) for path, stage in stages.items()]
        dump = [] if release.registered_dump_path is None else self._gather(release.registered_dump_path)
        documents: list[Document] = []
        for sources, stage in gathered:
            documents += self._read_sources(sources, stage)
        fill_namespaces([document.obj for document in documents], release.namespace, self._crds)
        documents = self._bundles.complete(documents)
        controller_objects = [document for document in documents if self._is_for_a_controller(document.obj)]
        documents = [document for document in documents if not self._is_for_a_controller(document.obj)]
        documents = without_duplicates(
            [*self._added_documents(), *documents], [] if release.build.last_definition_wins else self._problems
        )
        if release.registered_dump_path is not None:
            documents = self._with_dumped_configurations(documents, dump)
        if self._problems:
            raise InputProblems(self._problems)
        webhooks = self._webhooks_of(documents)
        if len(webhooks) > MAX_WEBHOOKS:
            raise LimitError(
                f"{webhooks[MAX_WEBHOOKS].file}: the input has {len(webhooks)} webhooks, which is over the limit of "
                f"{MAX_WEBHOOKS}. Pass only one install."
            )
        notes = [*self._notes, *first_few_messages(self._repeated_key_notes)]
        return Manifest(
            documents,
            webhooks,
            release.namespace,
            notes,
            self._charts,
            self._bundles.examples,
            controller_objects=controller_objects,
        )

    def _added_documents(self) -> list[Document]:
        origin = Origin(deploy_tool=self._tool.for_manifests)
        return [
            replace(document, obj=copy_of(document.obj), origin=origin) for document in self._release.added_documents
        ]

    def _gather(self, path: str) -> list[ReleaseSource]:
        try:
            return read_sources(path, self._release, self._stdin, self._budget)
        except InputError as error:
            self._add_problem(error)
            return []

    def _add_problem(self, error: InputError) -> None:
        """Collect the error, to report all problems together. The kinds that callers tell apart are raised at once."""
        if isinstance(error, LimitError | SourcesUnavailable | ValuesRefused):
            raise error
        self._problems.append(str(error))

    def _read_sources(self, sources: Sequence[ReleaseSource], stage: int, *, is_dump: bool = False) -> list[Document]:
        """Return the documents of one path."""
        documents: list[Document] = []
        for source in sources:
            try:
                documents += self._read_source(source, stage, is_dump)
            except InputError as error:
                self._add_problem(error)
        return self._bundles.assign_bundle_to_olm(documents)

    def _read_source(self, source: ReleaseSource, stage: int, is_dump: bool) -> Iterator[Document]:
        text = source.text()
        self._notes += source.notes
        if not source.found_in_folder or "apiVersion" in text:
            text, notes = without_helm_messages(text, source.name, self._release.namespace)
            self._notes += notes
        source_comments = SourceComments(
            text, source.chart, source.name.removesuffix(RENDERED_SUFFIX), source.added_subcharts
        )
        if is_dump:
            origin = Origin(deploy_tool=SELF_REGISTRATION_TOOL, is_from_registered_dump=True)
        else:
            origin = self._origin_of(source, source_comments)
        context = _SourceContext(source.name, stage, origin, source_comments, source.kustomization)
        for parsed in parse(text, source.name, self._budget):
            items = list(_list_items(parsed))
            if source.found_in_folder:
                items = [item for item in items if dig(item.value, "apiVersion") or dig(item.value, "kind")]
            if items:
                self._repeated_key_notes += [f"{source.name}:{repeat_note(repeat)}" for repeat in parsed.duplicate_keys]
            for item in items:
                if len(self._problems) > _MAX_PROBLEMS:
                    return
                yield from self._read_item(item, context)

    def _origin_of(self, source: ReleaseSource, source_comments: SourceComments) -> Origin:
        """Return the origin that says which tool installs the source."""
        chart = source.chart.absolute() if source.chart else None
        if source.chart:
            self._charts.append(str(source.chart))
        is_piped_from_helm = source.name == STDIN and source_comments.is_helm_output
        chart_tool = self._tool.for_charts
        if chart_tool is None or not (chart or is_piped_from_helm):
            tool = self._tool.for_manifests
            return Origin(deploy_tool=tool, chart=chart, rendered_from=source.name if chart else "")
        if not chart:
            self._notes.append(f"{STDIN} is the output of Helm, so Helm installs, upgrades and removes it.")
        number = self._helm_release_count
        self._helm_release_count += 1
        return Origin(deploy_tool=chart_tool, chart_index=number, chart=chart)

    def _read_item(self, item: Parsed, context: _SourceContext) -> list[Document]:
        """Return the documents for one YAML value: usually one, but none if skipped and several for an OLM bundle."""
        if problem := _why_not_an_object(item.value):
            self._problems.append(f"{context.file}:{item.line}: {problem}")
            return []
        if made_by_cluster(item.value):
            return []
        if is_service_version(item.value):
            expansion = self._bundles.expand(item, context.file, context.stage)
            self._problems += expansion.problems
            self._notes += expansion.notes
            self._webhooks += expansion.webhooks
            return expansion.documents
        obj = self._validated_object(item, context)
        return [] if obj is None else self._as_documents(obj, item, context)

    def _is_for_a_controller(self, obj: Object) -> bool:
        """Return True for a GitOps tool's custom resource that hookrace reads instead of installing."""
        if not self._release.build.declares_releases:
            return False
        return any(reader.configures_gitops_controller(obj) for reader in DECLARATION_READERS.values())

    def _validated_object(self, item: Parsed, context: _SourceContext) -> Object | None:
        """Return the item's object without its nulls, or None if it is invalid or would not be rendered."""
        obj: Object = without_nulls(item.value)
        if (
            is_removed(obj["apiVersion"], obj["kind"])
            and context.origin.chart
            and context.source_comments.may_use_capabilities
        ):
            # Without a cluster, `.Capabilities` reports removed API versions as served, so the chart may have chosen
            # one. The real install queries the cluster, so use the served version, or drop the object if there is none.
            version = served_version(obj["kind"])
            if not version:
                return None
            obj["apiVersion"] = version
        problems = object_problems(obj)
        self._problems += [f"{context.file}:{item.line_at(problem.path)}: {problem.text}" for problem in problems]
        return None if problems else obj

    def _as_documents(self, obj: Object, item: Parsed, context: _SourceContext) -> list[Document]:
        """Return the object's document and collect its webhooks. Return no document for a hook that never runs."""
        webhook_specs = obj.get("webhooks", []) if is_configuration(obj) else []
        origin, file, (line, *webhook_lines) = _locate(obj, webhook_specs, item, context)
        # kubectl receives the object exactly as the user wrote it, unless the object was dumped from a cluster or has
        # only a generateName.
        is_applicable_as_written = not origin.is_from_registered_dump and "uid" not in obj["metadata"] and name_of(obj)
        if origin.is_from_registered_dump:
            origin = replace(origin, owner_reference=next(iter(obj["metadata"].get("ownerReferences", [])), None))
            for spec in webhook_specs:
                # The CA of the user's cluster is not valid on the test cluster.
                spec["clientConfig"].pop("caBundle", None)
        strip_server_fields(obj)
        if not name_of(obj):  # The object has only a generateName, but an apply needs a name.
            self._generated_name_count += 1
            obj["metadata"]["name"] = f"{obj['metadata'].pop('generateName')}{self._generated_name_count}"
        stage = context.stage
        if webhook_specs and SNAPSHOT in annotations_of(obj):
            # A snapshot comes from a cluster whose webhook servers were already running, so its webhook configurations
            # are installed one stage after the servers.
            stage += 1
        document = Document(obj, file, line, stage, origin, item.value if is_applicable_as_written else None)
        if document.hooks and all(event.startswith(("test", "never")) for event in document.hooks):
            return []
        for spec, webhook_line in zip(webhook_specs, webhook_lines, strict=True):
            self._webhooks.append(Webhook(document, spec, webhook_line))
        return [document]

    def _with_dumped_configurations(self, documents: list[Document], dump: list[ReleaseSource]) -> list[Document]:
        """Add the webhook configurations from the --registered file.

        If the install already has a configuration, it keeps its position in the install order, but its content is taken
        from the --registered file.
        """
        dumped_documents = self._read_sources(dump, stage=len(self._release.later_parts) + 1, is_dump=True)
        dumped_configurations = [document for document in dumped_documents if is_configuration(document.obj)]
        if not dumped_configurations and not self._problems:
            path = self._release.registered_dump_path
            self._problems.append(
                f"--registered {path} contains no webhook configuration. Create the file with: {DUMP_COMMAND}"
            )
        by_ref = {document.ref: document for document in documents}
        for dumped in dumped_configurations:
            document_in_input = by_ref.get(dumped.ref)
            if document_in_input is None:
                by_ref[dumped.ref] = dumped
                continue
            origin = replace(
                document_in_input.origin,
                is_from_registered_dump=True,
                object_before_server_rewrote_it=document_in_input.obj,
            )
            merged = by_ref[dumped.ref] = replace(
                dumped,
                stage=document_in_input.stage,
                origin=origin,
                uncleaned_object=document_in_input.uncleaned_object,
            )
            dumped_webhooks = [webhook for webhook in self._webhooks if webhook.configuration is dumped]
            self._webhooks += [replace(webhook, configuration=merged) for webhook in dumped_webhooks]
        return list(by_ref.values())

    def _webhooks_of(self, documents: Sequence[Document]) -> list[Webhook]:
        """Return the webhooks of exactly these documents, in their order."""
        by_ref: dict[ObjectRef, list[Webhook]] = defaultdict(list)
        for webhook in self._webhooks:
            by_ref[webhook.configuration.ref].append(webhook)
        webhooks: list[Webhook] = []
        for document in documents:
            webhooks += [webhook for webhook in by_ref[document.ref] if webhook.configuration is document]
        return webhooks


def _locate(
    obj: Object, webhook_specs: Sequence[Object], item: Parsed, context: _SourceContext
) -> tuple[Origin, str, list[int]]:
    """Return an object's origin, its file, and the line numbers of the object and of each of its webhooks.

    For a rendered object, the file is its template or its kustomize resource, if that file can be found.
    """
    origin, location = context.origin, None
    webhook_names = [spec["name"] for spec in webhook_specs]
    if not origin.is_from_registered_dump and (context.source_comments.chart or origin.deploy_tool.installs_chart):
        origin = replace(origin, is_in_crds_folder=context.source_comments.is_in_crds(item.line))
        location = context.source_comments.locate(item.line, obj["kind"], webhook_names)
    elif not origin.is_from_registered_dump and context.kustomization:
        origin = replace(origin, rendered_from=context.file)
        location = context.kustomization.locate(obj["kind"], name_of(obj), webhook_names)
    if location is None:
        webhook_lines = [item.line_at(("webhooks", index)) for index in range(len(webhook_specs))]
        location = context.file, [item.line, *webhook_lines]
    return origin, *location


def _why_not_an_object(value: Any) -> str | None:
    """Return why a YAML value is not a Kubernetes object, or None if it has an apiVersion and a kind."""
    if isinstance(value, dict):
        return identity_problem(value)
    advice = RENDER_ADVICE if "{{" in str(value) else "Remove it, or make it a comment."
    noun = "text" if isinstance(value, str) else "value"
    return f"this {noun} is not a Kubernetes object. {advice}"


def _list_items(parsed: Parsed) -> Iterator[Parsed]:
    """Yield the items of a YAML list or of a Kubernetes List, at any depth. Yield any other value as it is."""
    value = parsed.value
    kind = str(dig(value, "kind", default=""))
    if isinstance(value, list):
        for child in parsed.children():
            yield from _list_items(child)
    elif kind == "List" or (kind.endswith("List") and "items" in value and not dig(value, "metadata", "name")):
        for item in _list_items(parsed.part("items")):
            if isinstance(item.value, dict) and kind != "List":
                # The API server leaves these two fields out of the items of a typed list.
                item.value.setdefault("kind", kind.removesuffix("List"))
                item.value.setdefault("apiVersion", value.get("apiVersion"))
            yield item
    elif value is not None and value != {}:
        yield parsed
