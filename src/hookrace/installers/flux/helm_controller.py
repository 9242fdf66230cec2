"""Reconciles a HelmRelease as Flux's helm-controller does, by giving the real Helm the matching flags."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

from hookrace.core import clock
from hookrace.core.kube import ObjectRef
from hookrace.installers.apply_errors import ApplyError
from hookrace.installers.base import Installer
from hookrace.installers.context import InstallContext
from hookrace.installers.flux.helm_flags import HelmVersion, uninstall_flags, write_flags
from hookrace.installers.flux.kustomize_controller import KustomizationInstaller
from hookrace.installers.flux.policy import HelmReleasePolicy, flux_setting_of
from hookrace.installers.flux.resource_specs import HelmAction
from hookrace.installers.gitops.drift import Drift
from hookrace.installers.gitops.installer import sync_stalled
from hookrace.installers.helm.failures import HelmFailure
from hookrace.installers.helm.helm_release import RunWatcher
from hookrace.installers.helm.installer import RETRY_SECONDS, HelmInstaller
from hookrace.installers.steps import Steps, YieldReason, run_to_completion
from hookrace.machine import shell
from hookrace.manifests.kinds import kind_of_crd
from hookrace.recording.object_events import is_rolled_out


class HelmReleaseInstaller(HelmInstaller):
    """Installs a HelmRelease.

    Unlike plain Helm, helm-controller forces field conflicts, adopts existing objects and waits for workloads.
    Depending on the HelmRelease, it also upgrades CRDs, retries failures, rolls back and corrects drift.
    """

    forces_conflicts = True
    install_command = "Flux's Helm install"

    def upgrade(self, earlier: Sequence[Installer], timeout: float) -> list[ApplyError]:
        """Upgrade, and retry after a failed webhook call as far as `spec.upgrade` allows."""
        action, started_at, failures = self._policy.upgrade, clock.now(), 0
        is_upgrade = self._has_same_helm_release_as(earlier)  # If not, `_take_over` has its own retries.
        while errors := self._upgrade_crds(timeout) or super().upgrade(earlier, timeout):
            failures += 1
            is_transient = all(error.classified.call_failed for error in errors) and clock.now() - started_at < timeout
            if not is_transient or not is_upgrade:
                return errors
            if not action.retries_on_failure:
                # The other strategy uninstalls the webhook server, so an upgrade that needs it counts as failed.
                if action.remediation.strategy != "rollback" or not action.remediation.allows_retry_after(failures):
                    return errors
                if failure := self._helm("rollback", [], timeout):
                    return [*errors, *failure.errors]
            self._context.waiter.sleep(RETRY_SECONDS)
        return []

    def roll_back(self, later: Sequence[Installer], timeout: float) -> list[ApplyError]:
        """Remediate as the failed version's HelmRelease says. Without remediation, the user reverts the commit."""
        failed = next((installer for installer in later if self._manages_same_release_as(installer)), None)
        if not isinstance(failed, HelmReleaseInstaller) or not failed._policy.upgrade.remediates_first_failure:
            return self.upgrade(later, timeout)
        if failed._policy.upgrade.remediation.strategy == "uninstall":
            return failed._uninstall_and_wait(timeout) or self._install_with_retries(timeout)
        # Helm restores the objects and runs the hooks of this version, with the settings of the failed version.
        batch = replace(self.batch, release=replace(self.batch.release, sync_policy=failed._policy))
        failure = HelmReleaseInstaller(batch, self._context)._helm("rollback", [], timeout)
        return list(failure.errors) if failure else []

    def find_drift(self) -> list[Drift]:
        return self._server_side_applier.find_drift()

    def recreates(self, ref: ObjectRef) -> bool:
        return self._server_side_applier.recreates(ref)

    def recreate(self, deleted: Collection[ObjectRef], timeout: float) -> list[ApplyError]:
        """Unlike kustomize-controller, helm-controller corrects an object even if the dry run of another one fails."""
        applier = self._server_side_applier
        return applier.apply([document for document in applier.batch.documents if document.ref in deleted], timeout)

    def correct_drift(self, drifts: Sequence[Drift], timeout: float) -> None:
        self._server_side_applier.correct_drift(drifts, timeout)

    @property
    def _policy(self) -> HelmReleasePolicy:
        policy = self.batch.release.sync_policy
        return policy if isinstance(policy, HelmReleasePolicy) else HelmReleasePolicy()

    @cached_property
    def _server_side_applier(self) -> KustomizationInstaller:
        """The installer for the writes that helm-controller makes without Helm: CRD upgrades and drift correction.

        helm-controller uses the same server-side apply code as kustomize-controller.
        """
        watched_for_drift = [
            replace(document, obj=self.release.with_ownership(document.obj), uncleaned_object=None)
            for document in self.batch.documents
            if not document.hooks
            and not document.origin.is_in_crds_folder
            and flux_setting_of(document.obj, "driftDetection", controller="helm") != "disabled"
        ]
        release = replace(self.batch.release, sync_policy=self._policy)
        applier = KustomizationInstaller(
            replace(self.batch, documents=watched_for_drift, release=release), self._context
        )
        applier.field_manager = self.field_manager
        return applier

    def _upgrade_crds(self, timeout: float) -> list[ApplyError]:
        """Apply the chart's crds/ folder as `spec.upgrade.crds` says. Helm itself never upgrades that folder."""
        crd_policy = self._policy.upgrade.crds
        if crd_policy == "Skip":
            return []
        documents = [document for document in self.batch.documents if document.origin.is_in_crds_folder]
        if crd_policy != "CreateReplace":
            documents = [document for document in documents if not self._context.connection.api.find(document.obj)]
        if errors := self._server_side_applier.apply(documents, timeout):
            return errors
        for document in documents:
            if document.obj["kind"] == "CustomResourceDefinition":
                kind = kind_of_crd(document.obj)
                if kind.versions:
                    self._context.writer.wait_until_served(kind.api_version(), kind.kind)
        return []

    def _run_helm(self, verb: str, arguments: Sequence[str], timeout: float) -> Steps[HelmFailure | None]:
        action, watcher = self._policy.action(verb), RunWatcher()
        if verb == "uninstall":
            waits = self._has_hooks("post-delete", action) and not action.disable_wait
            flags = [*uninstall_flags(action), *(["--wait"] if waits else [])]
            return self.release.run(verb, [*arguments, *flags], timeout, watcher)
        flags = write_flags(verb, action, self._helm_version, is_server_side=self._applies_server_side(verb))
        if verb == "install" and self.batch.release.helm.skips_crds:
            flags.append("--skip-crds")
        if verb == "upgrade" and action.disable_schema_validation != self.batch.release.helm.skips_schema_validation:
            # The arguments have the install's setting. Helm heeds the last occurrence of a flag.
            flags.append(f"--skip-schema-validation={str(action.disable_schema_validation).lower()}")
        if self._waits_for_workloads(verb, action):
            flags += ["--wait"] if action.disable_wait_for_jobs else ["--wait", "--wait-for-jobs"]
            reports_configurations = verb == "install" and not self._refused_installs
            watcher = _WaitWatcher(self, self._context, verb, reports_configurations=reports_configurations)
        return self.release.run(verb, [*arguments, *flags], timeout, watcher)

    @cached_property
    def _helm_version(self) -> HelmVersion:
        printed = shell.run([self.release.binary, "version", "--short"])
        return tuple(int(number) for number in re.findall(r"\d+", printed)[:2])

    def _applies_server_side(self, verb: str) -> bool:
        """Resolve `serverSideApply` here, because Helm refuses --force-conflicts if `auto` means client-side."""
        setting = self._policy.action(verb).server_side_apply
        if setting != "auto" or verb == "install":
            return setting not in (False, "disabled")
        revision = self.release.stored_revision()
        if revision and verb == "rollback":
            revision = self.release.stored_revision(revision.number - 1)
        return revision is None or revision.is_server_side

    def _waits_for_workloads(self, verb: str, action: HelmAction) -> bool:
        """Return True if Helm should run with --wait.

        hookrace passes the flag only when it affects the order: it delays the hooks that follow the command.
        """
        # A PersistentVolumeClaim may never be bound on the test cluster, so --wait would run into its timeout.
        has_claim = any(document.obj["kind"] == "PersistentVolumeClaim" for document in self.batch.documents)
        return self._has_hooks(f"post-{verb}", action) and not has_claim and not action.disable_wait

    def _has_hooks(self, event: str, action: HelmAction) -> bool:
        return not action.disable_hooks and any(event in document.hooks for document in self.batch.documents)

    def _has_same_helm_release_as(self, earlier: Sequence[Installer]) -> bool:
        """The controller upgrades the release that Helm has stored, even if another HelmRelease installed it."""
        return any(map(self._manages_same_release_as, earlier)) or self.release.stored_revision() is not None

    def _manages_same_release_as(self, other: Installer) -> bool:
        own = (self.release.namespace, self.release.name)
        return isinstance(other, HelmInstaller) and (other.release.namespace, other.release.name) == own

    def _install_again(self, timeout: float) -> Steps[HelmFailure | None]:
        if self._tool_has_given_up or not self._policy.install.retries_on_failure or not self.release.stored_revision():
            return (yield from super()._install_again(timeout))
        # RetryOnFailure upgrades the failed release. So the upgrade's hooks run, and the post-install hooks never do.
        with self.release.chart_arguments() as chart:
            return (yield from self._run_helm("upgrade", chart, timeout))

    def _take_over(self, earlier: Sequence[Installer], timeout: float) -> list[ApplyError]:
        """Install the release, which adopts the existing objects. A renamed release is uninstalled first."""
        errors: list[ApplyError] = []
        for installer in earlier:
            if isinstance(installer, HelmReleaseInstaller) and installer.batch.chart_index == self.batch.chart_index:
                errors += installer._uninstall_and_wait(timeout)
        return errors or self._install_with_retries(timeout)

    def _uninstall_and_wait(self, timeout: float) -> list[ApplyError]:
        """Uninstall before another install, which would collide with the objects that are still terminating."""
        wait_flags = [] if self._policy.uninstall.disable_wait else ["--wait"]
        failure = self._helm("uninstall", ["--ignore-not-found", *wait_flags], timeout)
        return list(failure.errors) if failure else []

    def _install_with_retries(self, timeout: float) -> list[ApplyError]:
        """Install as a step of an upgrade. Unlike a first install, this has only the controller's own retries."""
        waiter, started_at = self._context.waiter, clock.now()
        failure = run_to_completion(self._helm_install([], timeout), waiter)
        while failure and failure.classified.call_failed and clock.now() - started_at < timeout:
            self._refused_installs += 1
            if not self._tool_would_retry(failure):
                break
            waiter.sleep(RETRY_SECONDS)
            failure = run_to_completion(self._install_again(timeout), waiter)
        return list(failure.errors) if failure else []

    def _tool_would_retry(self, failure: HelmFailure) -> bool:
        install, upgrade = self._policy.install, self._policy.upgrade
        if install.retries_on_failure:
            return upgrade.retries_on_failure  # The controller retries a failed install as an upgrade.
        # Remediation uninstalls the release before each retry. That removes the release's own webhook server too, so
        # every retry starts from scratch and fails in the same way.
        refs = [document.ref for document in self.batch.documents]
        own_services = {(ref.namespace, ref.name) for ref in refs if ref.kind == "Service"}
        if own_services.intersection(failure.classified.services):
            return False
        return install.remediation.allows_retry_after(self._refused_installs)

    def _waits_for_crds(self) -> bool:
        return not self._policy.install.disable_wait


class _WaitWatcher(RunWatcher):
    """Watches `helm --wait`: reports when webhook configurations take effect, and ends a wait that cannot succeed."""

    def __init__(
        self, installer: Installer, context: InstallContext, verb: str, *, reports_configurations: bool
    ) -> None:
        self._installer = installer
        self._context = context
        self._step_name = f"its wait before the post-{verb} hooks"
        self._must_report_configurations = reports_configurations
        self._started_at = clock.now()

    def poll(self) -> Steps[None]:
        context = self._context
        if self._must_report_configurations:
            created = [
                document for document in self._installer.configurations if context.recorder.latest_state(document.obj)
            ]
            if created:
                self._must_report_configurations = False
                context.object_waits.wait_until_in_force(created[-1].obj)
                yield YieldReason.CONFIGURATIONS_IN_FORCE
        for document in self._installer.batch.documents:
            live = context.recorder.latest_state(document.obj) if context.servers.includes(document.obj) else None
            if live and not is_rolled_out(live) and context.servers.is_at_a_standstill(self._started_at):
                raise sync_stalled(
                    context, self._installer.tool, self._step_name, document, "the workload does not become ready"
                )
