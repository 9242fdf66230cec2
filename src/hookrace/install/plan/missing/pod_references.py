"""What the install's pods name and cannot have: objects, their keys, ports, schedulers and nodes."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from hookrace.core.kube import Object, ObjectRef, dig, name_of, namespace_of
from hookrace.install.plan.called_ports import Route
from hookrace.install.plan.draft import Draft
from hookrace.install.plan.issuers import certificates_in
from hookrace.install.plan.model import Credentials, MissingObject
from hookrace.install.plan.names import differ_by_a_typo, nearest_name, nearest_object, title_of
from hookrace.install.plan.prerequisites import REQUIRED_NODE_TERMS, is_automatic, object_named_by, references_of
from hookrace.install.plan.writers import DATA_KINDS, Writers
from hookrace.installers.olm import bundle
from hookrace.manifests.manifest import Document
from hookrace.manifests.pod_templates import Reference, containers_of, is_workload, pod_of, port_number, references

_NEVER_STARTS = "its pods never start"
_IN_KUBE_SYSTEM = {
    "ServiceAccount": ("kube-proxy", "coredns"),
    "ConfigMap": ("extension-apiserver-authentication", "kube-proxy", "coredns", "kubeadm-config", "kubelet-config"),
}
_NODE_LABELS = {
    "kubernetes.io/os": ("linux", "windows"),
    "kubernetes.io/arch": ("amd64", "arm64", "arm", "ppc64le", "s390x", "386", "riscv64"),
}
_ISSUED_KEYS = ("tls.crt", "tls.key", "ca.crt")


def missing(draft: Draft, writers: Writers, served: Sequence[tuple[Route, Credentials]]) -> Iterator[MissingObject]:
    objects = _NamedObjects(draft, writers, served)
    for workload in filter(_asks_for_pods, draft.manifest.documents):
        for needed in references(pod_of(workload.obj)):
            yield from objects.missing(workload, needed)
        yield from _probe_ports(workload)
        yield from _nodes(workload)
        yield from _scheduler(draft, workload)
    for certificate in draft.manifest.of_kind("Certificate"):
        for needed in references_of(certificate.obj):
            for absent in objects.missing(certificate, needed):
                yield replace(absent, effect="it is never issued")


def _asks_for_pods(document: Document) -> bool:
    is_a_test = bool(document.hooks) and all(hook.startswith("test") for hook in document.hooks)
    is_off = dig(document.obj, "spec", "replicas") == 0 or dig(document.obj, "spec", "suspend")
    return is_workload(document.obj) and not is_a_test and not is_off


class _NamedObjects:
    def __init__(self, draft: Draft, writers: Writers, served: Sequence[tuple[Route, Credentials]]) -> None:
        self._draft, self._writers = draft, writers
        self._issued = {_secret(namespace_of(obj), obj["spec"]["secretName"]): obj for obj in certificates_in(draft)}
        # The finding wrong-certificate explains a source that is "missing", and OLM makes its own certificates.
        self._explained = {ObjectRef.of(certgen.secret) for certgen in draft.certgens.values()} | {
            _secret(route.namespace, credentials.secret)
            for route, credentials in served
            if credentials.source == "missing" or not route.workload.is_in_the_files
        }
        self._filled_at_run_time = {
            _secret(route.namespace, credentials.secret)
            for route, credentials in served
            if credentials.source != "static"
        }

    def missing(self, workload: Document, needed: Reference) -> Iterator[MissingObject]:
        wanted = object_named_by(workload.obj, needed)
        ref, manifest = ObjectRef.of(wanted), self._draft.manifest
        is_from_olm = not workload.is_in_the_files and ref.name in _mounted_by_olm(workload)
        if is_from_olm or self._is_provided(ref) or self._writers.is_a_product(wanted):
            return
        if certificate := self._issued.get(ref):
            if not certificate["spec"].keys() & {"keystores", "additionalOutputFormats"}:
                yield from _keys(workload, needed, ref, _ISSUED_KEYS)
        elif found := manifest.find(ref.kind, ref.name, ref.namespace, ref.group):
            keys = [key for field in ("data", "stringData", "binaryData") for key in found.obj.get(field, {})]
            if not set(needed.keys) <= set(keys) and not self._is_filled_later(found.obj):
                yield from _keys(workload, needed, ref, keys)
        elif not self._writers.may_create(wanted) or self._is_misspelt(ref):
            yield MissingObject(title_of(ref), workload, needed.field, _NEVER_STARTS, self._nearest(ref))

    def _is_provided(self, ref: ObjectRef) -> bool:
        is_the_systems = ref.namespace == "kube-system" and ref.name in _IN_KUBE_SYSTEM.get(ref.kind, ())
        return is_the_systems or is_automatic(ref) or ref in self._explained or ref in self._claims_of_stateful_sets

    def _is_filled_later(self, obj: Object) -> bool:
        is_a_token = obj.get("type") == "kubernetes.io/service-account-token"
        return is_a_token or ObjectRef.of(obj) in self._filled_at_run_time or self._writers.may_update(obj)

    def _is_misspelt(self, ref: ObjectRef) -> bool:
        """True if the input has an object of nearly that name which no pod uses. Then no program is meant to."""
        beside = [other for other in self._unused if (other.kind, other.namespace) == (ref.kind, ref.namespace)]
        return any(differ_by_a_typo(other.name, ref.name) for other in beside)

    def _nearest(self, ref: ObjectRef) -> str:
        issued = [secret for secret in self._issued if ref.kind == "Secret" and differ_by_a_typo(secret.name, ref.name)]
        return title_of(issued[0]) if issued else nearest_object(self._draft.manifest, ref)

    @cached_property
    def _unused(self) -> set[ObjectRef]:
        workloads = filter(is_workload, self._draft.objects())
        used = {ObjectRef.of(object_named_by(obj, needed)) for obj in workloads for needed in references(pod_of(obj))}
        return {*map(ObjectRef.of, self._draft.objects(*DATA_KINDS)), *self._issued} - used

    @cached_property
    def _claims_of_stateful_sets(self) -> set[ObjectRef]:
        """Those of each first replica, and the templates' own names, which take the place of volumes so named."""
        return {
            ObjectRef("", "PersistentVolumeClaim", namespace_of(obj), name)
            for obj in self._draft.objects("StatefulSet")
            for template in dig(obj, "spec", "volumeClaimTemplates", default=[])
            for name in (name_of(template), f"{name_of(template)}-{name_of(obj)}-0")
        }


def _mounted_by_olm(workload: Document) -> list[str]:
    volumes = dig(workload.obj, "spec", "template", "spec", "volumes", default=[])
    return [dig(volume, "secret", "secretName") for volume in volumes if volume.get("name") == bundle.VOLUME]


def _secret(namespace: str, name: str) -> ObjectRef:
    return ObjectRef("", "Secret", namespace, name)


def _keys(workload: Document, needed: Reference, ref: ObjectRef, present: Sequence[str]) -> Iterator[MissingObject]:
    for key in needed.keys:
        if key not in present:
            title, nearest = f"key {key} of {title_of(ref)}", nearest_name(key, present)
            yield MissingObject(title, workload, needed.field, _NEVER_STARTS, nearest, frozenset([workload.ref]))


def _probe_ports(workload: Document) -> Iterator[MissingObject]:
    """The kubelet cannot run such a probe. It only ignores a liveness probe that it cannot run."""
    for container in containers_of(pod_of(workload.obj)):
        declared = [port["name"] for port in container.get("ports", []) if port.get("name")]
        for probe in ("startupProbe", "readinessProbe"):
            port = dig(container, probe, "httpGet", "port") or dig(container, probe, "tcpSocket", "port")
            if isinstance(port, str) and not port_number(container, port):
                yield MissingObject(
                    f"port {port} of container {container['name']} in {title_of(workload.ref)}",
                    workload,
                    f"containers[{container['name']}].{probe}",
                    "its pods never get Ready",
                    nearest_name(port, declared),
                    frozenset([workload.ref]),
                )


def _nodes(workload: Document) -> Iterator[MissingObject]:
    pod = pod_of(workload.obj)
    impossible = [
        ("nodeSelector", key, value) for key, value in pod.get("nodeSelector", {}).items() if not _can_have(key, value)
    ]
    terms = [_impossible_in(term) for term in dig(pod, *REQUIRED_NODE_TERMS, default=[])]
    if terms and all(terms):  # a node must match only one of them
        impossible += [("affinity.nodeAffinity", key, value) for key, value in terms[0]]
    # Other pods lose their selector as they are created. A DaemonSet creates none.
    unready = frozenset([workload.ref] if workload.ref.kind == "DaemonSet" else [])
    for field, key, value in impossible:
        nearest = nearest_name(value.lower(), _NODE_LABELS[key.removeprefix("beta.")])
        title = f"Node with the label {key}={value}"
        yield MissingObject(title, workload, field, "its pods are never scheduled", f"{key}={nearest}", unready)


def _impossible_in(term: Object) -> list[tuple[str, str]]:
    return [
        (expression["key"], values[0])
        for expression in term.get("matchExpressions", [])
        if expression.get("operator") == "In" and (values := expression.get("values"))
        if not any(_can_have(expression.get("key", ""), value) for value in values)
    ]


def _can_have(label: str, value: str) -> bool:
    return value in _NODE_LABELS.get(label.removeprefix("beta."), [value])


def _scheduler(draft: Draft, workload: Document) -> Iterator[MissingObject]:
    """One that the input runs has its name in its arguments or in its configuration file."""
    name = pod_of(workload.obj).get("schedulerName") or "default-scheduler"
    if name == "default-scheduler":
        return
    settings = [obj.get("data") for obj in draft.objects("ConfigMap")]
    settings += [pod_of(obj)["containers"] for obj in draft.objects() if is_workload(obj) and obj is not workload.obj]
    if name not in json.dumps(settings, default=str):
        effect = "its pods are never scheduled"
        yield MissingObject(f"scheduler {name}", workload, "schedulerName", effect, "default-scheduler")
