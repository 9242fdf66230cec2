"""Lets copies of one install share a cluster: each gets a prefix on every name that the copies would have in common."""

import re
from dataclasses import replace

from hookrace import labels
from hookrace.kube import (
    CONFIGURATION_KINDS,
    NAME_LABEL,
    Object,
    annotations_of,
    describe,
    dig,
    group_of,
    labels_of,
    name_of,
    namespace_of,
    reference,
)
from hookrace.subject.adapt import Contradiction
from hookrace.subject.adapt.pods import is_workload, pod_of
from hookrace.subject.installable import Installable
from hookrace.subject.manifest import copy_of
from hookrace.subject.probes import Probe
from hookrace.subject.reading.kinds import BUILT_IN, INITIAL_NAMESPACES

PREFIX_LENGTH = 10
_LONGEST_NAMESPACE = 63 - PREFIX_LENGTH
_ISSUERS_GROUP = "cert-manager.io"
# Under a name of its own, each of these affects only what refers to it.
_SHAREABLE = {
    *CONFIGURATION_KINDS,
    *("Namespace", "CustomResourceDefinition", "ClusterRole", "ClusterRoleBinding", "PriorityClass"),
    *("IngressClass", "RuntimeClass", "StorageClass", "CSIDriver"),
}
# An idle cluster writes none of these in its own namespaces.
_LEFT_ALONE = {
    *("pods", "deployments", "replicasets", "statefulsets", "daemonsets", "replicationcontrollers", "jobs", "cronjobs"),
    *("services", "ingresses", "networkpolicies", "secrets", "persistentvolumeclaims"),
    *("horizontalpodautoscalers", "poddisruptionbudgets", "resourcequotas", "limitranges"),
}
# In a matchCondition: a string literal, or a field that may hold the prefix.
_PREFIXED_FIELD = re.compile(
    r"""("[^"]*"|'[^']*'|has\([^()]*\))|\b(request\.(namespace|name|userInfo\.username)"""
    r"|request\.(kind|resource|requestKind|requestResource)\.group"
    r"|(object|oldObject)\.(apiVersion|metadata\.namespace|metadata\.name))\b"
)
_SEES_THE_PREFIX = re.compile(r"""\?name|metadata\.name['"]|\[['"]name|system:serviceaccounts:|authorizer""")


def why_not_shared(install: Installable) -> str | None:
    if install.images:
        image = install.images[0]
        return f"the image {image.pulled_as or image.name} must see the install under its own names"
    for obj in [
        *(each.obj for each in install.documents),
        *(each.obj for each in install.workload.writes if each.given),
    ]:
        kind = BUILT_IN.get((group_of(obj), obj["kind"]))
        is_default = obj.get("globalDefault") or any("is-default-class" in key for key in annotations_of(obj))
        if kind and not kind.namespaced and (kind.kind not in _SHAREABLE or is_default):
            return f"{describe(obj)} acts on the whole cluster"
    names = Renaming(install, "")
    written = [*install.prerequisites, *(each.obj for each in install.documents)]
    if _ISSUERS_GROUP in names.groups and any(
        group_of(each) == _ISSUERS_GROUP and not _is_for_the_issuer(each) for each in written
    ):
        return f"it both defines and uses kinds in {_ISSUERS_GROUP}, which the stand-in issuer serves for the cluster"
    if long := [each for each in names.namespaces if len(each) > _LONGEST_NAMESPACE]:
        return f"the namespace {long[0]} is too long to take a prefix"
    for webhook in install.webhooks:
        if any(_SEES_THE_PREFIX.search(each["expression"]) for each in webhook.spec.get("matchConditions", [])):
            return f"a matchCondition of {webhook.name} would see that its names were changed"
    return None


def takes_the_clusters_own_requests(install: Installable) -> bool:
    """Whether a rule may match what the control plane and the nodes write for themselves, which no copy would see."""
    own_groups = Renaming(install, "").groups
    return any(
        group not in own_groups and _is_written_by_the_cluster(group, resource)
        for webhook in install.webhooks
        for rule in webhook.spec.get("rules", [])
        for group in rule.get("apiGroups", [])
        for resource in rule.get("resources", [])
    )


def _is_written_by_the_cluster(group: str, resource: str) -> bool:
    if group == "*" or any(group == each.group for each in BUILT_IN.values()):
        return resource.partition("/")[0] not in _LEFT_ALONE or resource in ("pods/status", "pods/*")
    return False


def _is_for_the_issuer(obj: Object) -> bool:
    return labels.ADDED in labels_of(obj)


class Renaming:
    """It changes only names that the install has, so renaming twice does no harm."""

    def __init__(self, install: Installable, prefix: str) -> None:
        self.prefix, objects = prefix, install.objects
        self.groups = {each["spec"]["group"] for each in objects if each["kind"] == "CustomResourceDefinition"}
        self.namespaces = {name_of(each) if each["kind"] == "Namespace" else namespace_of(each) for each in objects}
        self.namespaces |= {each.service.namespace for each in install.webhooks if each.service}
        self.namespaces -= {""}
        self._cluster_scoped = {
            (each["kind"], name_of(each))
            for each in objects
            if not namespace_of(each) and group_of(each) not in self.groups and each["kind"] != "Namespace"
            if name_of(each)  # a review has none
        }

    def installable(self, install: Installable) -> Installable:
        workload = install.workload
        initial = [reference("v1", "Namespace", name) for name in INITIAL_NAMESPACES if name in self.namespaces]
        return replace(
            install,
            prefix=self.prefix,
            documents=[replace(each, obj=self.obj(each.obj)) for each in install.documents],
            prerequisites=[self.obj(each) for each in [*initial, *install.prerequisites]],
            servers=[replace(each, namespace=self._namespace(each.namespace)) for each in install.servers],
            probes=replace(
                install.probes,
                probes=[self._probe(each) for each in install.probes.probes],
                conversions={key: self._probe(each) for key, each in install.probes.conversions.items()},
            ),
            contradictions=[self._contradiction(each) for each in install.contradictions],
            workload=replace(
                workload,
                setup=[self.obj(each) for each in workload.setup],
                writes=[self._probe(each) for each in workload.writes],
                proofs=[self._probe(each) for each in workload.proofs],
                pods=[replace(each, owner=self.obj(each.owner)) for each in workload.pods],
            ),
        )

    def obj(self, original: Object) -> Object:
        obj, kind = copy_of(original), original["kind"]
        metadata = obj.setdefault("metadata", {})
        if group_of(obj) in self.groups and not _is_for_the_issuer(obj):
            obj["apiVersion"] = self.prefix + obj["apiVersion"]
        for key in (labels.INJECT_FROM, labels.ALSO_TRUST, labels.SIGNER):
            if sources := annotations_of(obj).get(key):
                parts = (each.partition("/") for each in sources.split(","))
                metadata["annotations"][key] = ",".join(self._namespace(a) + slash + b for a, slash, b in parts)
        self._rename_namespace_in(metadata)
        if (kind, name_of(obj)) in self._cluster_scoped and not namespace_of(obj):
            self._cluster_object(obj)
        elif kind == "Namespace":
            metadata["name"] = self._namespace(name_of(obj))
        self._references(obj)
        return obj

    def _probe(self, probe: Probe) -> Probe:
        return replace(probe, obj=self.obj(probe.obj), alternatives=[self.obj(each) for each in probe.alternatives])

    def _contradiction(self, found: Contradiction) -> Contradiction:
        ref = found.dropped
        return replace(found, dropped=ref._replace(namespace=self._namespace(ref.namespace))) if ref else found

    def _namespace(self, name: str) -> str:
        return self.prefix + name if name in self.namespaces else name

    def _cluster_name(self, kind: str, name: str) -> str:
        return self.prefix + name if (kind, name) in self._cluster_scoped else name

    def _rename_namespace_in(self, holder: object) -> None:
        if isinstance(holder, dict) and isinstance(holder.get("namespace"), str):
            holder["namespace"] = self._namespace(holder["namespace"])

    def _cluster_object(self, obj: Object) -> None:
        if obj["kind"] == "CustomResourceDefinition" and "spec" in obj:
            obj["spec"]["group"] = self.prefix + obj["spec"]["group"]
            self._rename_namespace_in(dig(obj, "spec", "conversion", "webhook", "clientConfig", "service"))
        if obj["kind"] == "CustomResourceDefinition":
            obj["metadata"]["name"] = name_of(obj).replace(".", f".{self.prefix}", 1)
        else:
            obj["metadata"]["name"] = self.prefix + name_of(obj)
        for webhook in obj.get("webhooks", []) if obj["kind"] in CONFIGURATION_KINDS else ():
            self._webhook(webhook)

    def _webhook(self, webhook: Object) -> None:
        webhook["name"] = self.prefix + webhook["name"]  # the API server counts calls by name
        self._rename_namespace_in(dig(webhook, "clientConfig", "service"))
        for rule in webhook.get("rules", []):
            rule["apiGroups"] = [self.prefix + each if each in self.groups else each for each in rule["apiGroups"]]
        for selector in (webhook.get("namespaceSelector", {}), webhook.get("objectSelector", {})):
            if NAME_LABEL in selector.get("matchLabels", {}):
                selector["matchLabels"][NAME_LABEL] = self._namespace(selector["matchLabels"][NAME_LABEL])
            for each in selector.get("matchExpressions", []):
                if each["key"] == NAME_LABEL and "values" in each:
                    each["values"] = [self._namespace(name) for name in each["values"]]
        for condition in webhook.get("matchConditions", []):
            condition["expression"] = _PREFIXED_FIELD.sub(self._without_prefix, condition["expression"])

    def _without_prefix(self, found: re.Match[str]) -> str:
        return found[1] or f"{found[0]}.replace('{self.prefix}', '')"

    def _references(self, obj: Object) -> None:
        kind = obj["kind"]
        if kind in ("RoleBinding", "ClusterRoleBinding"):
            subjects = obj.get("subjects")
            for subject in subjects if isinstance(subjects, list) else ():
                self._rename_namespace_in(subject)
            if dig(obj, "roleRef", "kind") == "ClusterRole":
                obj["roleRef"]["name"] = self._cluster_name("ClusterRole", str(obj["roleRef"].get("name")))
        elif kind == "Event":
            self._rename_namespace_in(obj.get("involvedObject") or obj.get("regarding"))
        elif (group_of(obj), kind) == (_ISSUERS_GROUP, "Certificate") and dig(obj, "spec", "dnsNames"):
            obj["spec"]["dnsNames"] = [self._dns_name(each) for each in obj["spec"]["dnsNames"]]
        elif is_workload(obj) and "spec" in obj and (priority := pod_of(obj).get("priorityClassName")):
            pod_of(obj)["priorityClassName"] = self._cluster_name("PriorityClass", priority)

    def _dns_name(self, name: str) -> str:
        parts = name.split(".")
        if len(parts) > 2 and parts[2] == "svc":
            parts[1] = self._namespace(parts[1])
        return ".".join(parts)
