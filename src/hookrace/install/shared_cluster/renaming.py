"""Lets copies of one install share a cluster: each gets a prefix on every name that the copies would have in common."""

import re
from dataclasses import replace

from hookrace.core import labels
from hookrace.core.kube import (
    CONFIGURATION_KINDS,
    NAME_LABEL,
    Object,
    annotations_of,
    describe,
    dig,
    group_of,
    name_of,
    namespace_of,
    reference,
)
from hookrace.install.installable import Installable
from hookrace.install.plan.model import Contradiction, Plan, StandIn, Work
from hookrace.install.probes import Probe
from hookrace.manifests.kinds import BUILT_IN, INITIAL_NAMESPACES
from hookrace.manifests.manifest import Document, copy_of
from hookrace.manifests.pod_templates import is_workload, pod_of

PREFIX_LENGTH = 10
_LONGEST_NAMESPACE = 63 - PREFIX_LENGTH
_ISSUERS_GROUP = "cert-manager.io"
# Under a name of its own, each of these affects only what refers to it.
_SHAREABLE = {
    *CONFIGURATION_KINDS,
    *("Namespace", "CustomResourceDefinition", "ClusterRole", "ClusterRoleBinding", "PriorityClass"),
    *("IngressClass", "RuntimeClass", "StorageClass", "CSIDriver"),
}
# What a matchCondition could read a new name from.
_SEES_THE_PREFIX = re.compile(r"(?i)name|group|apiVersion|userInfo|authorizer|\bkind\b|resource")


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
    if repeated := [each.obj for each in install.documents if each.origin.again]:
        return f"several of its releases have {describe(repeated[0])}"
    names = Renaming(install, "")
    if _ISSUERS_GROUP in names.groups and any(group_of(each.obj) == _ISSUERS_GROUP for each in install.documents):
        return f"it both defines and uses kinds in {_ISSUERS_GROUP}, which the stand-in issuer serves for the cluster"
    if long := [each for each in names.namespaces if len(each) > _LONGEST_NAMESPACE]:
        return f"the namespace {long[0]} is too long to take a prefix"
    for webhook in install.webhooks:
        conditions = (each["expression"] for each in webhook.spec.get("matchConditions", []))
        if any(_SEES_THE_PREFIX.search(each) or any(name in each for name in names.namespaces) for each in conditions):
            return f"a new name could change what a matchCondition of {webhook.name} matches"
    return _why_the_plan_is_not(install.plan)


def _why_the_plan_is_not(plan: Plan) -> str | None:
    if static := [each for each in plan.servers if "static" in each.sources]:
        return f"the certificate of {static[0].name} is valid only under its own name"
    if commands := [each.workload.obj for each in plan.stand_ins if each.kubectl]:
        return f"{describe(commands[0])} runs kubectl, which must find objects under their own names"
    return "its DaemonSet needs labels on the node" if plan.node_labels else None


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
        return replace(
            install,
            prefix=self.prefix,
            documents=[self._document(each) for each in install.documents],
            plan=self._plan(install.plan),
            samples=[self.obj(each) for each in install.samples],
            probes=replace(
                install.probes,
                setup=[self.obj(each) for each in install.probes.setup],
                probes=[self._probe(each) for each in install.probes.probes],
                travellers=[self._probe(each) for each in install.probes.travellers],
            ),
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
        if group_of(obj) in self.groups:
            obj["apiVersion"] = self.prefix + obj["apiVersion"]
        for key in annotations_of(obj).keys() & {labels.INJECT_FROM, labels.INJECT_FROM_SECRET}:
            metadata["annotations"][key] = self._id(metadata["annotations"][key])
        self._rename_namespace_in(metadata)
        if (kind, name_of(obj)) in self._cluster_scoped and not namespace_of(obj):
            self._cluster_object(obj)
        elif kind == "Namespace":
            metadata["name"] = self._namespace(name_of(obj))
        self._references(obj)
        return obj

    def _document(self, document: Document) -> Document:
        renamed, shipped = document.with_obj(self.obj(document.obj)), document.origin.shipped
        return replace(renamed, origin=replace(renamed.origin, shipped=shipped and self.obj(shipped)))

    def _plan(self, plan: Plan) -> Plan:
        initial = [reference("v1", "Namespace", name) for name in INITIAL_NAMESPACES if name in self.namespaces]
        return replace(
            plan,
            servers=[replace(each, namespace=self._namespace(each.namespace)) for each in plan.servers],
            stand_ins=[self._stand_in(each) for each in plan.stand_ins],
            supplies=[self.obj(each) for each in [*initial, *plan.supplies]],
            supplied=self._work(plan.supplied),
            signers={self._id(key): self._id(each) for key, each in plan.signers.items()},
            contradictions=[self._contradiction(each) for each in plan.contradictions],
        )

    def _stand_in(self, stand_in: StandIn) -> StandIn:
        if certgen := stand_in.certgen:
            hosts, patches = self._dns_names(certgen.hosts), [self.obj(each) for each in certgen.patches]
            certgen = replace(certgen, secret=self.obj(certgen.secret), hosts=hosts, patches=patches)
        return replace(
            stand_in,
            workload=self._document(stand_in.workload),
            listeners=[replace(each, dns_names=self._dns_names(each.dns_names)) for each in stand_in.listeners],
            work=stand_in.work and self._work(stand_in.work),
            certgen=certgen,
        )

    def _work(self, work: Work) -> Work:
        secrets = [
            replace(each, secret=self.obj(each.secret), dns_names=self._dns_names(each.dns_names))
            for each in work.secrets
        ]
        bundles = [
            replace(
                each,
                owner=self.obj(each.owner),
                webhooks=[self.prefix + name for name in each.webhooks],
                from_secret=each.from_secret and self.obj(each.from_secret),
                redirect=each.redirect and self.obj(each.redirect),
            )
            for each in work.bundles
        ]
        return Work(secrets, bundles)

    def _id(self, text: str) -> str:
        namespace, slash, name = text.partition("/")
        return self._namespace(namespace) + slash + name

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
        if obj["kind"] in CONFIGURATION_KINDS:
            for webhook in obj.get("webhooks", []):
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

    def _references(self, obj: Object) -> None:
        kind = obj["kind"]
        if kind in ("RoleBinding", "ClusterRoleBinding"):
            for subject in obj.get("subjects", []):
                self._rename_namespace_in(subject)
            if dig(obj, "roleRef", "kind") == "ClusterRole":
                obj["roleRef"]["name"] = self._cluster_name("ClusterRole", str(obj["roleRef"].get("name")))
        elif kind == "ClusterRole":
            for rule in (each for each in obj.get("rules", []) if each.get("resourceNames")):
                names = rule["resourceNames"]
                renamed = (
                    new for each in names for new in (self.prefix + each, each.replace(".", f".{self.prefix}", 1))
                )
                rule["resourceNames"] = [*names, *renamed]
        elif kind == "Event":
            self._rename_namespace_in(obj.get("involvedObject") or obj.get("regarding"))
        elif (group_of(obj), kind) == (_ISSUERS_GROUP, "Certificate") and dig(obj, "spec", "dnsNames"):
            obj["spec"]["dnsNames"] = self._dns_names(obj["spec"]["dnsNames"])
        elif is_workload(obj) and "spec" in obj:
            for field, named in (("priorityClassName", "PriorityClass"), ("runtimeClassName", "RuntimeClass")):
                if field in pod_of(obj):
                    pod_of(obj)[field] = self._cluster_name(named, pod_of(obj)[field])

    def _dns_names(self, names: list[str]) -> list[str]:
        split = [each.split(".") for each in names]
        return [
            ".".join([each[0], self._namespace(each[1]), *each[2:]] if each[2:3] == ["svc"] else each) for each in split
        ]
