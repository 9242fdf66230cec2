"""One probe: its object, whom it reaches and whom it speaks for."""

from copy import deepcopy
from dataclasses import replace

from hookrace.core.events import Audience
from hookrace.core.kube import (
    NAME_LABEL,
    Object,
    annotations_of,
    describe,
    group_of,
    labels_of,
    name_of,
    namespace_of,
    version_of,
)
from hookrace.install.probes.builtin import built_in_body
from hookrace.install.probes.callers import ADMIN, API_SERVER, real_caller
from hookrace.install.probes.conditions import caller_for, condition_results, meet_conditions
from hookrace.install.probes.custom import custom_bodies, own_bodies
from hookrace.install.probes.probe import Caller, Probe
from hookrace.install.probes.probe_namespaces import PLAIN, Namespaces
from hookrace.install.probes.subresource_requests import REVIEWS, body_of
from hookrace.install.probes.targets import Target, Targets
from hookrace.machine import pod_image
from hookrace.manifests.manifest import Document, Manifest, Webhook, converted_versions
from hookrace.manifests.pod_templates import is_workload
from hookrace.manifests.selectors import labels_matching, requirements, webhook_matches

SYSTEM_NAMESPACES = ("kube-system", "kube-node-lease")
# Outside namespaces, and needed for a node to join, and for kubelets and aggregated APIs to know their callers.
SYSTEM_KINDS = ("Node", "CertificateSigningRequest", *REVIEWS)
GENERATED_NAME = f"{PLAIN}-object"


class Maker:
    def __init__(self, manifest: Manifest, targets: Targets) -> None:
        self._manifest, self._targets = manifest, targets
        self.namespaces = Namespaces(manifest)
        self._names: dict[str, str] = {}

    def aimed(self, webhook: Webhook, target: Target) -> Probe | None:
        """A probe that does what the webhook's selectors and conditions ask, if one can."""
        selectors = [webhook.spec.get("objectSelector")]
        namespace: str | None = ""
        if target.kind.namespaced:
            namespace = self.namespaces.matching(webhook.spec.get("namespaceSelector"))
        elif target.kind.kind == "Namespace":
            selectors.append(webhook.spec.get("namespaceSelector"))
        needs = [{"key": k, "operator": o, "values": v} for each in selectors for k, o, v in requirements(each)]
        labels = labels_matching({"matchExpressions": needs})
        if labels is None or namespace is None:
            return None
        plain = self._objects(target, namespace, labels)
        caller = caller_for(webhook, target, plain[0])
        objects = [meet_conditions(webhook, target, each, caller) for each in plain]
        if caller == real_caller(target, plain[0]):  # which may go by the object's name
            caller = real_caller(target, objects[0])
        opted_in = bool(labels) or objects != plain or caller != real_caller(target, objects[0])
        probe = self._probe(target, objects, opted_in, caller)
        return probe if webhook.key in probe.aimed_at else None

    def plain(self, target: Target, namespace: str) -> Probe:
        """A request from someone who has never heard of the webhook."""
        objects = self._objects(target, namespace if target.kind.namespaced else "", {})
        return self._probe(target, objects, False, real_caller(target, objects[0]))

    def of_the_api_server(self, target: Target, namespace: str, name: str) -> Probe:
        obj = self._objects(target, namespace, {})[0]
        obj["metadata"]["name"] = name or name_of(obj)
        which = f" {name}" if name else f" in {namespace}" if namespace else ""
        label = f"{target.operation.lower()} {target.kind.kind}{which}, as the API server"
        reached = self._reached(target, obj, API_SERVER)
        return Probe(
            label, target.operation, obj, "", "system", reached, caller=API_SERVER, resource=target.kind.plural
        )

    def traveller(self, target: Target) -> Probe:
        """The user's own forms first, and then the fullest, which have the most to lose."""
        forms = self._objects(target, PLAIN if target.kind.namespaced else "", {}, "traveller")
        own = len(own_bodies(self._manifest, target.kind, target.version)[:2])
        forms[own:] = sorted(forms[own:], key=lambda each: -len(repr(each)))
        return self._probe(target, forms, False, ADMIN)

    def given(self, document: Document) -> list[Probe]:
        """A user's object, as a dry-run creation. It is really created only for a webhook that takes no creation."""
        obj = deepcopy(document.obj)
        kind = self._targets.kinds[group_of(obj), obj["kind"]]
        # The file was read without the install's CRDs, so its scope was a guess.
        if kind.namespaced:
            obj["metadata"].setdefault("namespace", self._manifest.namespace)
        else:
            obj["metadata"].pop("namespace", None)
        probes = [self._given(Target(kind, version_of(obj), "CREATE"), obj, document)]
        if is_workload(obj):
            return probes
        for operation in ("UPDATE", "DELETE"):
            probe = self._given(Target(kind, version_of(obj), operation), obj, document)
            if set(probe.aimed_at) - {key for each in probes for key in each.aimed_at}:
                probes.append(probe)
        return probes

    def _given(self, target: Target, obj: Object, document: Document) -> Probe:
        bare = obj | {"metadata": {"name": PLAIN, **({"namespace": PLAIN} if target.kind.namespaced else {})}}
        predicted = self._reached(target, obj, ADMIN)
        opted_in = bool(predicted) and not set(predicted) & set(self._reached(target, bare, ADMIN))
        audience = "own" if opted_in or not predicted else self._audience(target, obj, False, ordinary=True)
        label = f"{target.operation.lower()} {describe(obj)}"
        label += f" from {document.file}:{document.line}" if document.file else ""
        # The server fills in defaults before it tries the conditions, so its counters decide about those.
        aimed_at = self._reached(target, obj, None)
        return Probe(label, target.operation, obj, "", audience, aimed_at, given=True, resource=target.kind.plural)

    def _objects(self, target: Target, namespace: str, labels: dict[str, str], use: str = "") -> list[Object]:
        # Each request has a name of its own, so that one's real object never collides with another's dry run.
        request = repr((target, namespace, labels, use))
        name = self._names.setdefault(request, f"{GENERATED_NAME}-{len(self._names) + 1}")
        kind, labels = target.kind, dict(labels)
        if kind.kind == "Namespace":
            name = labels.pop(NAME_LABEL, name)
        if target.custom:
            bodies = custom_bodies(self._manifest, kind, target.version, name)
        else:
            bodies = [built_in_body(kind, name, namespace, pod_image.name())]
        objects: list[Object] = []
        for body in bodies:
            metadata = {"name": name_of(body) or name, "namespace": namespace, "labels": dict(labels)}
            obj = {"apiVersion": kind.api_version(target.version), "kind": kind.kind} | body
            obj["metadata"] = {key: value for key, value in metadata.items() if value and kind.kind not in REVIEWS}
            if obj not in objects:
                objects.append(obj)
        return objects

    def _probe(self, target: Target, objects: list[Object], opted_in: bool, caller: Caller) -> Probe:
        obj = objects[0]
        label = f"{target.operation.lower()} {self._targets.called(target.kind)}"
        label += f"/{target.subresource}" if target.subresource else ""
        label += (
            f" ({obj['apiVersion']})"
            if (target.custom and ".hookrace.dev/" not in obj["apiVersion"]) or obj["kind"] == "Event"
            else ""
        )
        label += f" in {_spoken(namespace_of(obj))}" if namespace_of(obj) else ""
        if marks := labels_of(obj) | annotations_of(obj):
            label += " with " + ",".join(f"{key}={value}" for key, value in marks.items())
        audience = self._audience(target, obj, opted_in, ordinary=namespace_of(obj) in ("", PLAIN))
        if caller != real_caller(target, obj):
            label += f" as {caller.username}"
        probe = Probe(label, target.operation, obj, target.subresource, audience, self._reached(target, obj, caller))
        return replace(
            probe, alternatives=objects[1:], caller=None if caller == ADMIN else caller, resource=target.kind.plural
        )

    def _audience(self, target: Target, obj: Object, opted_in: bool, ordinary: bool) -> Audience:
        if target.custom or opted_in:
            return "own"
        if namespace_of(obj) in SYSTEM_NAMESPACES or obj["kind"] in SYSTEM_KINDS:
            return "system"
        homes = {each.service.namespace for each in self._manifest.webhooks if each.service} - {"default"}
        return "bystander" if ordinary and namespace_of(obj) not in homes else "own"

    def _reached(self, target: Target, obj: Object, caller: Caller | None) -> list[str]:
        """Without a caller, by rules and selectors alone."""
        labels = labels_of(body_of(obj, target.subresource))
        labels = labels | ({NAME_LABEL: name_of(obj)} if obj["kind"] == "Namespace" else {})
        request = target.request(labels, self.namespaces.labels(namespace_of(obj)))
        crd = self._manifest.crds.get((target.kind.group, target.kind.kind))
        converting = [
            each.key
            for each in self._manifest.conversions
            if each.configuration.obj is crd and target.version in converted_versions(each.configuration.obj)
        ]
        admitting = [
            each.key
            for each in self._manifest.webhooks
            if webhook_matches(each.spec, request)
            and (caller is None or False not in condition_results(each, target, obj, caller))
        ]
        return [*admitting, *converting]


def _spoken(namespace: str) -> str:
    if namespace == PLAIN:
        return "an ordinary namespace"
    return "a namespace that opts in" if namespace.startswith(PLAIN) else namespace
