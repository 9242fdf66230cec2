"""Put objects where an install would: their namespaces, and those that are given twice."""

from collections.abc import Sequence
from dataclasses import replace

from hookrace.core.kube import Object, ObjectRef, describe, group_of, namespace_of
from hookrace.manifests.kinds import BUILT_IN, CERT_MANAGER, kind_of_crd
from hookrace.manifests.manifest import HOOK, Document

_CRD = ("apiextensions.k8s.io", "CustomResourceDefinition")


def fill_namespaces(objects: Sequence[Object], namespace: str, definitions: Sequence[Object] = ()) -> None:
    """`definitions` are the CRDs of other releases."""
    crds = [kind_of_crd(obj) for obj in (*definitions, *objects) if ObjectRef.of(obj)[:2] == _CRD]
    known = CERT_MANAGER | {(each.group, each.kind): each for each in crds} | BUILT_IN
    guessed = {(group_of(obj), obj["kind"]) for obj in objects if namespace_of(obj)}
    for obj in objects:
        key = group_of(obj), obj["kind"]
        namespaced = known[key].namespaced if key in known else key in guessed or not key[1].startswith("Cluster")
        if namespaced:
            obj["metadata"]["namespace"] = namespace_of(obj) or namespace
        else:
            obj["metadata"].pop("namespace", None)


def without_repeats(documents: list[Document], problems: list[str]) -> list[Document]:
    """As with `kubectl apply`, an object appears with its first mention and ends up as its last."""
    kept: dict[ObjectRef, Document] = {}
    for document in documents:
        key = document.ref
        first = kept.setdefault(key, document)
        if first.obj == document.obj:
            continue
        one_chart = first.origin.by_helm and first.origin.number == document.origin.number
        if one_chart and document.hooks:  # such as an account that the hooks of several events each make
            if first.hooks:
                first.obj["metadata"]["annotations"][HOOK] = ",".join(dict.fromkeys([*first.hooks, *document.hooks]))
            continue
        # Two files that disagree are more likely alternatives than one install.
        sources = {each.origin.built_by or each.file for each in (first, document)}
        if len(sources) > 1 and not one_chart and document.obj["kind"] != "Namespace":
            problems.append(
                f"{document.file}:{document.line}: {describe(document.obj)} differs from the one at "
                f"{first.file}:{first.line}. Pass only one of the two."
            )
        kept[key] = document if document.stage == first.stage else replace(document, stage=first.stage)
    return list(kept.values())
