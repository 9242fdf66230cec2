"""What the file uses but leaves to someone else to create."""

from collections.abc import Iterator
from copy import deepcopy

from hookrace.kube import Object, name_of, namespace_of
from hookrace.subject.adapt.draft import Draft
from hookrace.subject.adapt.issuers import certificates_in
from hookrace.subject.adapt.pods import pod_of, references
from hookrace.subject.reading.catalog import defined_kinds, permissive_crd, undefined_kinds
from hookrace.subject.reading.kinds import INITIAL_NAMESPACES

_BUILT_IN_PRIORITIES = ("system-cluster-critical", "system-node-critical")


def prerequisites(draft: Draft, with_pods: list[Object], early: list[Object]) -> list[Object]:
    """In the order to create them. `with_pods` are the workloads whose pods will be created. `early` comes last."""
    crds = [permissive_crd(each) for each in undefined_kinds(draft.objects(), defined_kinds(draft.manifest)).values()]
    for crd in crds:
        draft.note(crd, "added with a permissive schema, because the file holds that kind but does not define it")
    used = [*_priority_classes(draft, with_pods), *_named_by_pods(draft, with_pods)]
    for obj in used:
        draft.note(obj, "added as a placeholder, because the file uses it but does not create it")
    return [*_namespaces(draft, [*used, *early]), *crds, *used, *early]


def _namespaces(draft: Draft, first: list[Object]) -> Iterator[Object]:
    made = set(INITIAL_NAMESPACES)
    for obj in [*first, *draft.objects()]:
        if obj["kind"] == "Namespace":
            made.add(name_of(obj))
        elif (name := namespace_of(obj)) and name not in made:
            made.add(name)
            later = draft.manifest.find("Namespace", name)
            namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
            draft.note(namespace, f"created first, because {'it is needed early' if later else 'the file does not'}")
            yield deepcopy(later.obj) if later else namespace


def _priority_classes(draft: Draft, workloads: list[Object]) -> Iterator[Object]:
    known = {*_BUILT_IN_PRIORITIES, "", *map(name_of, draft.objects("PriorityClass"))}
    for name in sorted({pod_of(each).get("priorityClassName", "") for each in workloads} - known):
        yield {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": name}, "value": 0}


def _named_by_pods(draft: Draft, workloads: list[Object]) -> list[Object]:
    issued = [each for each in [*certificates_in(draft), *draft.certificates] if each["kind"] == "Certificate"]
    coming = {("Secret", namespace_of(each), each["spec"]["secretName"]) for each in issued}
    coming |= {("Secret", *each) for each in draft.self_made}
    missing: dict[tuple[str, str, str], Object] = {}
    for workload in workloads:
        namespace = namespace_of(workload)
        for kind, name, keys in references(pod_of(workload)):
            automatic = (kind, name) in (("ServiceAccount", "default"), ("ConfigMap", "kube-root-ca.crt"))
            if automatic or (kind, namespace, name) in coming or draft.manifest.find(kind, name, namespace):
                continue
            blank = {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": namespace}}
            obj = missing.setdefault((kind, namespace, name), blank)
            if keys:
                obj.setdefault("data", {}).update(dict.fromkeys(keys, ""))
    return list(missing.values())
