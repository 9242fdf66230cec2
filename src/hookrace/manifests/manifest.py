"""The types that represent a parsed input: its documents, their origins, and the webhooks that they define."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

from hookrace.core.error_classifier import ClassifiedError
from hookrace.core.kube import NAME_LABEL, Object, ObjectRef, annotations_of, dig, labels_of, name_of
from hookrace.core.labels import SNAPSHOT
from hookrace.manifests.deploy_tool import DeployTool

_HOOKS_OF_A_FIRST_INSTALL = {"pre-install", "sync", "post-install"}


def copy_of(obj: Object) -> Object:
    """Return a deep copy that shares a CRD's `versions` with the original. The schemas are large and never change."""
    if obj.get("kind") != "CustomResourceDefinition" or not dig(obj, "spec", "versions"):
        return deepcopy(obj)
    copy = deepcopy(obj | {"spec": obj["spec"] | {"versions": None}})
    copy["spec"]["versions"] = obj["spec"]["versions"]
    return copy


@dataclass(frozen=True)
class Origin:
    """Where a document came from, and which tool installs it."""

    deploy_tool: DeployTool = field(default_factory=DeployTool)
    release: str = ""  # the name of the document's release, if the releases have names
    later_copies: tuple["Document", ...] = ()  # duplicates of this object in releases that are installed later
    tool_rejection_reason: str = ""  # why the deploy tool would refuse to install the object. Empty if it would not
    tool_adds_conversion_webhook: bool = False  # True for a CRD that has no conversion webhook in the user's file

    # The next fields apply to a document that was rendered by Helm or kustomize.
    rendered_from: str = ""  # the kustomization or chart that rendered the document
    chart: Path | None = None  # the chart that rendered the object. Reset to None when hookrace changes the object
    chart_index: int = 0  # the index of the document's chart among the release's charts
    is_in_crds_folder: bool = False  # True if the document is in a chart's crds/ folder

    # The next fields apply to a webhook configuration that its server creates or rewrites at run time.
    is_from_registered_dump: bool = False  # True if the content comes from the --registered file
    was_seen_on_cluster: bool = False  # True if hookrace saw the server's real image write the configuration
    # The version in the user's manifests, before the server rewrote it, if any.
    object_before_server_rewrote_it: Object | None = None
    owner_reference: Object | None = None  # the first of the configuration's ownerReferences


@dataclass(frozen=True)
class Document:
    """One Kubernetes object, with its file and line. `file` is empty if hookrace or a scenario supplies the object."""

    obj: Object
    file: str
    line: int
    # The position of the document's release or `--then` part in the install order. A stage is installed once the
    # webhooks of all lower stages answer.
    stage: int = 0
    origin: Origin = field(default_factory=Origin)
    # The object exactly as it was read. `obj` is the result of cleaning it (see `reading/cleaning.py`).
    uncleaned_object: Object | None = field(default=None, compare=False)

    @cached_property
    def ref(self) -> ObjectRef:
        """The group, kind, namespace and name of the object."""
        return ObjectRef.of(self.obj)

    def with_obj(self, obj: Object) -> Self:
        """Return a copy with a changed object. The outdated `uncleaned_object` and `origin.chart` are cleared."""
        return replace(self, obj=obj, uncleaned_object=None, origin=replace(self.origin, chart=None))

    @property
    def hooks(self) -> list[str]:
        """The events, such as `pre-install`, at which the deploy tool runs the object as a hook.

        Empty for a non-hook.
        """
        return self.origin.deploy_tool.hooks_of(self.obj)

    @property
    def wave(self) -> int | None:
        """The object's sync wave, or None if its deploy tool has no waves."""
        return self.origin.deploy_tool.wave_of(self.obj)

    @property
    def install_order_key(self) -> tuple[int, int, int]:
        """A sort key for the install order: the stage, the hook phase and the sync wave.

        A document is applied only after all documents with a lower key are healthy.
        """
        if self.wave is None:
            return self.stage, 0, 0
        if "pre-install" in self.hooks:
            return self.stage, -1, self.wave
        return self.stage, 1 if "post-install" in self.hooks else 0, self.wave

    @property
    def is_in_first_install(self) -> bool:
        """True if a first install applies the object.

        False for a hook that runs only at other events, such as upgrades.
        """
        return not self.hooks or not _HOOKS_OF_A_FIRST_INSTALL.isdisjoint(self.hooks)

    @property
    def is_post_upgrade_hook(self) -> bool:
        """True for a Helm post-upgrade hook, which an upgrade writes only after all the other objects."""
        is_post_upgrade = "post-upgrade" in self.hooks and "pre-upgrade" not in self.hooks
        return self.origin.deploy_tool.installs_chart and is_post_upgrade

    @property
    def is_created_or_rewritten_by_server(self) -> bool:
        """True if a webhook server creates or rewrites the object at run time."""
        return self.origin.is_from_registered_dump or self.origin.was_seen_on_cluster

    @property
    def is_in_the_files(self) -> bool:
        """True if the object is written in the user's manifests. False if a server or its deploy tool generates it."""
        return not self.is_created_or_rewritten_by_server and not self.origin.deploy_tool.generates_objects

    @property
    def has_a_version_in_the_input(self) -> bool:
        """False only if a real server creates the object at run time and the input has no version of the object."""
        return not self.origin.was_seen_on_cluster or self.origin.object_before_server_rewrote_it is not None


class ServiceRef(NamedTuple):
    """The Service and the port that a webhook calls."""

    namespace: str
    name: str
    port: int


def service_of(client_config: Object) -> ServiceRef | None:
    """Return the Service of a webhook's clientConfig, or None if the webhook is called by URL."""
    service = client_config.get("service")
    return ServiceRef(service["namespace"], service["name"], service.get("port", 443)) if service else None


@dataclass(frozen=True)
class Webhook:
    """One entry of a webhook configuration, or the conversion webhook of a CRD."""

    configuration: Document  # the webhook configuration, or the CRD of a conversion webhook
    spec: Object  # the webhook's entry in `webhooks`, or the CRD's `spec.conversion.webhook`
    line: int  # the line on which the entry starts

    def __hash__(self) -> int:
        return hash(self.key)

    @property
    def name(self) -> str:
        """The webhook's name, which webhooks of different configurations may share."""
        return str(self.spec["name"])

    @property
    def key(self) -> str:
        """A unique id: `mutating/CONFIGURATION/NAME`, `validating/CONFIGURATION/NAME` or `conversion/CRD`."""
        return self.name if self.is_conversion else f"{self.configuration_key}/{self.name}"

    @property
    def configuration_key(self) -> str:
        """The part of the key that identifies the webhook's configuration or CRD."""
        name = name_of(self.configuration.obj)
        if self.is_conversion:
            return conversion_key(name)
        return f"mutating/{name}" if self.mutating else f"validating/{name}"

    @property
    def is_conversion(self) -> bool:
        """True for a conversion webhook."""
        return bool(self.configuration.obj["kind"] == "CustomResourceDefinition")

    @property
    def mutating(self) -> bool:
        """True for a mutating admission webhook."""
        return bool(self.configuration.obj["kind"] == "MutatingWebhookConfiguration")

    @property
    def file(self) -> str:
        """The file that defines the webhook."""
        return self.configuration.file

    @property
    def release(self) -> str:
        """The name of the webhook's release, if the releases have names."""
        return self.configuration.origin.release

    @property
    def failure_policy(self) -> str:
        """`Fail` or `Ignore`."""
        return str(self.spec.get("failurePolicy", "Fail"))

    @property
    def timeout(self) -> int:
        """The webhook's timeoutSeconds."""
        return int(self.spec.get("timeoutSeconds", 10))

    @property
    def service(self) -> ServiceRef | None:
        """The Service in the webhook's clientConfig, or None if the clientConfig has a URL."""
        return service_of(self.spec["clientConfig"])

    @property
    def url(self) -> str | None:
        """The URL in the webhook's clientConfig, or None if the clientConfig has a Service."""
        url: str | None = self.spec["clientConfig"].get("url")
        return url

    def is_named_in(self, error: ClassifiedError) -> bool:
        """Return True if an API error names this webhook. For a conversion webhook, an error gives only the kind."""
        if not self.is_conversion:
            return self.name in error.webhooks
        crd_spec = self.configuration.obj["spec"]
        return error.names_conversion_of(crd_spec["group"], crd_spec["names"]["kind"])


def conversion_key(crd_name: str) -> str:
    """Return the key of a CRD's conversion webhook. Such a webhook has no name, so the key also serves as its name."""
    return f"conversion/{crd_name}"


def converted_versions(crd: Object) -> list[str]:
    """Return the CRD's served versions other than the storage version, if a webhook converts between them."""
    if dig(crd, "spec", "conversion", "strategy") != "Webhook":
        return []
    served = [version for version in crd["spec"]["versions"] if version.get("served")]
    return [version["name"] for version in served if not version.get("storage")]


@dataclass(frozen=True)
class Manifest:
    """Documents in install order. Each object of a namespaced kind has its namespace filled in."""

    documents: Sequence[Document]
    webhooks: Sequence[Webhook]  # the admission webhooks. See also `conversion_webhooks`
    namespace: str = "default"
    notes: Sequence[str] = ()  # messages for the user about parts of the input that were skipped or look suspicious
    charts: Sequence[str] = ()  # the paths of the charts that were rendered
    samples: Sequence[Object] = ()  # sample custom resources, such as those from --probe. They are not installed
    # Each release's namespace, if the releases have names.
    release_namespaces: Mapping[str, str] = field(default_factory=dict)
    # The custom resources that configure a GitOps controller. hookrace reads them, and does not install them.
    controller_objects: Sequence[Document] = ()
    # What the cluster is assumed to have: the objects of left-out releases, and a GitOps controller's namespace.
    defined_elsewhere: frozenset[ObjectRef] = frozenset()

    def copy(self) -> Self:
        """Return a manifest whose objects may be changed. Its webhooks refer to the copied configurations."""
        documents = {document.ref: replace(document, obj=copy_of(document.obj)) for document in self.documents}
        webhooks = []
        for webhook in self.webhooks:
            configuration = documents[webhook.configuration.ref]
            spec = next(entry for entry in configuration.obj["webhooks"] if entry["name"] == webhook.name)
            webhooks.append(Webhook(configuration, spec, webhook.line))
        return replace(self, documents=list(documents.values()), webhooks=webhooks)

    def of_releases(self, *names: str) -> "Manifest":
        """Return the part of the manifest that belongs to the named releases."""
        if len(names) == 1 and names[0] in self._by_release:
            return self._by_release[names[0]]
        return self._restricted_to(names)

    def of_same_release_as(self, document: Document) -> "Manifest":
        """Return the part of the manifest that belongs to the document's release."""
        return self.of_releases(document.origin.release)

    def of_kind(self, *kinds: str) -> list[Document]:
        """Return the documents of these kinds, in install order."""
        positions = [position for kind in set(kinds) for position in self._positions_by_kind.get(kind, ())]
        return [self.documents[position] for position in sorted(positions)]

    def find(self, kind: str, name: str, namespace: str = "", group: str = "") -> Document | None:
        """Return the document of an object, or None if the manifest does not have it."""
        return self._by_ref.get(ObjectRef(group, kind, namespace, name))

    def webhook(self, key: str) -> Webhook:
        """Return the admission webhook that has this key."""
        return self._webhooks_by_key[key]

    @cached_property
    def conversion_webhooks(self) -> list[Webhook]:
        """The conversion webhooks that can be called. If a CRD serves only its storage version, none is called."""
        webhooks = []
        for crd in self.of_kind("CustomResourceDefinition"):
            spec = dig(crd.obj, "spec", "conversion", "webhook")
            if dig(spec, "clientConfig") and converted_versions(crd.obj):
                webhooks.append(Webhook(crd, spec | {"name": conversion_key(name_of(crd.obj))}, crd.line))
        return webhooks

    @property
    def every_webhook(self) -> list[Webhook]:
        """The admission webhooks, and then the conversion webhooks."""
        return [*self.webhooks, *self.conversion_webhooks]

    @cached_property
    def crds(self) -> dict[tuple[str, str], Object]:
        """The CustomResourceDefinitions, by the group and kind that they define."""
        crds = [document.obj for document in self.of_kind("CustomResourceDefinition")]
        return {(dig(crd, "spec", "group"), dig(crd, "spec", "names", "kind")): crd for crd in crds}

    @cached_property
    def is_a_snapshot(self) -> bool:
        """True if `hookrace snapshot` wrote the input."""
        return any(SNAPSHOT in annotations_of(document.obj) for document in self.documents)

    def namespace_labels(self, name: str) -> dict[str, str]:
        """Return the labels that a namespace has once it is installed, including kubernetes.io/metadata.name."""
        document = self.find("Namespace", name)
        return {**(labels_of(document.obj) if document else {}), NAME_LABEL: name}

    def _restricted_to(self, releases: Sequence[str]) -> "Manifest":
        documents = [document for document in self.documents if document.origin.release in releases]
        if len(documents) == len(self.documents):
            return self
        webhooks = [webhook for webhook in self.webhooks if webhook.release in releases]
        return replace(self, documents=documents, webhooks=webhooks)

    # These indexes keep planning linear in the size of the input.

    @cached_property
    def _by_release(self) -> dict[str, "Manifest"]:
        releases = {document.origin.release for document in self.documents}
        return {release: self._restricted_to([release]) for release in releases}

    @cached_property
    def _positions_by_kind(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, document in enumerate(self.documents):
            positions.setdefault(document.obj["kind"], []).append(position)
        return positions

    @cached_property
    def _by_ref(self) -> dict[ObjectRef, Document]:
        return {document.ref: document for document in self.documents}

    @cached_property
    def _webhooks_by_key(self) -> dict[str, Webhook]:
        return {webhook.key: webhook for webhook in self.webhooks}
