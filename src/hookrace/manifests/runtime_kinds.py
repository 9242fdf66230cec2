"""Finds the custom kinds whose CRD an operator creates at run time, from another custom object.

Gatekeeper does so for a ConstraintTemplate, and Crossplane for a CompositeResourceDefinition. hookrace supplies such a
CRD before the install, so its cluster cannot show that an object of the kind was applied too early.
"""

from collections.abc import Iterator, Sequence

from hookrace.core.kube import Object, dig
from hookrace.manifests.kinds import BUILT_IN_GROUPS
from hookrace.manifests.manifest import Document

# Where a custom object holds the spec of a CRD.
_PATHS_OF_A_CRD_SPEC = (("spec", "crd", "spec"), ("spec",))
_FIELDS_WITH_NAMES = ("names", "claimNames")


def definitions_by_kind(documents: Sequence[Document]) -> dict[tuple[str, str], Document]:
    """Map each group and kind that the documents use to the custom object among them that defines it, if any."""
    used = {(document.ref.group, document.ref.kind) for document in documents}
    definitions = {}
    for document in documents:
        if document.ref.group in BUILT_IN_GROUPS:
            continue
        for stated_group, defined_kind in _kinds_described_in(document.obj):
            for group, kind in used:
                # An operator that lets nobody choose the group uses one beside its own.
                is_sibling_group = group.partition(".")[2] == document.ref.group.partition(".")[2]
                is_defined = kind == defined_kind and (group == stated_group if stated_group else is_sibling_group)
                if is_defined and kind != document.ref.kind:
                    definitions[group, kind] = document
    return definitions


def objects_of_runtime_kinds(documents: Sequence[Document]) -> Iterator[tuple[Document, Document]]:
    """Yield each object whose kind another of the objects defines, together with that other object."""
    definitions = definitions_by_kind(documents)
    for document in documents:
        if definition := definitions.get((document.ref.group, document.ref.kind)):
            yield document, definition


def _kinds_described_in(obj: Object) -> Iterator[tuple[object, object]]:
    for path in _PATHS_OF_A_CRD_SPEC:
        for field in _FIELDS_WITH_NAMES:
            if kind := dig(obj, *path, field, "kind"):
                yield dig(obj, *path, "group"), kind
