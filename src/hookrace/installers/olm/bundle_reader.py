"""Reads an operator bundle as the documents that OLM would create from it."""

from dataclasses import dataclass, field, replace

from hookrace.core.kube import Object, describe, name_of
from hookrace.installers.olm import bundle
from hookrace.installers.olm.csv_fields import ClusterServiceVersion
from hookrace.installers.olm.tool import OLM
from hookrace.manifests.manifest import Document, Origin, Webhook
from hookrace.manifests.reading.cleaning import without_nulls
from hookrace.manifests.reading.namespacing import fill_namespaces
from hookrace.manifests.reading.parsed import Parsed
from hookrace.manifests.reading.validation import identity_problem, is_configuration, object_problems


@dataclass
class Expansion:
    """What one ClusterServiceVersion adds to a release."""

    documents: list[Document] = field(default_factory=list)
    webhooks: list[Webhook] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


class BundleReader:
    """Expands the ClusterServiceVersions of one release."""

    def __init__(self, namespace: str) -> None:
        self._namespace = namespace
        self._conversions_by_crd: dict[str, Object] = {}
        self.examples: list[Object] = []  # the bundles' sample custom resources, which are not installed

    def expand(self, item: Parsed, file: str, stage: int) -> Expansion:
        """Return the documents that OLM generates from a ClusterServiceVersion."""
        csv = without_nulls(item.value)
        if problems := object_problems(csv, ClusterServiceVersion):
            return Expansion(problems=[f"{file}:{item.line_at(problem.path)}: {problem.text}" for problem in problems])
        self._conversions_by_crd |= bundle.crd_conversions(csv, self._namespace)
        self.examples += [example for example in bundle.example_objects(csv) if not identity_problem(example)]
        scope = "all namespaces" if bundle.watches_all_namespaces(csv) else "its own namespace"
        note = (
            f"{file}: {describe(csv)} is converted into the objects that OLM would create when installing the "
            f"operator for {scope}. OLM itself is not run."
        )
        expansion = Expansion(notes=[note])
        for obj, definition_index in bundle.generated_objects(csv, self._namespace):
            line = item.line
            if definition_index is not None:
                line = item.line_at(("spec", "webhookdefinitions", definition_index))
            if problems := object_problems(obj):
                expansion.problems += [f"{file}:{line}: {problem.text}" for problem in problems]
                continue
            origin = Origin(deploy_tool=OLM, tool_rejection_reason=bundle.rejection_reason(csv, obj))
            document = Document(obj, file, line, stage, origin)
            expansion.documents.append(document)
            expansion.webhooks += [Webhook(document, spec, line) for spec in obj.get("webhooks", [])]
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
        return [*map(self._as_applied_by_olm, other_documents), *generated]

    def _as_applied_by_olm(self, document: Document) -> Document:
        obj = document.obj
        if is_configuration(obj):
            return document  # A bundle cannot hold a webhook configuration, so the user's own tool applies it.
        if obj["kind"] == "CustomResourceDefinition" and name_of(obj) in self._conversions_by_crd:
            obj["spec"]["conversion"] = self._conversions_by_crd[name_of(obj)]
        return replace(document, origin=Origin(deploy_tool=OLM), uncleaned_object=None)
