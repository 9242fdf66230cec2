"""Decides what is installed when a release has the same object more than once."""

from dataclasses import replace

from hookrace.core.kube import ObjectRef, describe
from hookrace.installers.helm.annotations import HOOK
from hookrace.manifests.manifest import Document


def without_duplicates(documents: list[Document], problems: list[str]) -> list[Document]:
    """Keep the last version of each object at the position of its first version, which matches `kubectl apply`.

    If two files define the same object differently, they are probably alternatives and not parts of one install. That
    case is appended to `problems`.
    """
    kept: dict[ObjectRef, Document] = {}
    for document in documents:
        first = kept.setdefault(document.ref, document)
        if first.obj == document.obj:
            continue
        in_same_chart = (
            first.origin.deploy_tool.installs_chart and first.origin.chart_index == document.origin.chart_index
        )
        # For example, both a pre-install and a pre-upgrade hook may create the same ServiceAccount.
        if in_same_chart and document.hooks:
            if first.hooks:
                events = dict.fromkeys([*first.hooks, *document.hooks])
                first.obj["metadata"]["annotations"][HOOK] = ",".join(events)
            continue
        in_same_source = (first.origin.rendered_from or first.file) == (document.origin.rendered_from or document.file)
        if not in_same_source and not in_same_chart and document.obj["kind"] != "Namespace":
            problems.append(
                f"{document.file}:{document.line}: {describe(document.obj)} differs from the definition of the same "
                f"object at {first.file}:{first.line}. Pass only one of the two files."
            )
        kept[document.ref] = document if document.stage == first.stage else replace(document, stage=first.stage)
    return list(kept.values())
