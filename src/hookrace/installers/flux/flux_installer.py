"""Stand-ins for Flux's controllers, written from their docs and their source. docs/platforms.md names them."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

from hookrace.core.kube import CONFIGURATION_KINDS, Object, annotations_of, dig, group_of, has_condition, labels_of
from hookrace.installers.apply_errors import Refusal
from hookrace.installers.gitops.drift import Drift
from hookrace.installers.gitops.sync_loop import Steps, Syncing, stalls
from hookrace.installers.helm.helm_installer import Helm
from hookrace.installers.installer import Tool
from hookrace.installers.kubectl.kubectl_installer import Forcing
from hookrace.machine import helm_binary, shell
from hookrace.manifests import pem
from hookrace.manifests.kinds import kind_of_crd
from hookrace.manifests.manifest import Document, copy_of
from hookrace.recording.object_events import is_rolled_out

# Any other kind comes after these, and the webhook configurations last.
_KINDS = (
    *("CustomResourceDefinition", "Namespace", "ClusterClass", "RuntimeClass", "PriorityClass", "StorageClass"),
    *("VolumeSnapshotClass", "IngressClass", "GatewayClass", "ResourceQuota", "ServiceAccount", "Role", "ClusterRole"),
    *("RoleBinding", "ClusterRoleBinding", "ConfigMap", "Secret", "Service", "LimitRange", "Deployment", "StatefulSet"),
    *("CronJob", "PodDisruptionBudget"),
)
_DEFINITIONS = ("CustomResourceDefinition", "Namespace", "ClusterRole")
_ESTABLISHED_SECONDS = 60


def stages_of(documents: Sequence[Document]) -> list[list[Document]]:
    """Definitions, classes, and the rest."""

    def stage(kind: str) -> int:
        return 0 if kind in _DEFINITIONS else 1 if kind.endswith("Class") else 2

    ordered = sorted(documents, key=lambda each: (_rank(each.obj["kind"]), group_of(each.obj), *each.ref[1:]))
    return [[each for each in ordered if stage(each.obj["kind"]) == at] for at in range(3)]


def as_applied(document: Document) -> Document:
    """Flux sends no empty caBundle of a configuration, and none of a CRD that is no certificate."""
    obj = copy_of(document.obj)
    for client in (each["clientConfig"] for each in obj.get("webhooks", []) if obj["kind"] in CONFIGURATION_KINDS):
        if client.get("caBundle") == "":
            del client["caBundle"]
    client = dig(obj, "spec", "conversion", "webhook", "clientConfig", default={})
    if client.get("caBundle") and not pem.certificates(client["caBundle"]):
        del client["caBundle"]
    return document if obj == document.obj else document.with_obj(obj)


class FluxKustomization(Syncing):
    program = "Flux"
    field_manager = "kustomize-controller"

    def apply(self, documents: Sequence[Document], timeout: float, *more: str) -> list[Refusal]:
        sent = {each.ref: each for each in documents if self._is_applied(each)}
        changed = [self._keeping_what_is_ignored(as_applied(each)) for each in sent.values()]
        refused = self._kubectl(
            ["apply", *Forcing.flags, f"--field-manager={self.field_manager}", *more], changed, timeout
        )
        return [Refusal(sent[each.document.ref], each.error) for each in refused]

    def uninstall(self, timeout: float) -> None:
        self._record("deletes")
        self._delete(self._in_order(self.removed)[::-1], timeout)

    def why_kept(self, document: Document) -> str:
        return "" if self._is_pruned(document) else "Flux is not to prune it"

    def _is_pruned(self, document: Document) -> bool:
        return super()._is_pruned(document) and "disabled" not in (
            _mark(document, "prune"),
            _mark(document, "reconcile"),
        )

    def _is_applied(self, document: Document) -> bool:
        if _mark(document, "ssa") == "ifnotpresent":
            return not self._live(document)
        return _mark(document, "ssa") != "ignore" and _mark(document, "reconcile") != "disabled"

    def _healed(self) -> list[Document]:
        return [as_applied(each) for each in self.batch.documents if self._is_applied(each)]

    def _in_order(self, documents: Sequence[Document]) -> list[Document]:
        return [each for stage in stages_of(documents) for each in stage]

    def _sync(self, documents: Sequence[Document], dropped: Sequence[Document], timeout: float) -> Steps:
        def attempt(stage: list[Document]) -> list[Refusal]:
            """Nothing of a stage is applied until all of it passes a dry run."""
            refused = self.apply(stage, timeout, "--dry-run=server")
            if forced := [each.document for each in refused if self._is_forced(each)]:
                self._delete(forced, timeout)
                self._state.within(timeout, lambda: not any(map(self._live, forced)), poll=0.2)
                refused = self.apply(stage, timeout, "--dry-run=server")
            return refused or self._write(stage, timeout)

        for stage in stages_of(documents):
            yield from self._until_none_is_refused(attempt, stage, "its dry run", timeout)
            yield from self._until(partial(self._are_established, stage), _ESTABLISHED_SECONDS)
        self._delete(self._in_order(dropped)[::-1], timeout)

    def _is_forced(self, refusal: Refusal) -> bool:
        is_allowed = "force" in self.batch.release.sync.options or _mark(refusal.document, "force") == "enabled"
        return is_allowed and "immutable" in refusal.error

    def _are_established(self, documents: Sequence[Document]) -> bool:
        lives = (self._live(each) for each in documents if each.obj["kind"] == "CustomResourceDefinition")
        return all(has_condition(each, "Established") for each in lives if each)


class FluxHelm(Helm):
    """The real Helm, with the flags that do as helm-controller does."""

    program = "Flux"
    meets_conflicts = False
    _command = "Flux's Helm install"
    _began, _has_raced = 0.0, False

    def upgrade(self, earlier: Sequence[Tool], timeout: float) -> list[Refusal]:
        definitions = [
            each for each in self.batch.documents if each.origin.in_crds and not self._has("upgrade.crds=Skip")
        ]
        if not self._has("upgrade.crds=CreateReplace"):
            definitions = [each for each in definitions if not self._state.api.find(each.obj)]
        if refused := self._controller.apply(definitions, timeout):
            return refused
        for kind in (kind_of_crd(crd.obj) for crd in definitions if crd.obj["kind"] == "CustomResourceDefinition"):
            if kind.versions:
                self._context.writer.wait_until_served(kind.api_version(), kind.kind)
        return super().upgrade(earlier, timeout)

    def drift(self) -> list[Drift]:
        return self._controller.drift()

    def correct(self, drifts: Sequence[Drift], timeout: float) -> None:
        self._controller.correct(drifts, timeout)

    @cached_property
    def _controller(self) -> FluxKustomization:
        """For what helm-controller writes without Helm. Bare `--tool flux` corrects nothing, as its default is."""
        release = self.batch.release
        watched = [
            replace(each, obj=self._marked(each.obj), raw=None)
            for each in self.batch.documents
            if not each.hooks and not each.origin.in_crds and _mark(each, "driftDetection", "helm") != "disabled"
        ]
        tool = FluxKustomization(
            replace(self.batch, documents=watched if release.sync.is_declared else []), self._context
        )
        tool.field_manager = self.field_manager
        return tool

    def _has(self, option: str) -> bool:
        return option in self.batch.release.sync.options

    def _would_retry(self, error: str) -> bool:
        """RetryOnFailure retries an install as an upgrade, so both need it. Remediation uninstalls before a retry."""
        if self._has("install.strategy=RetryOnFailure"):
            return self._has("upgrade.strategy=RetryOnFailure")
        services = (document.ref for document in self.batch.documents if document.ref.kind == "Service")
        if any(f"//{service.name}.{service.namespace}.svc:" in error for service in services):
            return False  # the uninstall removes the webhook's server, so every try starts from nothing
        retries = self.batch.release.sync.install_retries
        return retries < 0 or self._refused_tries <= retries

    @property
    def _waits_for_crds(self) -> bool:
        return not self._has("install.disableWait")

    def _flags_for(self, verb: str) -> list[str]:
        self._began = time.time()
        if verb not in ("install", "upgrade"):
            return []
        options = self.batch.release.helm
        version = shell.run([helm_binary.find(options.binary), "version", "--short"])
        flags = {
            "--force-conflicts": not version.startswith("v3"),
            "--no-hooks": self._has(f"{verb}.disableHooks"),
            "--skip-crds": options.skips_crds,
            "--wait": self._waits(verb),
        }
        return [flag for flag, is_wanted in flags.items() if is_wanted]

    def _waits(self, verb: str) -> bool:
        """That only changes when the last hooks run. No claim is bound here, so Helm would wait for one in vain."""
        documents = self.batch.documents
        has_a_claim = any(each.obj["kind"] == "PersistentVolumeClaim" for each in documents)
        has_last_hooks = any(f"post-{verb}" in each.hooks for each in documents)
        return has_last_hooks and not has_a_claim and not self._has(f"{verb}.disableWait")

    def _while_it_runs(self, verb: str) -> None:
        super()._while_it_runs(verb)
        if verb not in ("install", "upgrade") or not self._waits(verb):
            return
        context, latest = self._context, self._state.recorder.latest
        if (
            verb == "install"
            and not self._has_raced
            and (written := [each for each in self.configurations if latest(each.obj)])
        ):
            self._has_raced = True
            context.waits.in_force(written[-1].obj)
            context.while_it_races()
        for each in (each for each in self.batch.documents if context.is_server(each.obj)):
            if (live := latest(each.obj)) and not is_rolled_out(live) and context.is_at_a_standstill(self._began):
                raise stalls(
                    self._state, self.program, f"its wait before the post-{verb} hooks", each, "it does not get ready"
                )


def _rank(kind: str) -> int:
    return _KINDS.index(kind) if kind in _KINDS else len(_KINDS) + (kind in CONFIGURATION_KINDS)


def _mark(document: Document, name: str, controller: str = "kustomize") -> str:
    marks: Object = labels_of(document.obj) | annotations_of(document.obj)
    return str(marks.get(f"{controller}.toolkit.fluxcd.io/{name}", "")).lower()
