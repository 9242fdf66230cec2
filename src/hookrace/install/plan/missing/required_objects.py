"""Lists the objects that a workload or a Certificate (the `dependent`) requires."""

from collections.abc import Iterator

from hookrace.core.kube import Object, ObjectRef, dig, namespace_of
from hookrace.install.plan.certificates.cert_manager_objects import requested_keystores
from hookrace.manifests.kinds import BUILT_IN
from hookrace.manifests.pod_templates import Reference, is_workload, pod_spec_of, references

_CREATED_BY_KUBERNETES = {
    ("ServiceAccount", "default"),
    ("ConfigMap", "kube-root-ca.crt"),
    ("PriorityClass", "system-cluster-critical"),
    ("PriorityClass", "system-node-critical"),
}
_API_GROUPS = {"PriorityClass": "scheduling.k8s.io", "RuntimeClass": "node.k8s.io"}


def requirements_of(dependent: Object) -> Iterator[Reference]:
    """Yield what a workload's pods need in order to start, or what a Certificate needs in order to be issued."""
    if is_workload(dependent):
        yield from references(pod_spec_of(dependent))
        return
    for keystore_format, keystore in requested_keystores(dig(dependent, "spec")).items():
        password = dig(keystore, "passwordSecretRef")
        if dig(password, "name"):
            keys = [str(password["key"])] if password.get("key") else []
            yield Reference("Secret", str(password["name"]), keys, f"keystores.{keystore_format}.passwordSecretRef")


def required_object(dependent: Object, requirement: Reference) -> Object:
    """Return the object that the requirement names, with only its kind, its name and its namespace."""
    kind = BUILT_IN[_API_GROUPS.get(requirement.kind, ""), requirement.kind]
    metadata = {"name": requirement.name} | ({"namespace": namespace_of(dependent)} if kind.namespaced else {})
    return {"apiVersion": kind.api_version(), "kind": kind.kind, "metadata": metadata}


def is_created_by_kubernetes(ref: ObjectRef) -> bool:
    """Return True if every namespace, or every cluster, has the object."""
    return (ref.kind, ref.name) in _CREATED_BY_KUBERNETES


def secret_ref(namespace: str, name: str) -> ObjectRef:
    return ObjectRef("", "Secret", namespace, name)


def secret_filled_by(certificate: Object) -> ObjectRef:
    return secret_ref(namespace_of(certificate), certificate["spec"]["secretName"])
