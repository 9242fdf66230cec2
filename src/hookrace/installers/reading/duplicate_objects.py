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
        if in_same_chart and (first.hooks or document.hooks):
            kept[document.ref] = _version_after_helm_install(first, document)
            continue
        in_same_source = (first.origin.rendered_from or first.file) == (document.origin.rendered_from or document.file)
        if not in_same_source and not in_same_chart and document.obj["kind"] != "Namespace":
            problems.append(
                f"{document.file}:{document.line}: {describe(document.obj)} differs from the definition of the same "
                f"object at {first.file}:{first.line}. Pass only one of the two files."
            )
        kept[document.ref] = document if document.stage == first.stage else replace(document, stage=first.stage)
    return list(kept.values())


def _version_after_helm_install(first: Document, second: Document) -> Document:
    """Return the version that `helm install` writes last. At least one of the two versions is a hook.

    A chart may, for example, register a webhook without rules, and replace it in a post-install hook.
    """
    last, other = (second, first) if _step_of_helm_install(second) > _step_of_helm_install(first) else (first, second)
    # `last` is changed in place, because its webhooks refer to it.
    if last.hooks and other.hooks:
        # For example, both a pre-install and a pre-upgrade hook may create the same ServiceAccount.
        last.obj["metadata"]["annotations"][HOOK] = ",".join(dict.fromkeys([*first.hooks, *second.hooks]))
    elif last.hooks:  # The object still belongs to the release, so `helm uninstall` deletes it.
        last.obj["metadata"] = other.obj["metadata"]
    return last


def _step_of_helm_install(document: Document) -> int:
    """Return 0 for a hook that an install does not run. Otherwise, a higher step is written later."""
    if "post-install" in document.hooks:
        return 3
    if not document.hooks:
        return 2
    return 1 if "pre-install" in document.hooks else 0
