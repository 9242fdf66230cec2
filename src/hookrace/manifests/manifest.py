"""A user's install manifests, once read: the objects, where each came from, and the webhooks among them."""

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

from hookrace.core.error_classifier import ClassifiedError, classify_error
from hookrace.core.kube import NAME_LABEL, Object, ObjectRef, annotations_of, dig, labels_of, name_of
from hookrace.core.labels import SNAPSHOT
from hookrace.installers.argocd import sync_annotations
from hookrace.manifests.deploy_tool import DeployTool

HOOK = "helm.sh/hook"


def copy_of(obj: Object) -> Object:
    """One that can be changed, but for a CRD's versions. Nothing changes those, and they can be megabytes."""
    if obj.get("kind") != "CustomResourceDefinition" or not dig(obj, "spec", "versions"):
        return deepcopy(obj)
    copy = deepcopy(obj | {"spec": obj["spec"] | {"versions": None}})
    copy["spec"]["versions"] = obj["spec"]["versions"]
    return copy


class ToolName(StrEnum):
    KUBECTL = "kubectl"
    SERVER_SIDE = "kubectl-server-side"
    HELM = "helm"
    ARGOCD = "argocd"
    FLUX = "flux"
    FLUX_HELM = "flux-helm"  # a HelmRelease
    OLM = "olm"
    SERVER = "server"  # it registers the configuration for itself


GITOPS_TOOLS = {ToolName.ARGOCD: "Argo CD", ToolName.FLUX: "Flux", ToolName.FLUX_HELM: "Flux"}
_ORDERING = {
    ToolName.ARGOCD: f"Give each later step a higher {sync_annotations.WAVE}.",
    ToolName.FLUX: "Make each later step a Kustomization that dependsOn the one before, which has wait: true.",
}


@dataclass(frozen=True)
class Origin:
    """What puts a document on a cluster."""

    tool: ToolName = ToolName.KUBECTL
    number: int = 0  # which of its release's charts
    chart: Path | None = None  # if the document is as that renders it
    in_crds: bool = False  # a chart's crds/ folder
    built_by: str = ""  # the kustomization or the chart that made it from its file
    refused: str = ""  # why its tool would not install it
    owner: Object | None = None  # the first of a registered configuration's ownerReferences
    dumped: bool = False  # a server writes it, or rewrites it, and --registered says how
    live: bool = False  # likewise, and the real server was seen to
    shipped: Object | None = None  # what the input has of such a one
    release: str = ""  # its name, if the subject's releases have names
    again: tuple["Document", ...] = ()  # the same object in later releases
    deploy_tool: DeployTool = field(default_factory=DeployTool)

    @property
    def by_helm(self) -> bool:
        return self.deploy_tool.installs_chart or self.tool in (ToolName.HELM, ToolName.FLUX_HELM)

    @property
    def can_look_up(self) -> bool:
        """Whether a chart's `lookup` would see the cluster."""
        return self.deploy_tool.supports_lookup and self.tool is not ToolName.ARGOCD

    @property
    def controller(self) -> str | None:
        """The GitOps program, for which there is a stand-in."""
        if self.deploy_tool.is_simulated_controller:
            return self.deploy_tool.display_name
        return GITOPS_TOOLS.get(self.tool)

    @property
    def how_to_order_steps(self) -> str:
        return _ORDERING.get(self.tool, self.deploy_tool.ordering_advice)


@dataclass(frozen=True)
class Document:
    """One that hookrace supplies, or that a scenario gives, has no file."""

    obj: Object
    file: str
    line: int
    stage: int = 0  # it goes in once the earlier stages answer: the releases before, and `--then` parts
    origin: Origin = Origin()
    raw: Object | None = field(default=None, compare=False)  # as it was read, with nothing cleaned away

    def with_obj(self, obj: Object) -> Self:
        """It is then no longer what its file or its chart says."""
        return replace(self, obj=obj, raw=None, origin=replace(self.origin, chart=None))

    @property
    def hooks(self) -> list[str]:
        """Only Helm and Argo CD heed them."""
        if self.origin.deploy_tool.name:
            return self.origin.deploy_tool.hooks_of(self.obj)
        if self.origin.tool is ToolName.ARGOCD:
            return sync_annotations.hooks_of(self.obj)
        return annotations_of(self.obj).get(HOOK, "").replace(",", " ").split() if self.origin.by_helm else []

    @property
    def wave(self) -> int | None:
        """None if its tool knows no sync waves."""
        if self.origin.deploy_tool.name:
            return self.origin.deploy_tool.wave_of(self.obj)
        return sync_annotations.wave_of(self.obj) if self.origin.tool is ToolName.ARGOCD else None

    @property
    def step(self) -> tuple[int, int, int]:
        """Each step waits until those before it are up."""
        if self.wave is None:
            return self.stage, 0, 0
        return self.stage, -1 if "pre-install" in self.hooks else int("post-install" in self.hooks), self.wave

    @property
    def is_installed(self) -> bool:
        """Not so a hook for upgrades or deletion alone."""
        return not self.hooks or bool({"pre-install", "sync", "post-install"} & set(self.hooks))

    @property
    def is_a_last_hook(self) -> bool:
        """Helm's upgrade writes it only once all else is in."""
        return self.origin.by_helm and "post-upgrade" in self.hooks and "pre-upgrade" not in self.hooks

    @property
    def is_registered(self) -> bool:
        return self.origin.dumped or self.origin.live

    @property
    def is_in_the_files(self) -> bool:
        """Not so what a server or OLM makes."""
        is_generated = self.origin.deploy_tool.generates_objects or self.origin.tool is ToolName.OLM
        return not self.is_registered and not is_generated

    @property
    def is_shipped(self) -> bool:
        """Not so what only a real server creates."""
        return not self.origin.live or self.origin.shipped is not None

    @cached_property
    def ref(self) -> ObjectRef:
        return ObjectRef.of(self.obj)


class ServiceRef(NamedTuple):
    namespace: str
    name: str
    port: int


def service_of(client_config: Object) -> ServiceRef | None:
    service = client_config.get("service")
    return ServiceRef(service["namespace"], service["name"], service.get("port", 443)) if service else None


@dataclass(frozen=True)
class Webhook:
    """One entry of a webhook configuration, or a CRD's conversion webhook. `line` is that of the entry."""

    configuration: Document  # or the CRD
    spec: Object
    line: int

    def __hash__(self) -> int:
        return hash(self.key)

    @property
    def key(self) -> str:
        """Unique in a manifest, which a name is not: `mutating/CONFIGURATION/NAME` or `validating/...`."""
        return self.name if self.converts else f"{self.holder}/{self.name}"

    @property
    def holder(self) -> str:
        role = "conversion" if self.converts else "mutating" if self.mutating else "validating"
        return f"{role}/{name_of(self.configuration.obj)}"

    @property
    def converts(self) -> bool:
        return bool(self.configuration.obj["kind"] == "CustomResourceDefinition")

    @property
    def name(self) -> str:
        return str(self.spec["name"])

    @property
    def mutating(self) -> bool:
        return bool(self.configuration.obj["kind"] == "MutatingWebhookConfiguration")

    @property
    def file(self) -> str:
        return self.configuration.file

    @property
    def release(self) -> str:
        return self.configuration.origin.release

    @property
    def failure_policy(self) -> str:
        return str(self.spec.get("failurePolicy", "Fail"))

    @property
    def timeout(self) -> int:
        return int(self.spec.get("timeoutSeconds", 10))

    @property
    def service(self) -> ServiceRef | None:
        return service_of(self.spec["clientConfig"])

    @property
    def url(self) -> str | None:
        url: str | None = self.spec["clientConfig"].get("url")
        return url

    def is_named_in(self, error: ClassifiedError | str) -> bool:
        """Return True if an API error names this webhook. For a conversion webhook, an error gives only the kind."""
        if isinstance(error, str):  # old interface
            error = classify_error(error)
        if not self.converts:
            return self.name in error.webhooks
        crd_spec = self.configuration.obj["spec"]
        return error.names_conversion_of(crd_spec["group"], crd_spec["names"]["kind"])


def conversion_key(crd_name: str) -> str:
    """It is that webhook's name too."""
    return f"conversion/{crd_name}"


def converted_versions(crd: Object) -> list[str]:
    """The served versions that its webhook must make of the stored one."""
    if dig(crd, "spec", "conversion", "strategy") != "Webhook":
        return []
    return [each["name"] for each in crd["spec"]["versions"] if each.get("served") and not each.get("storage")]


@dataclass(frozen=True)
class Manifest:
    """Documents in install order, with the namespace filled in on namespaced kinds. `webhooks` are for admission."""

    documents: Sequence[Document]
    webhooks: Sequence[Webhook]
    namespace: str = "default"
    notes: Sequence[str] = ()  # what reading left out or found doubtful
    charts: Sequence[str] = ()  # those that were rendered
    samples: Sequence[Object] = ()  # objects that are not installed: a bundle's examples, and those of --probe
    release_namespaces: Mapping[str, str] = field(default_factory=dict)  # by release, if the releases have names

    def __iter__(self) -> Iterator[Document]:  # old interface: Installable.shipped
        return iter(self.old_shipped)

    old_shipped: Sequence[Document] = ()

    def copy(self) -> Self:
        documents = {each.ref: replace(each, obj=copy_of(each.obj)) for each in self.documents}
        webhooks = []
        for webhook in self.webhooks:
            configuration = documents[webhook.configuration.ref]
            spec = next(each for each in configuration.obj["webhooks"] if each["name"] == webhook.name)
            webhooks.append(Webhook(configuration, spec, webhook.line))
        return replace(self, documents=list(documents.values()), webhooks=webhooks)

    def of_releases(self, *names: str) -> "Manifest":
        if names not in self._by_releases:
            documents = [each for each in self.documents if each.origin.release in names]
            webhooks = [each for each in self.webhooks if each.release in names]
            is_all = len(documents) == len(self.documents)
            self._by_releases[names] = self if is_all else replace(self, documents=documents, webhooks=webhooks)
        return self._by_releases[names]

    def around(self, document: Document) -> "Manifest":
        """Its release. What another release's programs may do says nothing of what this one leaves to them."""
        return self.of_releases(document.origin.release)

    @cached_property
    def is_a_snapshot(self) -> bool:
        return any(SNAPSHOT in annotations_of(each.obj) for each in self.documents)

    def of_kind(self, *kinds: str) -> list[Document]:
        if kinds not in self._by_kinds:
            self._by_kinds[kinds] = [each for each in self.documents if each.obj["kind"] in kinds]
        return list(self._by_kinds[kinds])

    def find(self, kind: str, name: str, namespace: str = "", group: str = "") -> Document | None:
        return self._by_ref.get(ObjectRef(group, kind, namespace, name))

    def webhook(self, key: str) -> Webhook:
        return {each.key: each for each in self.webhooks}[key]

    @cached_property
    def conversions(self) -> list[Webhook]:
        """With only the stored version served, nothing is ever converted."""
        return [
            Webhook(each, spec | {"name": conversion_key(name_of(each.obj))}, each.line)
            for each in self.of_kind("CustomResourceDefinition")
            if dig(spec := dig(each.obj, "spec", "conversion", "webhook"), "clientConfig")
            and converted_versions(each.obj)
        ]

    @property
    def every_webhook(self) -> list[Webhook]:
        return [*self.webhooks, *self.conversions]

    @cached_property
    def crds(self) -> dict[tuple[str, str], Object]:
        """CustomResourceDefinitions by the group and kind that they define."""
        found = [each.obj for each in self.of_kind("CustomResourceDefinition")]
        return {(dig(crd, "spec", "group"), dig(crd, "spec", "names", "kind")): crd for crd in found}

    def namespace_labels(self, name: str) -> dict[str, str]:
        """A namespace's labels once installed, with the one that the API server adds."""
        document = self.find("Namespace", name)
        return {**(labels_of(document.obj) if document else {}), NAME_LABEL: name}

    @cached_property
    def _by_releases(self) -> dict[tuple[str, ...], "Manifest"]:
        return {}

    @cached_property
    def _by_kinds(self) -> dict[tuple[str, ...], list[Document]]:
        return {}

    @cached_property
    def _by_ref(self) -> dict[ObjectRef, Document]:
        return {each.ref: each for each in self.documents}
