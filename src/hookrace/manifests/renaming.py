"""Prefixes the names in an install, so that several copies of the install can share one cluster.

Only scenarios share a cluster. `hookrace check` never renames anything.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from hookrace.core import labels
from hookrace.core.kube import (
    CONFIGURATION_KINDS,
    NAME_LABEL,
    Object,
    annotations_of,
    dig,
    group_of,
    name_of,
    namespace_of,
)
from hookrace.manifests.manifest import Document, Webhook, copy_of
from hookrace.manifests.pod_templates import is_workload, pod_spec_of

PREFIX_LENGTH = 10
CERT_MANAGER_GROUP = "cert-manager.io"
_CLASS_FIELDS_OF_A_POD = {"priorityClassName": "PriorityClass", "runtimeClassName": "RuntimeClass"}


@dataclass(frozen=True)
class Renaming:
    """The set of names that get a prefix, and the methods that apply the prefix.

    The default `Renaming()` changes nothing, so callers need not check whether the cluster is shared. Only the listed
    names change, so renaming an object twice has the same result as renaming it once.
    """

    prefix: str = ""
    groups: frozenset[str] = frozenset()  # the API groups of the install's CRDs
    namespaces: frozenset[str] = frozenset()
    cluster_objects: frozenset[tuple[str, str]] = frozenset()  # the kind and name of each cluster-scoped object

    @classmethod
    def for_objects(cls, prefix: str, objects: Sequence[Object], webhooks: Iterable[Webhook]) -> Self:
        """Return the renaming of every name that two copies of these objects would have in common."""
        groups = {obj["spec"]["group"] for obj in objects if obj["kind"] == "CustomResourceDefinition"}
        namespaces = {webhook.service.namespace for webhook in webhooks if webhook.service}
        cluster_objects = set()
        for obj in objects:
            if obj["kind"] == "Namespace":
                namespaces.add(name_of(obj))
            elif namespace_of(obj):
                namespaces.add(namespace_of(obj))
            elif name_of(obj) and group_of(obj) not in groups:  # a TokenReview, for example, has no name
                cluster_objects.add((obj["kind"], name_of(obj)))
        return cls(prefix, frozenset(groups), frozenset(namespaces - {""}), frozenset(cluster_objects))

    def __or__(self, other: "Renaming") -> "Renaming":
        """Return a renaming that covers the names of both operands, such as the two versions in an upgrade."""
        return Renaming(
            self.prefix or other.prefix,
            self.groups | other.groups,
            self.namespaces | other.namespaces,
            self.cluster_objects | other.cluster_objects,
        )

    def without_prefix(self, text: str) -> str:
        """Return the text with the prefix removed, so that names appear as in the user's files."""
        return text.replace(self.prefix, "")

    def is_renamed(self, name: str) -> bool:
        """Return True if the name carries the prefix."""
        return bool(self.prefix) and name.startswith(self.prefix)

    def rename_namespace(self, name: str) -> str:
        """Return the name that a namespace has on the cluster."""
        return self.prefix + name if name in self.namespaces else name

    def rename_group(self, name: str) -> str:
        """Return the name that an API group has on the cluster."""
        return self.prefix + name if name in self.groups else name

    def webhook_name_on_cluster(self, webhook: Webhook) -> str:
        """Return the name that an admission or conversion webhook has on the cluster."""
        return self._crd_name(webhook.name) if webhook.is_conversion else self.rename_admission_webhook(webhook.name)

    def rename_admission_webhook(self, name: str) -> str:
        """Return a webhook's name on the cluster.

        Each copy needs its own, as API server metrics count calls by name.
        """
        return self.prefix + name

    def rename_namespaced_name(self, reference: str) -> str:
        """Rename the namespace in a reference of the form `NAMESPACE/NAME`."""
        namespace, slash, name = reference.partition("/")
        return self.rename_namespace(namespace) + slash + name

    def rename_dns_names(self, names: Iterable[str]) -> list[str]:
        """Rename the namespace in each DNS name of the form `SERVICE.NAMESPACE.svc`."""
        renamed = []
        for name in names:
            parts = name.split(".")
            if parts[2:3] == ["svc"]:
                parts[1] = self.rename_namespace(parts[1])
            renamed.append(".".join(parts))
        return renamed

    def rename_document(self, document: Document) -> Document:
        """Return the document with its object renamed."""
        renamed = document.with_obj(self.rename_object(document.obj))
        if document.origin.object_before_server_rewrote_it is None:
            return renamed
        return replace(
            renamed,
            origin=replace(
                renamed.origin,
                object_before_server_rewrote_it=self.rename_object(document.origin.object_before_server_rewrote_it),
            ),
        )

    def rename_object(self, original: Object) -> Object:
        """Return a copy of the object with its own name, and its references to other objects, renamed."""
        obj = copy_of(original)
        if not (self.groups or self.namespaces or self.cluster_objects):
            return obj
        metadata = obj.setdefault("metadata", {})
        if group_of(obj) in self.groups:
            obj["apiVersion"] = self.prefix + obj["apiVersion"]
        for key in annotations_of(obj).keys() & {labels.INJECT_CA_FROM, labels.INJECT_CA_FROM_SECRET}:
            metadata["annotations"][key] = self.rename_namespaced_name(metadata["annotations"][key])
        self._rename_namespace_field(metadata)
        if (obj["kind"], name_of(obj)) in self.cluster_objects and not namespace_of(obj):
            self._rename_cluster_object(obj)
        elif obj["kind"] == "Namespace":
            metadata["name"] = self.rename_namespace(name_of(obj))
        self._rename_references(obj)
        return obj

    def _crd_name(self, name: str) -> str:
        """Return a CRD's name on the cluster. A CRD is named `PLURAL.GROUP`, so the prefix goes before the group."""
        return name.replace(".", f".{self.prefix}", 1)

    def _cluster_object_name(self, kind: str, name: str) -> str:
        return self.prefix + name if (kind, name) in self.cluster_objects else name

    def _rename_namespace_field(self, mapping: object) -> None:
        if isinstance(mapping, dict) and isinstance(mapping.get("namespace"), str):
            mapping["namespace"] = self.rename_namespace(mapping["namespace"])

    def _rename_cluster_object(self, obj: Object) -> None:
        if obj["kind"] == "CustomResourceDefinition":
            obj["metadata"]["name"] = self._crd_name(name_of(obj))
            if "spec" in obj:
                obj["spec"]["group"] = self.prefix + obj["spec"]["group"]
                self._rename_namespace_field(dig(obj, "spec", "conversion", "webhook", "clientConfig", "service"))
            return
        obj["metadata"]["name"] = self.prefix + name_of(obj)
        if obj["kind"] in CONFIGURATION_KINDS:
            for webhook in obj.get("webhooks", []):
                self._rename_webhook(webhook)

    def _rename_webhook(self, webhook: Object) -> None:
        webhook["name"] = self.rename_admission_webhook(webhook["name"])
        self._rename_namespace_field(dig(webhook, "clientConfig", "service"))
        for rule in webhook.get("rules", []):
            rule["apiGroups"] = [self.rename_group(group) for group in rule["apiGroups"]]
        for selector in (webhook.get("namespaceSelector", {}), webhook.get("objectSelector", {})):
            if NAME_LABEL in selector.get("matchLabels", {}):
                selector["matchLabels"][NAME_LABEL] = self.rename_namespace(selector["matchLabels"][NAME_LABEL])
            for expression in selector.get("matchExpressions", []):
                if expression["key"] == NAME_LABEL and "values" in expression:
                    expression["values"] = [self.rename_namespace(name) for name in expression["values"]]

    def _rename_references(self, obj: Object) -> None:
        kind = obj["kind"]
        if kind in ("RoleBinding", "ClusterRoleBinding"):
            for subject in obj.get("subjects", []):
                self._rename_namespace_field(subject)
            if dig(obj, "roleRef", "kind") == "ClusterRole":
                obj["roleRef"]["name"] = self._cluster_object_name("ClusterRole", str(obj["roleRef"].get("name")))
        elif kind == "ClusterRole":
            for rule in obj.get("rules", []):
                self._allow_renamed_resources(rule)
        elif kind == "Event":
            self._rename_namespace_field(obj.get("involvedObject") or obj.get("regarding"))
        elif (group_of(obj), kind) == (CERT_MANAGER_GROUP, "Certificate") and dig(obj, "spec", "dnsNames"):
            obj["spec"]["dnsNames"] = self.rename_dns_names(obj["spec"]["dnsNames"])
        elif is_workload(obj) and "spec" in obj:
            pod = pod_spec_of(obj)
            for field, class_kind in _CLASS_FIELDS_OF_A_POD.items():
                if field in pod:
                    pod[field] = self._cluster_object_name(class_kind, pod[field])

    def _allow_renamed_resources(self, rule: Object) -> None:
        """Add the prefixed forms of a rule's resourceNames.

        The rule may cover CRDs and other kinds, so add both forms.
        """
        for name in list(rule.get("resourceNames") or []):
            rule["resourceNames"] += [self.prefix + name, self._crd_name(name)]
