"""Reconciles a Kustomization as Flux's kustomize-controller does."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial

from hookrace.core import events
from hookrace.core.kube import CONFIGURATION_KINDS, ObjectRef, describe, dig, has_condition
from hookrace.core.tree_diff import differences, format_path
from hookrace.installers.apply_errors import ApplyError
from hookrace.installers.base import is_configuration
from hookrace.installers.batches import Batch
from hookrace.installers.context import InstallContext
from hookrace.installers.flux.policy import KustomizationPolicy, flux_setting_of
from hookrace.installers.flux.unknown_fields import UnknownFieldFilter
from hookrace.installers.gitops.installer import GitOpsInstaller
from hookrace.installers.kubectl.kubectl_runner import CONTROLLER_APPLY_FLAGS, DRY_RUN_FLAG
from hookrace.installers.steps import Steps, poll_until
from hookrace.manifests import pem
from hookrace.manifests.manifest import Document, copy_of
from hookrace.manifests.runtime_kinds import objects_of_runtime_kinds

# Kinds that are not listed come after the listed kinds, and webhook configurations come last of all.
_KIND_ORDER = (
    *("CustomResourceDefinition", "Namespace", "ClusterClass", "RuntimeClass", "PriorityClass", "StorageClass"),
    *("VolumeSnapshotClass", "IngressClass", "GatewayClass", "ResourceQuota", "ServiceAccount", "Role", "ClusterRole"),
    *("RoleBinding", "ClusterRoleBinding", "ConfigMap", "Secret", "Service", "LimitRange", "Deployment", "StatefulSet"),
    *("CronJob", "PodDisruptionBudget"),
)
_CLUSTER_DEFINITION_KINDS = ("CustomResourceDefinition", "Namespace", "ClusterRole")
_CRD_ESTABLISHED_SECONDS = 60
_KINDS_THAT_HOLD_OBJECTS = ("CustomResourceDefinition", "Namespace")
_FORCE_LOSES_OBJECTS = "Because force is enabled, Flux would delete this object, and all the objects that it holds"


class KustomizationInstaller(GitOpsInstaller):
    """Applies a release in three stages, server-side. A stage is applied only if all of it passes a dry run."""

    field_manager = "kustomize-controller"

    def __init__(self, batch: Batch, context: InstallContext) -> None:
        super().__init__(batch, context)
        self._reported_unknown_fields: set[ObjectRef] = set()

    def apply(self, documents: Sequence[Document], timeout: float, *extra_flags: str) -> list[ApplyError]:
        originals = {document.ref: document for document in documents if self._is_reconciled(document)}
        sent = [self._with_ignored_fields_kept(self._normalized(document)) for document in originals.values()]
        arguments = ["apply", *CONTROLLER_APPLY_FLAGS, f"--field-manager={self.field_manager}", *extra_flags]
        errors = self._kubectl.run(arguments, sent, timeout)
        return [replace(error, document=originals[error.document.ref]) for error in errors]

    def recreate(self, deleted: Collection[ObjectRef], timeout: float) -> list[ApplyError]:
        """The dry run covers a whole stage, so one object that a stopped webhook must admit holds back all of them."""
        for stage in _split_into_stages(self.batch.documents):
            if errors := [error for error in self.apply(stage, timeout, DRY_RUN_FLAG) if error.classified.call_failed]:
                return errors
        return super().recreate(deleted, timeout)

    def uninstall(self, timeout: float) -> None:
        self._record_action("deletes")
        self._delete_in_reverse_order(self.removed_documents, timeout)

    def kept_reason(self, document: Document) -> str:
        policy = self._policy
        deletes_objects = policy.deletes_objects if isinstance(policy, KustomizationPolicy) else None
        is_deleted = (policy.prunes if deletes_objects is None else deletes_objects) and not _is_protected(document)
        return "" if is_deleted else "Flux pruning is disabled for it"

    def _may_prune(self, document: Document) -> bool:
        return not _is_protected(document) and super()._may_prune(document)

    def _is_reconciled(self, document: Document) -> bool:
        """Return False if an annotation or label on the object tells the controller not to apply the object."""
        apply_mode = flux_setting_of(document.obj, "ssa")
        if apply_mode == "ifnotpresent":
            return not self._find_live(document)
        return apply_mode != "ignore" and flux_setting_of(document.obj, "reconcile") != "disabled"

    def _desired_documents(self) -> list[Document]:
        return [self._normalized(document) for document in self.batch.documents if self._is_reconciled(document)]

    @cached_property
    def _field_filter(self) -> UnknownFieldFilter:
        return UnknownFieldFilter(self._context.connection.api)

    def _normalized(self, document: Document) -> Document:
        """Return the document as the controller sends it."""
        written = document.uncleaned_object or document.obj
        known = self._field_filter.without_unknown_fields(written)
        if known == written:
            return _without_unusable_ca_bundles(document)
        if document.ref not in self._reported_unknown_fields:
            self._reported_unknown_fields.add(document.ref)
            dropped = differences(written, known, expand_missing=False)
            fields = ", ".join(format_path(difference.path) for difference in dropped)
            self._record(f"Flux drops the unknown fields of {describe(document.obj)}: {fields}")
        return _without_unusable_ca_bundles(document.with_obj(self._field_filter.without_unknown_fields(document.obj)))

    def _record(self, text: str) -> None:
        self._context.recorder.add(events.Action(text=text))

    def _in_sync_order(self, documents: Sequence[Document]) -> list[Document]:
        return list(itertools.chain.from_iterable(_split_into_stages(documents)))

    def _sync(self, to_prune: Sequence[Document], timeout: float) -> Steps[None]:
        for stage in _split_into_stages(self.batch.documents):
            yield from self._retry_until_applied(self._dry_run_and_apply, stage, "its dry run", timeout)
            yield from poll_until(partial(self._crds_are_established, stage), _CRD_ESTABLISHED_SECONDS)
        self._delete_in_reverse_order(to_prune, timeout)

    def _dry_run_and_apply(self, stage: Sequence[Document], timeout: float) -> list[ApplyError]:
        if errors := list(self._kinds_not_yet_defined(stage)):
            return errors
        errors = self.apply(stage, timeout, DRY_RUN_FLAG)
        forced = list(filter(self._forces_recreation, errors))
        if destructive := [error for error in forced if error.document.ref.kind in _KINDS_THAT_HOLD_OBJECTS]:
            # Flux would report success, but an upgrade that loses the user's objects has not worked.
            return [replace(error, message=f"{error.message}. {_FORCE_LOSES_OBJECTS}") for error in destructive]
        if to_recreate := [error.document for error in forced]:
            for document in to_recreate:
                self._record(f"Flux deletes {describe(document.obj)} to create it again, because force is enabled")
            self._kubectl.delete(to_recreate, timeout)
            self._context.waiter.holds_within(timeout, lambda: not any(map(self._find_live, to_recreate)), poll=0.2)
            errors = self.apply(stage, timeout, DRY_RUN_FLAG)
        return errors or self._apply_and_wait_until_effective(stage, timeout)

    def _forces_recreation(self, error: ApplyError) -> bool:
        """Flux takes any invalid update for the change of an immutable field."""
        live = self._find_live(error.document) if error.is_invalid or error.changes_immutable_field else None
        if not live:
            return False
        policy = self._policy
        is_marked = "enabled" in (flux_setting_of(error.document.obj, "force"), flux_setting_of(live, "force"))
        return is_marked or (isinstance(policy, KustomizationPolicy) and policy.force)

    def _kinds_not_yet_defined(self, stage: Sequence[Document]) -> Iterator[ApplyError]:
        """Yield the errors of a real cluster's dry run that the CRDs which hookrace supplies would hide."""
        for document, source in objects_of_runtime_kinds(stage):
            if self._is_reconciled(document) and not self._find_live(source):
                yield ApplyError.parse(
                    document,
                    f"the kind {document.ref.kind} exists only once {describe(source.obj)} is applied, but Flux "
                    "applies neither object until both pass a dry run. Move this object to a Kustomization that names "
                    "the other object's Kustomization in dependsOn",
                )

    def _crds_are_established(self, documents: Sequence[Document]) -> bool:
        crds = [document for document in documents if document.obj["kind"] == "CustomResourceDefinition"]
        return all(has_condition(live, "Established") for live in map(self._find_live, crds) if live)

    def _delete_in_reverse_order(self, documents: Sequence[Document], timeout: float) -> None:
        self._kubectl.delete(self._in_sync_order(documents)[::-1], timeout)


def _is_protected(document: Document) -> bool:
    """Return True if an annotation or a label on the object tells the controller never to delete the object."""
    return "disabled" in (flux_setting_of(document.obj, "prune"), flux_setting_of(document.obj, "reconcile"))


def _split_into_stages(documents: Sequence[Document]) -> tuple[list[Document], list[Document], list[Document]]:
    """Return the cluster definitions, the class kinds such as StorageClass, and all other objects, each in order."""
    definitions: list[Document] = []
    classes: list[Document] = []
    others: list[Document] = []
    for document in sorted(documents, key=lambda document: (_kind_rank(document.ref.kind), document.ref)):
        if document.ref.kind in _CLUSTER_DEFINITION_KINDS:
            definitions.append(document)
        elif document.ref.kind.endswith("Class"):
            classes.append(document)
        else:
            others.append(document)
    return definitions, classes, others


def _kind_rank(kind: str) -> int:
    if kind in _KIND_ORDER:
        return _KIND_ORDER.index(kind)
    return len(_KIND_ORDER) + 1 if kind in CONFIGURATION_KINDS else len(_KIND_ORDER)


def _without_unusable_ca_bundles(document: Document) -> Document:
    """Remove the fields that Flux never sends: a webhook's empty caBundle, and a CRD's caBundle with no certificate."""
    obj = copy_of(document.obj)
    if is_configuration(document):
        for webhook in obj.get("webhooks", []):
            if webhook["clientConfig"].get("caBundle") == "":
                del webhook["clientConfig"]["caBundle"]
    conversion_client = dig(obj, "spec", "conversion", "webhook", "clientConfig", default={})
    if conversion_client.get("caBundle") and not pem.certificates(conversion_client["caBundle"]):
        del conversion_client["caBundle"]
    return document if obj == document.obj else document.with_obj(obj)
