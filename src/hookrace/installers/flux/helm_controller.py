"""Reconciles a HelmRelease as Flux's helm-controller does, by giving the real Helm the matching flags."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

from hookrace.core import clock
from hookrace.core.kube import ObjectRef
from hookrace.installers.apply_errors import ApplyError
from hookrace.installers.base import Installer
from hookrace.installers.context import InstallContext
from hookrace.installers.flux.kustomize_controller import KustomizationInstaller
from hookrace.installers.flux.policy import HelmReleasePolicy, flux_setting_of
from hookrace.installers.flux.resource_specs import HelmAction
from hookrace.installers.gitops.drift import Drift
from hookrace.installers.gitops.installer import sync_stalled
from hookrace.installers.helm.failures import HelmFailure
from hookrace.installers.helm.helm_release import RunWatcher
from hookrace.installers.helm.installer import HelmInstaller
from hookrace.installers.steps import Steps, YieldReason
from hookrace.machine import shell
from hookrace.manifests.kinds import kind_of_crd
from hookrace.recording.object_events import is_rolled_out


class HelmReleaseInstaller(HelmInstaller):
    """Installs a HelmRelease.

    Unlike plain Helm, helm-controller forces field conflicts and waits for workloads. Depending on the HelmRelease, it
    also upgrades CRDs, retries failures and corrects drift.
    """

    forces_conflicts = True
    install_command = "Flux's Helm install"

    def upgrade(self, earlier: Sequence[Installer], timeout: float) -> list[ApplyError]:
        return self._upgrade_crds(timeout) or super().upgrade(earlier, timeout)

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
        if verb == "uninstall" and self._policy.uninstall.disable_hooks:
            arguments = [*arguments, "--no-hooks"]
        if verb not in ("install", "upgrade"):
            return super()._run_helm(verb, arguments, timeout)
        action = self._policy.install if verb == "install" else self._policy.upgrade
        flags, watcher = [], RunWatcher()
        if not shell.run([self.release.binary, "version", "--short"]).startswith("v3"):
            flags.append("--force-conflicts")  # Helm 3 has no such flag, and needs none.
        if action.disable_hooks:
            flags.append("--no-hooks")
        if self.batch.release.helm.skips_crds:
            flags.append("--skip-crds")
        if self._waits_for_workloads(verb, action):
            flags.append("--wait")
            reports_configurations = verb == "install" and not self._refused_installs
            watcher = _WaitWatcher(self, self._context, verb, reports_configurations=reports_configurations)
        return self.release.run(verb, [*arguments, *flags], timeout, watcher)

    def _waits_for_workloads(self, verb: str, action: HelmAction) -> bool:
        """Return True if Helm should run with --wait.

        hookrace passes the flag only when it affects the order: it delays the post-install and post-upgrade hooks.
        """
        documents = self.batch.documents
        has_post_hooks = any(f"post-{verb}" in document.hooks for document in documents)
        # A PersistentVolumeClaim may never be bound on the test cluster, so --wait would run into its timeout.
        has_claim = any(document.obj["kind"] == "PersistentVolumeClaim" for document in documents)
        return has_post_hooks and not has_claim and not action.disable_wait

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
        retries = install.remediation.retries
        return retries < 0 or self._refused_installs <= retries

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
