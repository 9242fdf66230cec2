"""Syncs and deletes an Application as Argo CD does."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from hookrace.core import clock, events
from hookrace.core.kube import describe, has_condition
from hookrace.driver.pods import is_running, pods_of
from hookrace.installers.apply_errors import ApplyError
from hookrace.installers.argocd import sync_annotations
from hookrace.installers.argocd.health_checks import is_healthy
from hookrace.installers.argocd.policy import ApplicationPolicy
from hookrace.installers.argocd.waves import SyncPhase, group_into_prune_waves, group_into_waves, kind_rank
from hookrace.installers.base import is_configuration
from hookrace.installers.gitops.installer import GitOpsInstaller, sync_stalled
from hookrace.installers.helm.annotations import has_keep_policy
from hookrace.installers.kubectl.annotation_limit import is_too_large_for_client_side_apply
from hookrace.installers.steps import Steps, YieldReason, pause, run_to_completion
from hookrace.manifests.manifest import Document
from hookrace.recording.object_events import ROLLOUT_KINDS

_SECONDS_BETWEEN_WAVES = 2
# How long a wave waits for a workload to become healthy, if the workload is running and serves no webhook.
_NON_WEBHOOK_WORKLOAD_SECONDS = 30
# A Job counts as failing once one of its containers has failed this many times in a row.
_FAILING_JOB_EXITS = 3


class ArgoCdInstaller(GitOpsInstaller):
    """Applies a release wave by wave, and waits for each wave to be healthy before the next."""

    field_manager = "argocd-controller"

    def apply(self, documents: Sequence[Document], timeout: float, *extra_flags: str) -> list[ApplyError]:
        originals = {document.ref: document for document in documents}
        if "RespectIgnoreDifferences=true" in self._policy.sync_options:
            documents = [self._with_ignored_fields_kept(document) for document in documents]
        flags = [f"--field-manager={self.field_manager}", "--validate=warn", *extra_flags]
        errors: list[ApplyError] = []
        for command, group in itertools.groupby(documents, self._kubectl_command):
            errors += self._kubectl.run([*command, *flags], list(group), timeout)
        return [replace(error, document=originals[error.document.ref]) for error in errors]

    def uninstall(self, timeout: float) -> None:
        self._record_action("deletes")
        run_to_completion(self._delete_application(timeout), self._context.waiter)

    def kept_reason(self, document: Document) -> str:
        if document.obj["kind"] == "CustomResourceDefinition":
            return "Argo CD does not delete CRDs"
        if has_keep_policy(document.obj) or self._has_option(document, "Delete=false"):
            return "it has helm.sh/resource-policy: keep or the sync option Delete=false"
        return ""

    @property
    def _policy(self) -> ApplicationPolicy:
        policy = self.batch.release.sync_policy
        return policy if isinstance(policy, ApplicationPolicy) else ApplicationPolicy()

    @property
    def _retry_seconds(self) -> float:
        return self._policy.retry_seconds

    def _may_prune(self, document: Document) -> bool:
        if document.obj["kind"] == "CustomResourceDefinition" or self._has_option(document, "Prune=false"):
            return False
        return super()._may_prune(document)

    def _in_sync_order(self, documents: Sequence[Document]) -> list[Document]:
        in_order = itertools.chain.from_iterable(group_into_waves(documents).values())
        return list({document.ref: document for document in in_order}.values())

    def _has_option(self, document: Document, option: str) -> bool:
        """Return True if the object has the sync option, or inherits it from the Application."""
        own_options = sync_annotations.options_of(document.obj)
        if option in own_options:
            return True
        return option in self._policy.sync_options and option.replace("=true", "=false") not in own_options

    def _kubectl_command(self, document: Document) -> list[str]:
        force = ["--force"] if self._has_option(document, "Force=true") else []
        if self._has_option(document, "Replace=true"):
            return ["replace", *force] if self._find_live(document) else ["create"]
        # If the input has no Application, assume that the user's Application sets ServerSideApply=true for objects that
        # are too large for a client-side apply.
        needs_server_side = self.batch.release.sync_policy is None and is_too_large_for_client_side_apply(document.obj)
        if needs_server_side or self._has_option(document, "ServerSideApply=true"):
            return ["apply", "--server-side", "--force-conflicts"]
        return ["apply", *force]

    def _sync(self, to_prune: Sequence[Document], timeout: float) -> Steps[None]:
        waves = group_into_waves(self.batch.documents)
        last_sync_wave = max((wave.number for wave in waves if wave.phase is SyncPhase.Sync), default=0)
        prune_all_last = "PruneLast=true" in self._policy.sync_options
        prune_waves = group_into_prune_waves(to_prune, last_sync_wave, prune_all_last=prune_all_last)
        all_waves = sorted(waves.keys() | prune_waves.keys())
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
            yield from self._wait_until_healthy(documents, str(wave), timeout)
            yield from self._delete_until_gone(pruned, timeout)
        succeeded_hooks = [
            document
            for document in self._in_sync_order(self.batch.documents)
            if document.hooks and "HookSucceeded" in sync_annotations.delete_policies_of(document.obj)
        ]
        yield from self._delete_until_gone(succeeded_hooks, timeout=0)

    def _apply_wave(self, documents: Sequence[Document], step_name: str, timeout: float) -> Steps[None]:
        yield from self._delete_until_gone(list(filter(_is_recreated_hook, documents)), timeout)
        yield from self._retry_until_applied(self._apply_and_wait_until_effective, documents, step_name, timeout)

    def _wait_until_healthy(self, documents: Sequence[Document], step_name: str, timeout: float) -> Steps[None]:
        context = self._context
        started_at = clock.now()
        for document in documents:
            while document.ref not in context.apply_status.rejected_documents:
                live = self._find_live(document)
                if is_healthy(document.obj, live):
                    break
                has_failed = has_condition(live or {}, "Failed")
                if job_error := context.job_failures.find_failing(1 if has_failed else _FAILING_JOB_EXITS):
                    why = f"the Job fails: {job_error.message}"
                    raise sync_stalled(context, self.tool, step_name, job_error.document, why)
                if clock.now() - started_at > _NON_WEBHOOK_WORKLOAD_SECONDS and self._may_need_external_services(
                    document
                ):
                    name = describe(document.obj)
                    text = (
                        f"{name} is running but did not become healthy on the test cluster, "
                        f"so {step_name} did not wait for it"
                    )
                    context.recorder.add(events.NotTried(text=text, what=name, why="never healthy"))
                    break
                if self._is_stalled(started_at, timeout):
                    raise sync_stalled(context, self.tool, step_name, document, "the object does not become healthy")
                yield YieldReason.WAITING

    def _may_need_external_services(self, document: Document) -> bool:
        """Return True for a running workload that serves no webhook.

        Such a workload may never become healthy, because the test cluster has no access to outside services.
        """
        if document.obj["kind"] not in ROLLOUT_KINDS or self._context.servers.includes(document.obj):
            return False
        return any(map(is_running, pods_of(self._context.recorder, document.obj)))

    def _delete_application(self, timeout: float) -> Steps[None]:
        """Run the PreDelete hooks, delete the waves from the highest down, and run the PostDelete hooks."""
        yield from self._run_deletion_hooks("pre-delete", timeout)
        waves: dict[int, list[Document]] = {}
        for document in self.removed_documents:
            if document.is_in_first_install:
                waves.setdefault(sync_annotations.wave_of(document.obj), []).append(document)
        for number in sorted(waves, reverse=True):
            self._delete_in_parallel(waves[number], timeout)
            is_gone = yield from self._delete_until_gone(waves[number], timeout)
            if not is_gone:
                return
        yield from self._run_deletion_hooks("post-delete", timeout)
        hooks = [document for document in self.removed_documents if document.hooks]
        yield from self._delete_until_gone(hooks, timeout=0)

    def _delete_in_parallel(self, documents: Sequence[Document], timeout: float) -> None:
        """Delete the documents, webhook configurations first.

        Argo CD deletes in parallel and retries failures, so a webhook cannot block it for long. This order has the same
        effect.
        """
        self._kubectl.delete(sorted(documents, key=lambda document: not is_configuration(document)), timeout)

    def _run_deletion_hooks(self, event: str, timeout: float) -> Steps[None]:
        hooks = sorted((document for document in self.batch.documents if event in document.hooks), key=kind_rank)
        step_name = f"its {event} hooks"
        yield from self._apply_wave(hooks, step_name, timeout)
        yield from self._wait_until_healthy(hooks, step_name, timeout)


def _is_recreated_hook(document: Document) -> bool:
    """Return True for a hook whose object from the last sync must be deleted before the hook is applied again."""
    if not document.hooks:
        return False
    # With generateName, Argo CD creates a new object at each sync. hookrace gives the object a fixed name, so it must
    # delete the previous object first.
    has_generated_name = document.uncleaned_object is None
    return has_generated_name or "BeforeHookCreation" in sync_annotations.delete_policies_of(document.obj)
