"""Decides what is installed when a release has the same object more than once."""

from dataclasses import replace

from hookrace.core.kube import ObjectRef, describe
from hookrace.installers.helm.annotations import HOOK
from hookrace.manifests.manifest import Document


def without_duplicates(documents: list[Document], problems: list[str]) -> list[Document]:
    """Keep the last version of each object, at the position of the first, as `kubectl apply` in effect does.

    Two files that disagree about an object are more likely alternatives than one install, so that adds to `problems`.
    """
    kept: dict[ObjectRef, Document] = {}
    for document in documents:
        first = kept.setdefault(document.ref, document)
        if first.obj == document.obj:
            continue
        in_same_chart = first.origin.deploy_tool.installs_chart and first.origin.number == document.origin.number
        if in_same_chart and document.hooks:  # such as a ServiceAccount that the hooks of several events each create
            if first.hooks:
                events = dict.fromkeys([*first.hooks, *document.hooks])
                first.obj["metadata"]["annotations"][HOOK] = ",".join(events)
            continue
        in_same_source = (first.origin.built_by or first.file) == (document.origin.built_by or document.file)
        if not in_same_source and not in_same_chart and document.obj["kind"] != "Namespace":
            problems.append(
                f"{document.file}:{document.line}: {describe(document.obj)} differs from the one at "
                f"{first.file}:{first.line}. Pass only one of the two."
            )
        kept[document.ref] = document if document.stage == first.stage else replace(document, stage=first.stage)
    return list(kept.values())
