"""One probe: its object, whom it reaches and whom it speaks for."""

from copy import deepcopy

from hookrace.events import Audience
from hookrace.kube import (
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
from hookrace.machine import pod_image
from hookrace.subject.manifest import Document, Manifest, Webhook
from hookrace.subject.probes.builtin import built_in_body
from hookrace.subject.probes.conditions import condition_results, meet_conditions
from hookrace.subject.probes.custom import custom_bodies
from hookrace.subject.probes.namespaces import PLAIN, Namespaces
from hookrace.subject.probes.probe import Probe
from hookrace.subject.probes.targets import Target, Targets
from hookrace.subject.selectors import labels_matching, requirements, webhook_matches

SYSTEM_NAMESPACES = ("kube-system", "kube-node-lease")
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
        objects = [meet_conditions(webhook, target, each) for each in plain]
        opted_in = bool(labels) or objects != plain
        probe = self._probe(target, objects, opted_in)
        return probe if webhook.key in probe.aimed_at else None

    def plain(self, target: Target, namespace: str) -> Probe:
        """A request from someone who has never heard of the webhook."""
        return self._probe(target, self._objects(target, namespace if target.kind.namespaced else "", {}), False)

    def given(self, document: Document) -> Probe:
        """A user's object. It is only ever a dry-run creation, since nothing says that it is harmless."""
        obj = deepcopy(document.obj)
        kind = self._targets.kinds[group_of(obj), obj["kind"]]
        # The file was read without the install's CRDs, so its scope was a guess.
        if kind.namespaced:
            obj["metadata"].setdefault("namespace", self._manifest.namespace)
        else:
            obj["metadata"].pop("namespace", None)
        target = Target(kind, version_of(obj), "CREATE")
        bare = obj | {"metadata": {"name": PLAIN, **({"namespace": PLAIN} if kind.namespaced else {})}}
        aimed_at = self._reached(target, obj)
        opted_in = bool(aimed_at) and not set(aimed_at) & set(self._reached(target, bare))
        audience = "own" if opted_in else self._audience(target, obj, False, ordinary=True)
        label = f"create {describe(obj)}" + (f" from {document.file}:{document.line}" if document.file else "")
        return Probe(label, "CREATE", obj, "", audience, aimed_at, given=True)

    def _objects(self, target: Target, namespace: str, labels: dict[str, str]) -> list[Object]:
        # Each request has a name of its own, so that one's real object never collides with another's dry run.
        name = self._names.setdefault(repr((target, namespace, labels)), f"{GENERATED_NAME}-{len(self._names) + 1}")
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
            obj["metadata"] = {key: value for key, value in metadata.items() if value}
            if obj not in objects:
                objects.append(obj)
        return objects

    def _probe(self, target: Target, objects: list[Object], opted_in: bool) -> Probe:
        obj = objects[0]
        label = f"{target.operation.lower()} {obj['kind']}"
        label += f"/{target.subresource}" if target.subresource else ""
        label += f" ({obj['apiVersion']})" if target.custom or obj["kind"] == "Event" else ""
        label += f" in {namespace_of(obj)}" if namespace_of(obj) else ""
        if marks := labels_of(obj) | annotations_of(obj):
            label += " with " + ",".join(f"{key}={value}" for key, value in marks.items())
        audience = self._audience(target, obj, opted_in, ordinary=namespace_of(obj) in ("", PLAIN))
        aimed_at = self._reached(target, obj)
        return Probe(label, target.operation, obj, target.subresource, audience, aimed_at, objects[1:])

    def _audience(self, target: Target, obj: Object, opted_in: bool, ordinary: bool) -> Audience:
        if target.custom or opted_in:
            return "own"
        if namespace_of(obj) in SYSTEM_NAMESPACES or obj["kind"] == "Node":
            return "system"
        homes = {each.service.namespace for each in self._manifest.webhooks if each.service} - {"default"}
        return "bystander" if ordinary and namespace_of(obj) not in homes else "own"

    def _reached(self, target: Target, obj: Object) -> list[str]:
        labels = labels_of(obj) | ({NAME_LABEL: name_of(obj)} if obj["kind"] == "Namespace" else {})
        if target.subresource in ("scale", "eviction"):
            labels = {}  # the selector sees the Scale or Eviction, which has none
        request = target.request(labels, self.namespaces.labels(namespace_of(obj)))
        return [
            each.key
            for each in self._manifest.webhooks
            if webhook_matches(each.spec, request) and False not in condition_results(each, target, obj)
        ]
