"""Builds a single probe (a dry-run test request): its object, its label, and the webhooks that it reaches.

Each probe also has an audience, which says who sends such requests: Kubernetes itself ("system"), the product's own
users ("own"), or unrelated users ("bystander"). A request "opts in" if it has a label or another property that was
chosen to match the webhook. The "forms" of an object are alternatives to try until one is valid.
"""

from collections.abc import Sequence
from copy import deepcopy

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
from hookrace.install.probes.built_in_objects import built_in_body
from hookrace.install.probes.custom_objects import custom_bodies, users_bodies
from hookrace.install.probes.match_conditions import best_user_for, condition_results, edited_to_match
from hookrace.install.probes.probe import Probe, UserInfo
from hookrace.install.probes.probe_namespaces import PLAIN_NAMESPACE, ProbeNamespaces
from hookrace.install.probes.subresource_requests import REVIEW_KINDS, body_of
from hookrace.install.probes.targets import ProbeTarget, TargetCatalog
from hookrace.install.probes.users import ADDON_MANAGER, ADMIN, API_SERVER, usual_sender
from hookrace.machine import pod_image
from hookrace.manifests.manifest import Document, Manifest, Webhook, converted_versions
from hookrace.manifests.pod_templates import is_workload
from hookrace.manifests.selectors import labels_matching, requirements, webhook_matches

SYSTEM_NAMESPACES = ("kube-system", "kube-node-lease")
# Cluster-scoped kinds that Kubernetes depends on. A node needs Node and CertificateSigningRequest in order to join, and
# kubelets and aggregated API servers use the review kinds to authenticate and authorize callers.
SYSTEM_KINDS = ("Node", "CertificateSigningRequest", *REVIEW_KINDS)
GENERATED_NAME = f"{PLAIN_NAMESPACE}-object"  # Generated objects are named with this prefix and a number.


class ProbeBuilder:
    """Builds the probes of one plan, and tracks the object names and namespaces that are already assigned."""

    def __init__(self, manifest: Manifest, catalog: TargetCatalog) -> None:
        self._manifest = manifest
        self._catalog = catalog
        self._names: dict[str, str] = {}
        self.namespaces = ProbeNamespaces(manifest)

    def matching_probe(self, webhook: Webhook, target: ProbeTarget) -> Probe | None:
        """Return a probe that meets the webhook's selectors and matchConditions, or None if none can."""
        selectors = [webhook.spec.get("objectSelector")]
        namespace: str | None = ""
        if target.kind.namespaced:
            namespace = self.namespaces.matching(webhook.spec.get("namespaceSelector"))
        elif target.kind.kind == "Namespace":  # The namespaceSelector then applies to the object itself.
            selectors.append(webhook.spec.get("namespaceSelector"))
        labels = _labels_matching_all(selectors)
        if labels is None or namespace is None:
            return None
        unedited = self._generate(target, namespace, labels)
        user = best_user_for(webhook, target, unedited[0])
        candidates = [edited_to_match(webhook, target, candidate, user) for candidate in unedited]
        if user == usual_sender(target, unedited[0]):  # The usual sender can depend on the name, which may be edited.
            user = usual_sender(target, candidates[0])
        opts_in = bool(labels) or candidates != unedited or user != usual_sender(target, candidates[0])
        probe = self._generated_probe(target, candidates, user, opts_in=opts_in)
        return probe if webhook.key in probe.target_webhook_keys else None

    def ordinary_probe(self, target: ProbeTarget, namespace: str) -> Probe:
        """Return a request from an unrelated user, with no labels or other changes that opt in to a webhook."""
        candidates = self._generate(target, namespace if target.kind.namespaced else "", {})
        return self._generated_probe(target, candidates, usual_sender(target, candidates[0]), opts_in=False)

    def api_server_probe(self, target: ProbeTarget, namespace: str) -> Probe:
        """Return a probe for one of the writes that the API server makes when it starts or is upgraded."""
        obj = self._generate(target, namespace, {})[0]
        place = f" in {namespace}" if namespace else ""
        label = f"{target.operation.lower()} {target.kind.kind}{place}, as the API server"
        return self._control_plane_probe(label, target, obj, API_SERVER)

    def addon_manager_probe(self, namespace_update: ProbeTarget) -> Probe:
        """Return a probe for the first write with which a managed cluster installs or upgrades its add-ons."""
        obj = self._generate(namespace_update, "", {})[0]
        obj["metadata"]["name"] = "kube-system"
        label = "update Namespace kube-system, as the add-on manager of a managed cluster"
        return self._control_plane_probe(label, namespace_update, obj, ADDON_MANAGER)

    def _control_plane_probe(self, label: str, target: ProbeTarget, obj: Object, user: UserInfo) -> Probe:
        return Probe(
            label,
            target.operation,
            obj,
            subresource="",
            audience="system",
            target_webhook_keys=self._webhooks_reached(target, obj, user),
            impersonated_user=user,
            resource=target.kind.plural,
        )

    def conversion_sample(self, target: ProbeTarget) -> Probe:
        """Return a probe whose object tests a conversion webhook.

        The user's own objects are tried first. Generated objects follow, largest first, because an object with more
        fields is more likely to show data loss.
        """
        candidates = self._generate(target, PLAIN_NAMESPACE if target.kind.namespaced else "", {}, purpose="conversion")
        user_body_count = len(users_bodies(self._manifest, target.kind, target.version))
        candidates[user_body_count:] = sorted(candidates[user_body_count:], key=lambda candidate: -len(repr(candidate)))
        return self._generated_probe(target, candidates, ADMIN, opts_in=False)

    def from_users_object(self, document: Document) -> list[Probe]:
        """Return a CREATE probe for the user's object, plus an UPDATE and a DELETE if they reach more webhooks."""
        obj = deepcopy(document.obj)
        kind = self._catalog.kinds[group_of(obj), obj["kind"]]
        # The file was read without the install's CRDs, so the reader had to guess whether the kind is namespaced.
        if kind.namespaced:
            obj["metadata"].setdefault("namespace", self._manifest.namespace)
        else:
            obj["metadata"].pop("namespace", None)
        probes = [self._probe_for_user_object(ProbeTarget(kind, version_of(obj), "CREATE"), obj, document)]
        # An UPDATE or DELETE needs the object to exist, and creating a workload would start its pods.
        if is_workload(obj):
            return probes
        for operation in ("UPDATE", "DELETE"):
            already_reached = {key for probe in probes for key in probe.target_webhook_keys}
            candidate = self._probe_for_user_object(ProbeTarget(kind, version_of(obj), operation), obj, document)
            if not already_reached.issuperset(candidate.target_webhook_keys):
                probes.append(candidate)
        return probes

    def _probe_for_user_object(self, target: ProbeTarget, obj: Object, document: Document) -> Probe:
        neutral_metadata = (
            {"name": PLAIN_NAMESPACE, "namespace": PLAIN_NAMESPACE}
            if target.kind.namespaced
            else {"name": PLAIN_NAMESPACE}
        )
        reached = set(self._webhooks_reached(target, obj, ADMIN))
        reached_without_opting_in = reached & set(
            self._webhooks_reached(target, obj | {"metadata": neutral_metadata}, ADMIN)
        )
        label = f"{target.operation.lower()} {describe(obj)}"
        if document.file:
            label += f" from {document.file}:{document.line}"
        return Probe(
            label,
            target.operation,
            obj,
            subresource="",
            audience=self._audience(target, obj, opts_in=not reached_without_opting_in, in_any_namespace=True),
            # The API server fills in defaults before it evaluates matchConditions, so those are not predicted here.
            target_webhook_keys=self._webhooks_reached(target, obj, None),
            is_from_user=True,
            resource=target.kind.plural,
        )

    def _generate(self, target: ProbeTarget, namespace: str, labels: dict[str, str], purpose: str = "") -> list[Object]:
        """Return alternative objects for the target, the most likely to be valid first."""
        # Give each request its own object name, so that an object created for one probe cannot conflict with another
        # probe.
        request = repr((target, namespace, labels, purpose))
        name = self._names.setdefault(request, f"{GENERATED_NAME}-{len(self._names) + 1}")
        kind, labels = target.kind, dict(labels)
        if kind.kind == "Namespace":
            name = labels.pop(NAME_LABEL, name)
        if target.is_custom_kind:
            bodies = custom_bodies(self._manifest, kind, target.version, name)
        else:
            bodies = [built_in_body(kind, name, namespace, pod_image.name())]
        candidates: list[Object] = []
        for body in bodies:
            metadata = {"name": name_of(body) or name, "namespace": namespace, "labels": dict(labels)}
            candidate = {"apiVersion": kind.api_version(target.version), "kind": kind.kind} | body
            candidate["metadata"] = (
                {} if kind.kind in REVIEW_KINDS else {key: value for key, value in metadata.items() if value}
            )
            if candidate not in candidates:
                candidates.append(candidate)
        return candidates

    def _generated_probe(
        self, target: ProbeTarget, candidates: Sequence[Object], user: UserInfo, *, opts_in: bool
    ) -> Probe:
        obj = candidates[0]
        return Probe(
            self._label(target, obj, user),
            target.operation,
            obj,
            target.subresource,
            audience=self._audience(target, obj, opts_in=opts_in, in_any_namespace=False),
            target_webhook_keys=self._webhooks_reached(target, obj, user),
            alternative_objects=tuple(candidates[1:]),
            impersonated_user=None if user == ADMIN else user,
            resource=target.kind.plural,
        )

    def _label(self, target: ProbeTarget, obj: Object, user: UserInfo) -> str:
        label = f"{target.operation.lower()} {self._catalog.display_name(target.kind)}"
        if target.subresource:
            label += f"/{target.subresource}"
        # Add the apiVersion for custom kinds, and for Event, which exists in two API groups.
        if obj["kind"] == "Event" or (target.is_custom_kind and ".hookrace.dev/" not in obj["apiVersion"]):
            label += f" ({obj['apiVersion']})"
        if namespace_of(obj):
            label += f" in {_display_namespace(namespace_of(obj))}"
        if metadata := labels_of(obj) | annotations_of(obj):
            label += " with " + ",".join(f"{key}={value}" for key, value in metadata.items())
        if user != usual_sender(target, obj):
            label += f" as {user.username}"
        return label

    def _audience(self, target: ProbeTarget, obj: Object, *, opts_in: bool, in_any_namespace: bool) -> Audience:
        """Return who sends such a request on a real cluster.

        A generated object represents unrelated users only if it is cluster-scoped or in the unlabelled PLAIN_NAMESPACE.
        For an object that the user wrote, `in_any_namespace` lifts that restriction.
        """
        namespace = namespace_of(obj)
        if target.is_custom_kind or opts_in:
            return "own"
        if namespace in SYSTEM_NAMESPACES or obj["kind"] in SYSTEM_KINDS:
            return "system"
        server_namespaces = {webhook.service.namespace for webhook in self._manifest.webhooks if webhook.service}
        if namespace in server_namespaces - {"default"}:
            return "own"
        return "bystander" if in_any_namespace or namespace in ("", PLAIN_NAMESPACE) else "own"

    def _webhooks_reached(self, target: ProbeTarget, obj: Object, user: UserInfo | None) -> tuple[str, ...]:
        """Return the keys of the webhooks that the request goes through. Without a user, ignore matchConditions."""
        labels = labels_of(body_of(obj, target.subresource))
        if obj["kind"] == "Namespace":
            labels[NAME_LABEL] = name_of(obj)
        request = target.request(labels, self.namespaces.labels(namespace_of(obj)))
        keys = []
        for webhook in self._manifest.webhooks:
            if not webhook_matches(webhook.spec, request):
                continue
            if user is None or False not in condition_results(webhook, target, obj, user):
                keys.append(webhook.key)
        crd = self._manifest.crds.get((target.kind.group, target.kind.kind))
        for conversion in self._manifest.conversion_webhooks:
            if conversion.configuration.obj is crd and target.version in converted_versions(crd):
                keys.append(conversion.key)
        return tuple(keys)


def _labels_matching_all(selectors: Sequence[Object | None]) -> dict[str, str] | None:
    expressions = []
    for selector in selectors:
        for key, operator, values in requirements(selector):
            expressions.append({"key": key, "operator": operator, "values": values})
    return labels_matching({"matchExpressions": expressions})


def _display_namespace(namespace: str) -> str:
    if namespace == PLAIN_NAMESPACE:
        return "an ordinary namespace"
    return "a namespace that opts in" if namespace.startswith(PLAIN_NAMESPACE) else namespace
