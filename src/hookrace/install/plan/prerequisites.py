"""Placeholders for what the input uses and does not create, so that the rest of it can be tested.

They hide nothing: `missing` reports each one that a plain cluster would lack.
"""

from collections.abc import Collection, Iterator

from hookrace.core.kube import Object, ObjectRef, dig, group_of, name_of, namespace_of
from hookrace.install.plan.draft import Draft
from hookrace.install.plan.issuers import certificates_in
from hookrace.install.plan.writers import Writers
from hookrace.manifests.kinds import BUILT_IN, BUILT_IN_GROUPS, INITIAL_NAMESPACES
from hookrace.manifests.pod_templates import Reference, is_workload, pod_of, references
from hookrace.manifests.reading.required_kinds import defined_kinds, permissive_crd, undefined_kinds

_AUTOMATIC = {
    ("ServiceAccount", "default"),
    ("ConfigMap", "kube-root-ca.crt"),
    ("PriorityClass", "system-cluster-critical"),
    ("PriorityClass", "system-node-critical"),
}
_GROUPS = {"PriorityClass": "scheduling.k8s.io", "RuntimeClass": "node.k8s.io"}
_REQUIRED_FIELDS: dict[str, Object] = {"PriorityClass": {"value": 0}, "RuntimeClass": {"handler": "runc"}}
REQUIRED_NODE_TERMS = (
    "affinity",
    "nodeAffinity",
    "requiredDuringSchedulingIgnoredDuringExecution",
    "nodeSelectorTerms",
)


def prerequisites(
    draft: Draft, workloads: list[Object], last: list[Object], coming: Collection[tuple[str, str]] = ()
) -> list[Object]:
    """In the order to create them. `coming` has the namespace and name of each Secret that something else fills."""
    foreign = [each for each in draft.objects() if group_of(each) not in BUILT_IN_GROUPS]
    crds = [permissive_crd(each) for each in undefined_kinds(foreign, defined_kinds(draft.manifest)).values()]
    for crd in crds:
        draft.note(crd, "supplied with a permissive schema, because the input holds that kind but does not define it")
    used = _named_objects(draft, workloads, coming)
    for obj in used:
        draft.note(obj, "supplied as a placeholder, because the input uses it but does not create it")
    return [*_namespaces(draft, [*used, *last]), *crds, *used, *last]


def node_labels(draft: Draft) -> dict[str, str]:
    """A DaemonSet asks for no pod at all where no node has these."""
    found: dict[str, str] = {}
    for daemon_set in draft.objects("DaemonSet"):
        pod = pod_of(daemon_set)
        wanted = dict(pod.get("nodeSelector", {}))
        first_term = next(iter(dig(pod, *REQUIRED_NODE_TERMS, default=[])), None)
        for each in dig(first_term, "matchExpressions", default=[]):
            if each.get("operator") in ("In", "Exists"):
                wanted[each["key"]] = next(iter(each.get("values", [])), "")
        # The kubelet sets these itself.
        if wanted := {
            key: each for key, each in wanted.items() if not key.startswith(("kubernetes.io/", "beta.kubernetes.io/"))
        }:
            draft.note(daemon_set, f"the node gets the labels that it selects: {', '.join(wanted)}")
        found = wanted | found
    return found


def _namespaces(draft: Draft, first: list[Object]) -> Iterator[Object]:
    """One that the input creates comes early only if something that is supplied lies in it."""
    early = [namespace_of(each) for each in first]
    own = {name_of(each) for each in draft.objects("Namespace")}
    for name in dict.fromkeys([*early, *map(namespace_of, draft.objects())]):
        if name and name not in INITIAL_NAMESPACES and (name in early or name not in own):
            namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
            why = "for what is supplied in it" if name in own else "because the input does not create it"
            draft.note(namespace, f"created first, {why}")
            yield namespace


def _named_objects(draft: Draft, workloads: list[Object], coming: Collection[tuple[str, str]]) -> list[Object]:
    secrets = {*coming, *((namespace_of(each), each["spec"]["secretName"]) for each in certificates_in(draft))}
    secrets |= {(namespace_of(each.secret), name_of(each.secret)) for each in draft.certgens.values()}
    writers, placeholders = Writers(draft), dict[ObjectRef, Object]()
    for user in [*workloads, *certificates_in(draft)]:
        for needed in references_of(user):
            wanted = object_named_by(user, needed)
            ref = ObjectRef.of(wanted)
            is_coming = ref.kind == "Secret" and (ref.namespace, ref.name) in secrets
            if is_coming or is_automatic(ref) or draft.manifest.find(ref.kind, ref.name, ref.namespace, ref.group):
                continue
            # A claim needs none, since its volume becomes an empty folder.
            if ref.kind == "PersistentVolumeClaim" or writers.is_left_to_a_real_program(wanted):
                continue
            placeholder = placeholders.setdefault(ref, wanted | _REQUIRED_FIELDS.get(ref.kind, {}))
            if needed.keys:
                placeholder.setdefault("data", {}).update(dict.fromkeys(needed.keys, ""))
    return list(placeholders.values())


def references_of(obj: Object) -> Iterator[Reference]:
    """What a workload's pods cannot start without, or what a Certificate is not issued without."""
    if is_workload(obj):
        yield from references(pod_of(obj))
    for keystore in ("jks", "pkcs12"):
        password = dig(obj, "spec", "keystores", keystore, "passwordSecretRef")
        if dig(obj, "spec", "keystores", keystore, "create") and dig(password, "name"):
            keys = [str(password["key"])] if password.get("key") else []
            yield Reference("Secret", str(password["name"]), keys, f"keystores.{keystore}.passwordSecretRef")


def object_named_by(user: Object, needed: Reference) -> Object:
    """With only its kind, its name and its namespace."""
    kind = BUILT_IN[_GROUPS.get(needed.kind, ""), needed.kind]
    metadata = {"name": needed.name} | ({"namespace": namespace_of(user)} if kind.namespaced else {})
    return {"apiVersion": kind.api_version(), "kind": kind.kind, "metadata": metadata}


def is_automatic(ref: ObjectRef) -> bool:
    """True if Kubernetes itself creates the object, in every namespace or in every cluster."""
    return (ref.kind, ref.name) in _AUTOMATIC
