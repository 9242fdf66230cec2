"""Finds the custom kinds whose CRD an operator creates at run time, from another custom object.

Gatekeeper does so for a ConstraintTemplate, and Crossplane for a CompositeResourceDefinition. hookrace supplies such a
CRD before the install, so its cluster cannot show that an object of the kind was applied too early.
"""

from collections.abc import Iterator, Sequence

from hookrace.core.kube import dig
from hookrace.manifests.kinds import BUILT_IN_GROUPS
from hookrace.manifests.manifest import Document, Manifest


def objects_of_runtime_kinds(documents: Sequence[Document]) -> Iterator[tuple[Document, Document]]:
    """Yield each object whose kind another of the custom objects defines, together with that other object."""
    custom = [document for document in documents if document.ref.group not in BUILT_IN_GROUPS]
    sources = {kind: document for document in custom for kind in _kinds_named_in(document.obj.get("spec"))}
    crds = Manifest(documents, []).crds
    for document in custom:
        group, kind = document.ref.group, document.ref.kind
        source = sources.get((group, kind)) or sources.get(("", kind))
        if source and source.ref.kind != kind and (group, kind) not in crds:
            yield document, source


def _kinds_named_in(spec: object) -> Iterator[tuple[str, str]]:
    """Yield the group (or "") and the kind from each part of a spec that has the shape of a CRD's spec."""
    if not isinstance(spec, dict):
        return
    for field, value in spec.items():
        kind = dig(value, "kind")
        if field in ("names", "claimNames") and isinstance(kind, str):
            yield str(spec.get("group", "")), kind
        elif field in ("crd", "spec"):
            yield from _kinds_named_in(value)
