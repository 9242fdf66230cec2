"""Syncs and deletes an Application as Argo CD does."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from hookrace.cluster.api import UnknownKind
from hookrace.core import clock, events
from hookrace.core.kube import Object, ObjectRef, describe
from hookrace.installers.apply_errors import ApplyError
from hookrace.installers.argocd import sync_annotations
from hookrace.installers.argocd.kubectl_commands import commands_for, may_recreate
from hookrace.installers.argocd.policy import ApplicationPolicy
from hookrace.installers.argocd.versions import Feature, format_version, installed_version
from hookrace.installers.argocd.wave_health import WaveHealth
from hookrace.installers.argocd.waves import SyncPhase, group_into_prune_waves, group_into_waves, kind_rank
from hookrace.installers.base import Installer, is_configuration
from hookrace.installers.batches import Batch
from hookrace.installers.context import InstallContext
from hookrace.installers.gitops.drift import is_in_sync
from hookrace.installers.gitops.installer import GitOpsInstaller, is_stalled, sync_stalled
from hookrace.installers.helm.annotations import has_keep_policy
from hookrace.installers.kubectl.applying import RETRY_SECONDS
from hookrace.installers.kubectl.kubectl_runner import DRY_RUN_FLAG, without_failed
from hookrace.installers.steps import Steps, YieldReason, pause, run_to_completion
from hookrace.manifests.manifest import Document, Manifest
from hookrace.manifests.runtime_kinds import definitions_by_kind

_SECONDS_BETWEEN_WAVES = 2
_FEATURES_BY_DELETION_EVENT = {"pre-delete": Feature.PRE_DELETE_HOOKS, "post-delete": Feature.POST_DELETE_HOOKS}


class _SyncFailed(Exception):
    """Ends one attempt at a sync, with errors that a later attempt may not meet."""

    def __init__(self, step_name: str, errors: Sequence[ApplyError]) -> None:
        super().__init__()
        self.step_name = step_name
        self.errors = errors


class ArgoCdInstaller(GitOpsInstaller):
    """Applies a release wave by wave, and waits for each wave to be healthy before the next."""

    field_manager = "argocd-controller"

    def __init__(self, batch: Batch, context: InstallContext) -> None:
        super().__init__(batch, context)
        policy = batch.release.sync_policy
        if not isinstance(policy, ApplicationPolicy):
            version = installed_version(document.obj for document in batch.documents)
            policy = ApplicationPolicy(is_assumed=True, version=version)
        self._application_policy = policy
        self._health = WaveHealth(batch, context, policy, self._find_live)
        self._runtime_definitions = definitions_by_kind(batch.documents)
        self._last_applied: dict[ObjectRef, Object] = {}

    def apply(self, documents: Sequence[Document], timeout: float, *extra_flags: str) -> list[ApplyError]:
        originals = {document.ref: document for document in documents}
        if "RespectIgnoreDifferences=true" in self._policy.sync_options:
            documents = [self._with_ignored_fields_kept(document) for document in documents]
        commands_by_ref = {
            document.ref: commands_for(document.obj, self._find_live(document), self._policy, self.field_manager)
            for document in documents
        }
        errors: list[ApplyError] = []
        for commands, group in itertools.groupby(documents, lambda document: commands_by_ref[document.ref]):
            if DRY_RUN_FLAG in extra_flags and may_recreate(commands):
                continue
            remaining = list(group)
            for command in commands:
                errors += self._kubectl.run([*command, *extra_flags], remaining, timeout)
                remaining = without_failed(remaining, errors)
        return [replace(error, document=originals[error.document.ref]) for error in errors]

    def upgrade(self, earlier: Sequence[Installer], timeout: float) -> list[ApplyError]:
        self._last_applied = {
            document.ref: document.obj
            for installer in earlier
            if isinstance(installer, ArgoCdInstaller)
            for document in installer.batch.documents
        }
        return super().upgrade(earlier, timeout)

    def roll_back(self, later: Sequence[Installer], timeout: float) -> list[ApplyError]:
        """The user reverts the commit, which Argo CD syncs like any other."""
        return self.upgrade(later, timeout)

    def uninstall(self, timeout: float) -> None:
        self._record_action("deletes")
        run_to_completion(self._delete_application(timeout), self._context.waiter)

    def kept_reason(self, document: Document) -> str:
        if self._runs_at(document, "pre-delete") or self._runs_at(document, "post-delete"):
            if "HookSucceeded" in sync_annotations.delete_policies_of(document.obj):
                return ""
            if self._runs_at(document, "post-delete"):
                return "it is a PostDelete hook without the delete policy HookSucceeded"
        return self._why_spared_with_the_application(document)

    @property
    def _policy(self) -> ApplicationPolicy:
        return self._application_policy

    def _why_spared_with_the_application(self, document: Document) -> str:
        if document.obj["kind"] == "CustomResourceDefinition":
            return "Argo CD does not delete CRDs"
        if has_keep_policy(document.obj) or self._policy.switches_off("Delete", document.obj):
            return "it has helm.sh/resource-policy: keep or the sync option Delete=false"
        return ""

    def _may_prune(self, document: Document) -> bool:
        if document.obj["kind"] == "CustomResourceDefinition" or self._policy.switches_off("Prune", document.obj):
            return False
        return super()._may_prune(document)

    def _in_sync_order(self, documents: Sequence[Document]) -> list[Document]:
        in_order = itertools.chain.from_iterable(group_into_waves(documents).values())
        return list({document.ref: document for document in in_order}.values())

    def _sync(self, to_prune: Sequence[Document], timeout: float) -> Steps[None]:
        """Retry a failed sync from its start, but sooner than Argo CD does, and also after its last retry."""
        context = self._context
        first_failed_at: float | None = None
        failed_at_by_step: dict[str, float] = {}
        while True:
            try:
                yield from self._sync_once(to_prune, timeout)
                return
            except _SyncFailed as failure:
                step_name, errors = failure.step_name, failure.errors
            first_failed_at = clock.now() if first_failed_at is None else first_failed_at
            if clock.now() - first_failed_at >= self._policy.retry_seconds:
                self._record_failed_sync(errors)
            if is_stalled(context, failed_at_by_step.setdefault(step_name, clock.now()), timeout):
                raise sync_stalled(context, self.tool, step_name, errors[0].document, errors[0].message)
            yield from self._delete_hooks(self._in_sync_order(self.batch.documents), "HookFailed")
            yield from pause(RETRY_SECONDS)

    def _record_failed_sync(self, errors: Sequence[ApplyError]) -> None:
        status = self._context.apply_status
        for error in errors:
            # A person who syncs by hand can first sync the Application that has the CRD or the Namespace.
            is_up_to_a_person = not self._policy.retry_seconds and status.awaits_prerequisite(error.document)
            if not is_up_to_a_person:
                status.record_tool_failure(f"{self.tool.display_name}'s sync", error)

    def _sync_once(self, to_prune: Sequence[Document], timeout: float) -> Steps[None]:
        in_order = self._in_sync_order(self.batch.documents)
        if errors := self._retryable_errors_of(self._look_up_kinds, in_order, timeout):
            raise _SyncFailed("the start of its sync", errors)
        waves = group_into_waves(self.batch.documents)
        last_sync_wave = max((wave.number for wave in waves if wave.phase is SyncPhase.Sync), default=0)
        prune_all_last = "PruneLast=true" in self._policy.sync_options
        prune_waves = group_into_prune_waves(to_prune, last_sync_wave, prune_all_last=prune_all_last)
        if "ApplyOutOfSyncOnly=true" in self._policy.sync_options:
            waves = {wave: list(filter(self._is_out_of_sync, documents)) for wave, documents in waves.items()}
        all_waves = sorted({wave for wave in waves if waves[wave]} | prune_waves.keys())
        for wave in all_waves:
            documents, pruned = waves.get(wave, []), prune_waves.get(wave, [])
            self._context.recorder.add(events.InstallStepStarted(text=f"{wave} begins"))
            self._delete_in_parallel(pruned, timeout)
            yield from self._apply_wave(documents, str(wave), timeout)
            if wave == all_waves[-1] and not any(document.hooks for document in documents):
                break  # The sync ends without waiting for its last wave, unless that wave has hooks.
            if any(map(is_configuration, documents)):
                yield YieldReason.CONFIGURATIONS_IN_FORCE
            yield from pause(_SECONDS_BETWEEN_WAVES)
            yield from self._health.wait(documents, str(wave), timeout)
            yield from self._delete_until_gone(pruned, timeout)
        yield from self._delete_hooks(in_order, "HookSucceeded")

    def _look_up_kinds(self, documents: Sequence[Document], timeout: float) -> list[ApplyError]:
        """Return an error for each object whose unknown kind keeps Argo CD from applying anything at all."""
        context = self._context
        crds = Manifest(self.batch.documents, []).crds
        errors = []
        for document in documents:
            has_crd = (document.ref.group, document.ref.kind) in crds or context.apply_status.has_applied_crd(document)
            if has_crd or self._policy.skips_dry_run_on_missing_resource(document.obj):
                continue
            if definition := self._pending_definition_of(document):
                why = f"Argo CD then applies nothing, not even {describe(definition.obj)}, from which the CRD is made"
                errors.append(replace(_unknown_kind_error(document, why), is_transient=False))
                continue
            try:
                context.connection.api.api_resource(document.obj["apiVersion"], document.obj["kind"])
            except UnknownKind:
                errors.append(_unknown_kind_error(document, "Argo CD then applies nothing"))
        return errors

    def _pending_definition_of(self, document: Document) -> Document | None:
        """Return the custom object from which an operator makes the CRD of the document, if it does not exist yet.

        The cluster cannot show that the kind is missing, because hookrace supplies the CRD in place of the operator.
        """
        definition = self._runtime_definitions.get((document.ref.group, document.ref.kind))
        return definition if definition and not self._find_live(definition) else None

    def _is_out_of_sync(self, document: Document) -> bool:
        live = None if document.hooks else self._find_live(document)
        if live is None:
            return True
        last_applied = self._last_applied.get(document.ref)
        # An object that Argo CD has not applied lacks its tracking annotation, and so is out of sync.
        return not last_applied or not is_in_sync(document, live, last_applied, self._policy)

    def _apply_wave(self, documents: Sequence[Document], step_name: str, timeout: float) -> Steps[None]:
        """Raise _SyncFailed unless all the documents are applied or permanently left out."""
        yield from self._delete_until_gone(list(filter(_is_recreated_hook, documents)), timeout)
        status, started_at = self._context.apply_status, clock.now()
        errors: list[ApplyError] = []
        for document in documents:
            definition = self._pending_definition_of(document)
            if definition is None or document.ref in status.rejected_documents:
                continue
            why = f"its CRD exists only some time after {describe(definition.obj)} is applied"
            # A later attempt can succeed only if this attempt gets as far as the definition.
            can_succeed = definition in documents and definition.ref not in status.rejected_documents
            error = replace(_unknown_kind_error(document, why), is_transient=can_succeed)
            errors += [error] if can_succeed else self._retryable_errors([error])
        pending = without_failed(documents, errors)
        while pending:
            failures = self._retryable_errors_of(self._apply_and_wait_until_effective, pending, timeout)
            self._last_applied |= {document.ref: document.obj for document in without_failed(pending, failures)}
            # Argo CD waits for a new CRD before it goes on, which one run of kubectl does not.
            unserved = [error for error in failures if error.kind_not_served and status.has_applied_crd(error.document)]
            errors += [error for error in failures if error not in unserved]
            if unserved and is_stalled(self._context, started_at, timeout):
                raise sync_stalled(self._context, self.tool, step_name, unserved[0].document, unserved[0].message)
            if pending := [error.document for error in unserved]:
                yield from pause(RETRY_SECONDS)
        if errors:
            raise _SyncFailed(step_name, errors)

    def _delete_hooks(self, documents: Sequence[Document], delete_policy: str) -> Steps[None]:
        hooks = [
            document
            for document in documents
            if document.hooks and delete_policy in sync_annotations.delete_policies_of(document.obj)
        ]
        yield from self._delete_until_gone(hooks, timeout=0)

    def _delete_application(self, timeout: float) -> Steps[None]:
        """Run the PreDelete hooks, delete the waves from the highest down, and run the PostDelete hooks."""
        pre_delete_hooks = yield from self._run_deletion_hooks("pre-delete", timeout)
        waves: dict[int, list[Document]] = {}
        for document in self.batch.documents:
            exists = document.is_in_first_install or document in pre_delete_hooks
            if (
                exists
                and not self._is_system_namespace(document)
                and not self._why_spared_with_the_application(document)
            ):
                waves.setdefault(sync_annotations.wave_of(document.obj), []).append(document)
        for number in sorted(waves, reverse=True):
            self._delete_in_parallel(waves[number], timeout)
            is_gone = yield from self._delete_until_gone(waves[number], timeout)
            if not is_gone:
                return
        post_delete_hooks = yield from self._run_deletion_hooks("post-delete", timeout)
        yield from self._delete_hooks([*pre_delete_hooks, *post_delete_hooks], "HookSucceeded")

    def _delete_in_parallel(self, documents: Sequence[Document], timeout: float) -> None:
        """Delete the documents, webhook configurations first.

        Argo CD deletes in parallel and retries failures, so a webhook cannot block it for long. This order has the same
        effect.
        """
        self._kubectl.delete(sorted(documents, key=lambda document: not is_configuration(document)), timeout)

    def _runs_at(self, document: Document, deletion_event: str) -> bool:
        feature = _FEATURES_BY_DELETION_EVENT[deletion_event]
        return deletion_event in document.hooks and feature.exists_in(self._policy.version)

    def _run_deletion_hooks(self, event: str, timeout: float) -> Steps[list[Document]]:
        """Return the hooks that were run. Unlike a sync, a deletion does not recreate a hook that already exists."""
        self._record_version_for(event)
        hooks = sorted((document for document in self.batch.documents if self._runs_at(document, event)), key=kind_rank)
        absent, step_name = [hook for hook in hooks if not self._find_live(hook)], f"its {event} hooks"
        yield from self._retry_until_applied(self._apply_and_wait_until_effective, absent, step_name, timeout)
        yield from self._health.wait(hooks, step_name, timeout)
        return hooks

    def _record_version_for(self, event: str) -> None:
        """Say so if the version of Argo CD keeps hooks from running, or if an unknown version might."""
        feature, version = _FEATURES_BY_DELETION_EVENT[event], self._policy.version
        if not any(event in document.hooks for document in self.batch.documents):
            return
        since = format_version(feature.since)
        if version is None:
            text = (
                f"hookrace assumes Argo CD {since} or later, which runs {feature.description}. An earlier version does "
                "not. To test your own version, add the install of Argo CD to the input."
            )
            what, why = f"a deletion by Argo CD before {since}", "the input does not say which version runs"
        elif not feature.exists_in(version):
            what, why = feature.description, f"Argo CD runs them only from {since}"
            text = f"The input installs Argo CD {format_version(version)}, which does not run {feature.description}."
        else:
            return
        self._context.recorder.add(events.NotTried(text=text, what=what, why=why))


def _unknown_kind_error(document: Document, consequence: str) -> ApplyError:
    kind, api_version = document.obj["kind"], document.obj["apiVersion"]
    return ApplyError.parse(document, f'no matches for kind "{kind}" in version "{api_version}": {consequence}')


def _is_recreated_hook(document: Document) -> bool:
    """Return True for a hook whose object from the last sync must be deleted before the hook is applied again."""
    if not document.hooks:
        return False
    # With generateName, Argo CD creates a new object at each sync. hookrace gives the object a fixed name, so it must
    # delete the previous object first.
    has_generated_name = document.uncleaned_object is None
    return has_generated_name or "BeforeHookCreation" in sync_annotations.delete_policies_of(document.obj)
