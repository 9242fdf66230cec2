"""Reads an operator bundle as the documents that OLM would create from it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from hookrace.core.kube import Object, describe, dig, name_of, reference
from hookrace.installers.olm import csv_queries, refusals
from hookrace.installers.olm.bundle_folder import bundle_folder_of, declares_dependencies
from hookrace.installers.olm.csv_fields import ClusterServiceVersion
from hookrace.installers.olm.generated_objects import crd_conversions, generated_objects
from hookrace.installers.olm.olm_v1 import refused_by_olm_v1
from hookrace.installers.olm.tool import OLM
from hookrace.manifests.manifest import Document, Origin, Webhook
from hookrace.manifests.reading.cleaning import without_nulls
from hookrace.manifests.reading.namespacing import fill_namespaces
from hookrace.manifests.reading.parsed import Parsed
from hookrace.manifests.reading.validation import identity_problem, is_configuration, object_problems

_CRD = "CustomResourceDefinition"


@dataclass
class Expansion:
    """What one ClusterServiceVersion adds to a release."""

    documents: list[Document] = field(default_factory=list)
    webhooks: list[Webhook] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Operator:
    """A ClusterServiceVersion and the documents that were generated from it."""

    csv: Object
    documents: Sequence[Document]

    @property
    def first_deployment(self) -> Document:
        """The document at which a refusal of the whole bundle is reported."""
        return next(document for document in self.documents if document.ref.kind == "Deployment")


class BundleReader:
    """Expands the ClusterServiceVersions of one release."""

    def __init__(self, namespace: str, kubernetes_version: str) -> None:
        self._namespace = namespace
        self._kubernetes_version = kubernetes_version
        self._operators: list[_Operator] = []
        self.examples: list[Object] = []  # the bundles' sample custom resources, which are not installed

    def expand(self, item: Parsed, file: str, stage: int) -> Expansion:
        """Return the documents that OLM generates from a ClusterServiceVersion."""
        csv = without_nulls(item.value)
        if problems := object_problems(csv, ClusterServiceVersion):
            return Expansion(problems=[f"{file}:{item.line_at(problem.path)}: {problem.text}" for problem in problems])
        self.examples += [example for example in csv_queries.example_objects(csv) if not identity_problem(example)]
        if not csv_queries.deployment_entries(csv):
            text = f"{file}:{item.line}: {describe(csv)} has no spec.install.spec.deployments"
            if csv_queries.webhook_definitions(csv) or bundle_folder_of(file):
                return Expansion(problems=[f"{text}, so OLM runs no operator. Pass a generated bundle."])
            return Expansion(notes=[f"{text}, so it is taken for the template of a bundle, and is left out."])
        if mistyped := list(_deployment_problems(csv, item, file)):
            return Expansion(problems=mistyped)
        expansion = Expansion(notes=list(self._notes(csv, file)))
        for obj, index in generated_objects(csv, self._namespace):
            line = item.line if index is None else item.line_at(("spec", "webhookdefinitions", index))
            if problems := object_problems(obj):
                expansion.problems += [f"{file}:{line}: {problem.text}" for problem in problems]
                continue
            reason = "" if index is None else _joined(refusals.definition_refusals(csv, index))
            document = Document(obj, file, line, stage, Origin(deploy_tool=OLM, tool_rejection_reason=reason))
            expansion.documents.append(document)
            expansion.webhooks += [Webhook(document, spec, line) for spec in obj.get("webhooks", [])]
        if not expansion.problems:
            self._operators.append(_Operator(csv, expansion.documents))
        return expansion

    def assign_bundle_to_olm(self, documents: list[Document]) -> list[Document]:
        """If some documents were generated from a ClusterServiceVersion, make OLM the deploy tool of the others too.

        The bundle's other documents are moved to the front, because OLM applies them before the generated objects.
        """
        generated = [document for document in documents if document.origin.deploy_tool == OLM]
        if not generated:
            return documents
        fill_namespaces([document.obj for document in documents], self._namespace)
        generated_refs = {document.ref for document in generated}
        other_documents = [document for document in documents if document.ref not in generated_refs]
        return [*map(_as_applied_by_olm, other_documents), *generated]

    def complete(self, documents: list[Document]) -> list[Document]:
        """Add the conversion webhooks and the refusals that depend on other documents, once all paths are read."""
        for operator in self._operators:
            conversions = crd_conversions(operator.csv, self._namespace)
            deployment, reason = operator.first_deployment, _joined(self._bundle_refusals(operator, documents))
            refused = replace(deployment, origin=replace(deployment.origin, tool_rejection_reason=reason))
            documents = [
                refused if document is deployment else _with_conversion(document, conversions) for document in documents
            ]
        return documents

    def _notes(self, csv: Object, file: str) -> Iterator[str]:
        targets = csv_queries.target_namespaces(csv, self._namespace)
        scope = "its own namespace" if targets == [self._namespace] else " and ".join(targets) or "all namespaces"
        yield (
            f"{file}: the ClusterServiceVersion is converted into the objects that OLM v0 would create to install the "
            f"operator for {scope}. OLM itself is not run."
        )
        if required := csv_queries.required_apis(csv):
            yield f"{file}: OLM installs the operator only if a catalog or the cluster has {', '.join(required)}."
        folder = bundle_folder_of(file)
        has_dependencies_file = folder is not None and declares_dependencies(folder)
        if refused := _joined(refused_by_olm_v1(csv, has_dependencies_file=has_dependencies_file)):
            yield f"{file}: OLM v1, which is not simulated, would refuse this bundle for: {refused}."

    def _bundle_refusals(self, operator: _Operator, documents: Sequence[Document]) -> Iterator[str]:
        csv, folder = operator.csv, bundle_folder_of(operator.first_deployment.file)
        yield from refusals.csv_refusals(csv, self._kubernetes_version)
        for index, definition in enumerate(csv_queries.webhook_definitions(csv)):
            if definition["type"] == "ConversionWebhook":  # The other types have a configuration to be refused at.
                yield from refusals.definition_refusals(csv, index)
        for document in operator.documents:
            if document.ref.kind == "Service":
                yield from refusals.service_refusals(document.obj)
        crds = {document.ref.name: document.obj for document in documents if document.ref.kind == _CRD}
        if folder or crds:  # Otherwise the user has passed the ClusterServiceVersion without the rest of its bundle.
            yield from refusals.owned_crd_refusals(csv, crds)
        if folder:
            generated = {document.ref for other in self._operators for document in other.documents}
            shipped = [document for document in documents if document.ref not in generated]
            yield from refusals.unsupported_kind_refusals(
                [document.obj for document in shipped if bundle_folder_of(document.file) == folder]
            )


def _deployment_problems(csv: Object, item: Parsed, file: str) -> Iterator[str]:
    """Check each Deployment as it is written, because generating the objects reads and edits its pod template."""
    for index, entry in enumerate(csv_queries.deployment_entries(csv)):
        for problem in object_problems(reference("apps/v1", "Deployment", entry["name"]) | {"spec": entry["spec"]}):
            line = item.line_at(("spec", "install", "spec", "deployments", index, *problem.path))
            yield f"{file}:{line}: {problem.text}"


def _as_applied_by_olm(document: Document) -> Document:
    if is_configuration(document.obj):
        return document  # A bundle cannot hold a webhook configuration, so the user's own tool applies it.
    return replace(document, origin=Origin(deploy_tool=OLM), uncleaned_object=None)


def _with_conversion(document: Document, conversions: dict[str, Object]) -> Document:
    crd = document.obj
    if crd["kind"] != _CRD or name_of(crd) not in conversions:
        return document
    is_added = dig(crd, "spec", "conversion", "strategy") != "Webhook"
    return replace(
        document,
        obj=crd | {"spec": crd["spec"] | {"conversion": conversions[name_of(crd)]}},
        origin=replace(document.origin, tool_adds_conversion_webhook=is_added),
        uncleaned_object=None,
    )


def _joined(reasons: Iterable[str]) -> str:
    return "; ".join(dict.fromkeys(reasons))
