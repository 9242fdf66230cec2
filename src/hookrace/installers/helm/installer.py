"""Installs the user's own chart with the real Helm."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NoReturn

from hookrace.core import events, labels, phases
from hookrace.core.errors import NotInstallable
from hookrace.core.kube import describe, group_of, name_of, reference
from hookrace.driver import namespaces
from hookrace.driver.retry import Retry
from hookrace.installers.apply_errors import ApplyError
from hookrace.installers.apply_status import rejection_of
from hookrace.installers.base import Installer, is_configuration
from hookrace.installers.batches import Batch
from hookrace.installers.context import InstallContext
from hookrace.installers.helm.annotations import has_keep_policy
from hookrace.installers.helm.failures import HelmFailure
from hookrace.installers.helm.helm_release import HelmRelease, RunWatcher
from hookrace.installers.helm.impersonation import impersonation_flags, post_upgrade_hooks_refused
from hookrace.installers.kubectl.installer import ControllerApplyInstaller, KubectlInstaller
from hookrace.installers.steps import Steps, run_to_completion
from hookrace.manifests.conversion_bundles import has_placeholder_bundle
from hookrace.manifests.kinds import plural_of
from hookrace.manifests.manifest import Document, Manifest
from hookrace.manifests.runtime_kinds import objects_of_runtime_kinds

RETRY_SECONDS = 8
# A retry that fails this often in the same way, with no webhook at fault, will never succeed.
_SAME_FAILURES_OF_A_RETRY = 3


class HelmInstaller(Installer):
    """Runs Helm as a user would by default: without --wait, and with no retry by the tool itself.

    A controller that wraps Helm subclasses this, and overrides the methods from `_run_helm` to `_waits_for_crds`.
    """

    field_manager = "helm"
    install_command = "helm install"  # how findings refer to the command

    def __init__(self, batch: Batch, context: InstallContext) -> None:
        super().__init__(batch, context)
        self.release = HelmRelease(batch, context)
        self._refused_installs = 0
        self._other_failures: list[str] = []  # Helm's errors since a webhook last refused the install
        self._is_restoring = False
        # True once the user's tool would have stopped retrying. hookrace still retries, in order to test the rest.
        self._tool_has_given_up = False

    def install(self, timeout: float) -> Steps[None]:
        """Install the release. If a webhook refuses the install, keep retrying, so that later tests can still run."""
        context = self._context
        self._create_namespaces()
        for error in self._kinds_not_yet_defined():
            context.recorder.add(rejection_of(error.document, error.message))
        context.apply_status.mark_applied(self.batch.documents)
        with context.waiter.blocking_call(has_own_timeout=True):
            is_installed = yield from self._try_to_install(timeout, is_retry=False)
        if not is_installed:

            def try_again() -> bool:
                return run_to_completion(self._try_to_install(timeout, is_retry=True), context.waiter)

            context.retry_queue.put(
                self.batch.documents[0].obj, Retry(try_again, RETRY_SECONDS, delay_first_attempt=True)
            )
        created = [document.obj for document in self.configurations if context.connection.api.find(document.obj)]
        context.object_waits.wait_until_in_force(*created)

    def install_halfway(self, timeout: float) -> None:
        self._create_namespaces()
        steps = self._helm_install(impersonation_flags(labels.NO_CONFIGURATIONS_GROUP), timeout)
        run_to_completion(steps, self._context.waiter)

    def restore_configurations(self, timeout: float) -> None:
        self._is_restoring = bool(self.configurations)
        for document in self.configurations:
            configuration = self._context.writer.prepare_install_object(self.release.with_ownership(document.obj))
            self._context.connection.api.apply(configuration, manager=self.field_manager)

    def upgrade(self, earlier: Sequence[Installer], timeout: float) -> list[ApplyError]:
        if not self._has_same_helm_release_as(earlier):
            return self._take_over(earlier, timeout)
        if errors := self._kinds_not_yet_defined():
            return errors
        with self.release.chart_arguments() as chart:
            failure = self._helm("upgrade", chart, timeout)
            return [*failure.errors, *self._errors_hidden_by(failure, timeout)] if failure else []

    def upgrade_halfway(self, earlier: Sequence[Installer], timeout: float) -> list[ApplyError]:
        documents = self.batch.documents
        if not any(document.is_post_upgrade_hook for document in documents) or not self._has_same_helm_release_as(
            earlier
        ):
            return self.upgrade(earlier, timeout)
        restricted_groups = [labels.NO_LAST_HOOKS_GROUP]
        # The API server never calls a webhook for a webhook configuration. So if a post-upgrade hook is itself a
        # webhook configuration, only the authorizer can reject that hook.
        if all(document.is_post_upgrade_hook for document in documents if is_configuration(document)):
            restricted_groups.append(labels.NO_CONFIGURATIONS_GROUP)
        with post_upgrade_hooks_refused(self._context), self.release.chart_arguments() as chart:
            failure = self._helm("upgrade", [*chart, *impersonation_flags(*restricted_groups)], timeout)
        if failure is None or failure.was_interrupted:
            return []
        return [*failure.errors, *self._errors_hidden_by(failure, timeout)]

    def roll_back(self, later: Sequence[Installer], timeout: float) -> list[ApplyError]:
        failure = self._helm("rollback", [], timeout)
        return list(failure.errors) if failure else []

    def uninstall(self, timeout: float) -> None:
        failure = self._helm("uninstall", ["--ignore-not-found"], timeout)
        if failure is None:
            return
        message = failure.summary
        if job_error := self._context.job_failures.find_failing(exits=1):
            message = f"its hook {describe(job_error.document.obj)} fails: {job_error.message}"
        text = f"helm uninstall fails: {message}"
        self._context.recorder.add(events.ReleaseFailed(text=text, bad=True, verb="uninstall", error=message))

    def dry_run(self, timeout: float) -> list[ApplyError]:
        # `with_obj` drops the raw text, so that kubectl gets each object without the nulls that templates leave.
        regular_documents = [
            document.with_obj(document.obj)
            for document in self.batch.documents
            if not document.hooks and not document.origin.is_in_crds_folder
        ]
        return ControllerApplyInstaller(replace(self.batch, documents=regular_documents), self._context).dry_run(
            timeout
        )

    def kept_reason(self, document: Document) -> str:
        if document.origin.is_in_crds_folder:
            return "Helm does not delete the objects in a chart's crds/ folder"
        if document.hooks:
            return "Helm does not remove a hook"
        return "it has helm.sh/resource-policy: keep" if has_keep_policy(document.obj) else ""

    def _run_helm(self, verb: str, arguments: Sequence[str], timeout: float) -> Steps[HelmFailure | None]:
        """Run one Helm command on the release. Every install, upgrade, rollback and uninstall goes through here."""
        return self.release.run(verb, arguments, timeout, RunWatcher())

    def _install_again(self, timeout: float) -> Steps[HelmFailure | None]:
        """Retry an install that a webhook refused."""
        return self._helm_install(["--replace"], timeout)

    def _take_over(self, earlier: Sequence[Installer], timeout: float) -> list[ApplyError]:
        """Upgrade from objects that are not of this Helm release. Helm refuses to, so kubectl does it instead."""
        without_hooks = [document for document in self.batch.documents if not document.hooks]
        return KubectlInstaller(replace(self.batch, documents=without_hooks), self._context).upgrade(earlier, timeout)

    def _tool_would_retry(self, failure: HelmFailure) -> bool:
        """Return True if the user's tool has a retry left that could get past this failed webhook call."""
        return False

    def _waits_for_crds(self) -> bool:
        """Return True if the user's tool waits for the chart's CRDs to be established before it uses them."""
        return False

    def _helm(self, verb: str, arguments: Sequence[str], timeout: float) -> HelmFailure | None:
        return run_to_completion(self._run_helm(verb, arguments, timeout), self._context.waiter)

    def _has_same_helm_release_as(self, earlier: Sequence[Installer]) -> bool:
        return any(
            isinstance(installer, HelmInstaller) and installer.release.name == self.release.name
            for installer in earlier
        )

    def _kinds_not_yet_defined(self) -> list[ApplyError]:
        """Return the errors that Helm would have on a real cluster, and that the CRDs which hookrace supplies hide."""
        return [
            ApplyError.parse(
                document,
                f"the kind {document.ref.kind} exists only once {describe(source.obj)} is applied, but Helm looks up "
                "every kind before it creates anything. Move this object to a release that is installed later",
            )
            for document, source in objects_of_runtime_kinds(self.batch.documents)
            if not document.hooks
            and not source.origin.is_in_crds_folder
            and not self._context.connection.api.find(source.obj)
        ]

    def _create_namespaces(self) -> None:
        """Give the chart's Namespaces Helm's ownership metadata, so that Helm adopts them.

        This is needed for a Namespace that already exists, and for the Namespace in which Helm stores the release.
        """
        api, writer = self._context.connection.api, self._context.writer
        for document in self.batch.documents:
            if document.obj["kind"] != "Namespace":
                continue
            namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name_of(document.obj)}}
            if name_of(namespace) == self.release.namespace or api.find(namespace):
                namespaces.create(api, writer.prepare_install_object(self.release.with_ownership(namespace)))

    def _helm_install(self, flags: Sequence[str], timeout: float) -> Steps[HelmFailure | None]:
        if not self._context.connection.api.find(reference("v1", "Namespace", self.release.namespace)):
            flags = [*flags, "--create-namespace"]
        # Rendering the chart again could generate a different CA. So a restore reuses the manifests that its webhook
        # configurations came from, and hookrace's own retries reuse the manifests of the failed install.
        chart_arguments = (
            self.release.stored_chart_arguments if self._tool_has_given_up else self.release.chart_arguments
        )
        with chart_arguments(already_rendered=self._is_restoring) as chart:
            return (yield from self._run_helm("install", [*chart, *flags], timeout))

    def _try_to_install(self, timeout: float, *, is_retry: bool) -> Steps[bool]:
        """Return True if the release is installed, or False if a retry may succeed. Raise if it cannot."""
        recorder = self._context.recorder
        event_count_before = len(recorder.recorded_events)
        failure = yield from (self._install_again(timeout) if is_retry else self._helm_install([], timeout))
        if failure and not is_retry and self._wait_if_crds_not_served(failure):
            failure = yield from self._helm_install(["--replace"], timeout)
        if failure is None:
            return True
        job_error = self._context.job_failures.find_failing(exits=1) if failure.may_be_a_hook else None
        requests = recorder.events(events.Admission, event_count_before)
        refused_requests = [request for request in requests if request.result == "refused" and not request.dry_run]
        if failure.classified.call_failed:
            self._record_failed_webhook_call(failure, refused_requests)
        was_refused = bool(refused_requests) or failure.classified.call_failed
        self._other_failures = [] if was_refused else [*self._other_failures, failure.summary]
        may_be_transient = is_retry and self._other_failures.count(failure.summary) < _SAME_FAILURES_OF_A_RETRY
        if not job_error and (was_refused or may_be_transient):
            return False
        if not job_error and is_retry and recorder.has_phase(phases.RESTORE):
            # A backup tool writes the objects itself, so it would not meet Helm's objections to a second install.
            what, why = f"restoring every object of {self.release.name}", "Helm could not repeat its install"
            recorder.add(events.NotTried(text=f"{why} in a restore: {failure.summary}", what=what, why=why))
            return True
        self._fail_install(failure, job_error, timeout)

    def _wait_if_crds_not_served(self, failure: HelmFailure) -> bool:
        """If Helm used a kind before the chart's own CRD was served, wait for the chart's kinds and return True.

        Without --wait, Helm 4 does not wait for a CRD to be established (helm/helm#32671).
        """
        if not failure.kind_not_served:
            return False
        writer, error = self._context.writer, failure.errors[0]
        failed_obj = error.document.obj
        crds = Manifest(self.batch.documents, []).crds
        crd = crds.get((group_of(failed_obj), failed_obj["kind"]))
        if (
            not crd
            or has_placeholder_bundle(crd)
            or not writer.has_created_crd_for(failed_obj["apiVersion"], failed_obj["kind"])
        ):
            return False
        for document in self.batch.documents:
            if (document.ref.group, document.ref.kind) in crds:
                writer.wait_until_served(document.obj["apiVersion"], document.obj["kind"])
        if not self._waits_for_crds():
            self._context.apply_status.record_tool_failure(self.install_command, error)
        return True

    def _record_failed_webhook_call(self, failure: HelmFailure, refused_requests: Sequence[events.Admission]) -> None:
        """Record the failure for each document that the audit log shows as refused, or else for the whole release."""
        documents = self.batch.documents
        refused_names = {(request.resource, request.name) for request in refused_requests}
        refused = [
            document for document in documents if (plural_of(document.ref.kind), document.ref.name) in refused_names
        ]
        if not refused:
            release = reference("", "Release", self.release.name)
            refused = [Document(release, documents[0].file, 0, origin=documents[0].origin)]
        self._refused_installs += 1
        self._tool_has_given_up |= not self._tool_would_retry(failure)
        for document in refused:
            error = ApplyError.parse(document, failure.summary)
            self._context.apply_status.record_refusal(error)
            if self._tool_has_given_up:
                self._context.apply_status.record_tool_failure(self.install_command, error)

    def _fail_install(self, failure: HelmFailure, job_error: ApplyError | None, timeout: float) -> NoReturn:
        """Record why no retry can install the release, and end the scenario."""
        context = self._context
        recorder = context.recorder
        if recorder.has_phase(phases.UNINSTALL) and (recorder.events(events.ReleaseUp) or failure.blocked_by_leftover):
            text = f"the second install fails: {failure.summary}"
            recorder.add(events.ReleaseFailed(text=text, bad=True, verb="install", error=failure.summary))
            raise context.waiter.record_failed_wait(
                "Helm cannot install the release again", reason="uninstall", about=None
            )
        if job_error:
            recorder.add(rejection_of(job_error.document, job_error.message, by="its own container"))
        else:
            # Ignore dry-run errors for objects that Helm has already created. For those objects, the dry run tests an
            # update and not the install.
            hidden = self._errors_hidden_by(failure, timeout)
            not_created = [error for error in hidden if not context.connection.api.find(error.document.obj)]
            for error in (*failure.errors, *not_created):
                recorder.add(rejection_of(error.document, error.message))
        raise NotInstallable(
            f"Helm cannot install the chart: {failure.summary}. Correct the chart and run hookrace again."
        )

    def _errors_hidden_by(self, failure: HelmFailure, timeout: float) -> list[ApplyError]:
        """Return the errors that a dry run finds in the remaining documents, since Helm stops at its first error."""
        reported = {error.document.ref for error in failure.errors}
        return [error for error in self.dry_run(timeout) if error.document.ref not in reported]
