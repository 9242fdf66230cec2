"""Upgrades an install with the user's own deploy tool, or interrupts an upgrade and rolls it back."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Literal, NoReturn

from hookrace.cluster.api import RequestRefused
from hookrace.core import events, phases
from hookrace.core.errors import InputError
from hookrace.core.kube import CONFIGURATION_KINDS, ObjectRef, describe, dig
from hookrace.driver.connection import Connection
from hookrace.driver.object_waits import ObjectWaits
from hookrace.driver.retry import RetryQueue
from hookrace.driver.waiter import Waiter
from hookrace.driver.writer import Writer
from hookrace.install.probes import Probe
from hookrace.install.subject import Subject
from hookrace.install.upgrades import upgrade_samples
from hookrace.installers.apply_errors import ApplyError
from hookrace.installers.apply_status import location_of
from hookrace.installers.base import Installer
from hookrace.lab.deploying.ca_bundle_wait import CaBundleWait
from hookrace.lab.deploying.deployed_version import DeployedVersion
from hookrace.lab.deploying.version_history import VersionHistory
from hookrace.lab.releases.leftover_webhooks import KINDS_WITH_WEBHOOKS, LeftoverWebhooks
from hookrace.lab.releases.sample_objects import SampleStore, StoredSample
from hookrace.lab.releases.schema_regressions import SchemaRegressions
from hookrace.manifests.manifest import Document
from hookrace.recording.recorder import Recorder

_REQUESTS_PER_SECOND = 20
# Test requests continue this long after the last pod is replaced, to catch failures that begin only then.
_AFTERMATH_SECONDS = 2
_CA_BUNDLE_SECONDS = 10
# How long the servers get to roll out after an interrupted upgrade.
_HALFWAY_SECONDS = 20


class Upgrader:
    """The steps of an upgrade and of a rollback. `Installed` calls them in order."""

    def __init__(
        self,
        connection: Connection,
        recorder: Recorder,
        waiter: Waiter,
        writer: Writer,
        object_waits: ObjectWaits,
        retry_queue: RetryQueue,
        ca_bundles: CaBundleWait,
        history: VersionHistory,
    ) -> None:
        self._api = connection.api
        self._recorder = recorder
        self._waiter = waiter
        self._writer = writer
        self._object_waits = object_waits
        self._retry_queue = retry_queue
        self._ca_bundles = ca_bundles
        self._history = history
        self._leftovers = LeftoverWebhooks(connection.api, recorder)
        self._samples = SampleStore(connection.diagnostic_api, recorder, writer)
        self._regressions = SchemaRegressions(connection.diagnostic_api, recorder, waiter)

    def store_samples(self, to: Subject) -> list[StoredSample]:
        """Create sample custom resources that are affected by the upgrade's changes to the CRDs."""
        return self._samples.store(
            upgrade_samples(to.install.without_overrides, to.targeted_release), with_finalizers=False
        )

    def write_samples_again(self, samples: Sequence[StoredSample]) -> None:
        self._regressions.record(samples)

    def prepare(self, old: DeployedVersion, to: Subject) -> DeployedVersion:
        """Return the version to upgrade to. Record a failed upgrade if the chart does not render as an upgrade."""
        try:
            return self._history.prepare_upgrade(old, to)
        except InputError as error:
            text, file = f"the upgrade fails: {error}", to.install.paths[0]
            self._recorder.open_phase(phases.UPGRADE, "the upgrade begins", release=to.targeted_release)
            self._recorder.add(events.ReleaseFailed(text=text, bad=True, verb="upgrade", error=str(error), file=file))
            raise self._waiter.record_failed_wait(
                "the chart does not render as an upgrade", reason="write", about=None
            ) from None

    def upgrade(self, old: DeployedVersion, new: DeployedVersion, timeout: float) -> None:
        """Upgrade while sending test requests, wait until only new pods remain, and then test leftover webhooks."""
        text = f"the upgrade of {new.targeted_release} begins" if new.targeted_release else "the upgrade begins"
        self._begin(old, new, text, release=new.targeted_release)
        with new.traffic.sending(_REQUESTS_PER_SECOND, _probes_for_upgrade(old, new), replaced_servers=old.servers):
            self._run_tools(old, new, timeout, halfway=False)
            self._retry_queue.wait_until_written(timeout)
            new.startup.wait_until_up(timeout)
            new.pod_replacement.wait_until_none_is_terminating(timeout)
            self._ca_bundles.wait_at_most(_CA_BUNDLE_SECONDS)
            self._waiter.sleep(_AFTERMATH_SECONDS)
        self._test_leftovers(old, new, timeout)
        new.mount_refresher.refresh_now()  # a pod that was not replaced would see a new certificate only a minute later

    def upgrade_halfway(self, old: DeployedVersion, new: DeployedVersion, timeout: float) -> None:
        """Upgrade, but stop before the post-upgrade hooks."""
        self._begin(old, new, "the upgrade begins, and will stop before its last hooks")
        self._run_tools(old, new, timeout, halfway=True)
        # The rollout may depend on the skipped hooks, so it is not a failure if it does not finish.
        self._waiter.holds_within(_HALFWAY_SECONDS, new.servers.are_rolled_out)

    def failure_policies(self, deployed_version: DeployedVersion) -> dict[str, str]:
        """Return the current failurePolicy of each of the version's registered webhooks, by webhook key."""
        policies = {}
        for webhook in deployed_version.install.webhooks:
            configuration = self._recorder.latest_state(
                deployed_version.install.renaming.rename_object(webhook.configuration.obj)
            )
            for entry in dig(configuration, "webhooks", default=[]):
                if entry["name"] == deployed_version.webhook_status.names_on_cluster[webhook.key]:
                    policies[webhook.key] = entry["failurePolicy"]
        return policies

    def prepare_rollback(self, old: DeployedVersion) -> DeployedVersion:
        """Return the version to roll back to."""
        return self._history.prepare_rollback(old)

    def roll_back(
        self, failed: DeployedVersion, to: DeployedVersion, earlier_policies: dict[str, str], timeout: float
    ) -> None:
        """Roll back, and record each webhook that then enforces less than it did before the upgrade."""
        self._recorder.open_phase(phases.ROLL_BACK, "the upgrade is rolled back")
        for installer in to.installers.targeted_installers:
            if errors := installer.roll_back(_predecessors(failed, installer), timeout):
                self._fail("rollback", errors)
        to.apply_status.mark_applied(to.install.documents)
        to.startup.wait_until_up(timeout)
        to.pod_replacement.wait_until_none_is_terminating(timeout)
        to.jobs.wait_until_ended()
        to.mount_refresher.refresh_now()
        self._waiter.holds_within(
            _CA_BUNDLE_SECONDS, lambda: earlier_policies.items() <= self.failure_policies(to).items()
        )
        policies = self.failure_policies(to)
        for key, earlier_policy in earlier_policies.items():
            if policies.get(key) not in (earlier_policy, "Fail"):
                self._record_not_rolled_back(to, key, is_gone=key not in policies)

    def _begin(self, old: DeployedVersion, new: DeployedVersion, text: str, release: str = "") -> None:
        old.jobs.delete_expiring()
        new.apply_status.mark_applied(old.install.documents)
        self._recorder.open_phase(phases.UPGRADE, text, release=release)

    def _run_tools(self, old: DeployedVersion, new: DeployedVersion, timeout: float, *, halfway: bool) -> None:
        installers = new.installers.targeted_installers
        # Ignore errors for objects that the earlier version also failed to install. The upgrade did not cause them.
        rejected = [
            document.obj for document in old.install.documents if document.ref in old.apply_status.rejected_documents
        ]
        unstarted = list(installers)
        for installer in new.staged_install.in_upgrade_order(installers, timeout):
            unstarted.remove(installer)
            upgrade = installer.upgrade_halfway if halfway else installer.upgrade
            errors = upgrade(_predecessors(old, installer), timeout)
            errors = [error for error in errors if error.document.obj not in rejected]
            if errors:
                # Dry-run the remaining installers too, so that the first error does not hide later errors.
                for later in unstarted:
                    errors += later.dry_run(timeout)
                self._fail("upgrade", errors)
            new.apply_status.mark_applied(installer.batch.documents)

    def _test_leftovers(self, old: DeployedVersion, new: DeployedVersion, timeout: float) -> None:
        """Test the webhooks that only the earlier version has. Some tools, such as kubectl, do not prune them."""
        kept = {document.ref for document in new.install.documents}
        reasons: dict[ObjectRef, str] = {}
        dropped: list[Document] = []
        for installer in old.installers.targeted_installers:
            for document in installer.batch.documents:
                if document.ref not in kept:
                    reasons[document.ref] = installer.not_pruned_reason(document)
                    dropped.append(document)
        unreachable = self._leftovers.find_failing(old, reasons)
        for document in unreachable:
            del reasons[document.ref]
        # A leftover webhook that still works may depend on a leftover Service, and would break when someone deletes
        # that Service. Delete the leftover Services and test again.
        if any(ref.kind in KINDS_WITH_WEBHOOKS for ref in reasons):
            self._delete_services(dropped)
            unreachable += self._leftovers.find_failing(old, reasons)
        # Delete the failing webhook configurations, because they would block the tests of the new version.
        for document in unreachable:
            if document.obj["kind"] in CONFIGURATION_KINDS:
                self._writer.delete(document.obj, timeout)
                self._object_waits.wait_until_gone(document.obj, timeout=timeout)

    def _delete_services(self, dropped: Sequence[Document]) -> None:
        for obj in (document.obj for document in dropped):
            if obj["kind"] == "Service":
                with suppress(RequestRefused):
                    self._api.delete(obj)
                    self._recorder.add(
                        events.Action(text=f"{describe(obj)}, which is not in the new version, is deleted")
                    )

    def _record_not_rolled_back(self, deployed_version: DeployedVersion, key: str, *, is_gone: bool) -> None:
        change = "is no longer registered" if is_gone else "had failurePolicy: Fail, and now has failurePolicy: Ignore"
        text = f"webhook {deployed_version.install.webhook(key).name} {change}"
        self._recorder.add(events.NotRolledBack(lane="configuration", text=text, bad=True, key=key, is_gone=is_gone))
        if is_gone:
            deployed_version.webhook_status.mark_broken([key])

    def _fail(self, verb: Literal["upgrade", "rollback"], errors: Sequence[ApplyError]) -> NoReturn:
        for error in errors:
            text, location = f"the {verb} fails: {error.message}", location_of(error.document)
            self._recorder.add(events.ReleaseFailed(text=text, bad=True, verb=verb, error=error.message, **location))
        raise self._waiter.record_failed_wait(f"the {verb} was refused", "write", errors[0].document.obj)


def _predecessors(old: DeployedVersion, installer: Installer) -> list[Installer]:
    """Return the installers that wrote the earlier version of this installer's release."""
    return [
        earlier
        for earlier in old.installers.all
        if earlier is old.installers.direct_installer or earlier.batch.release.name == installer.batch.release.name
    ]


def _probes_for_upgrade(old: DeployedVersion, new: DeployedVersion) -> list[Probe]:
    """Return the test requests for the release under test: the confirmed ones, and CREATEs for new webhooks."""
    known = old.webhook_status.confirmed_probes.keys() | old.webhook_status.broken_keys
    for_new_webhooks = [
        probe for probe in new.install.probe_plan.probes if probe.is_creation and set(probe.target_webhook_keys) - known
    ]
    webhooks = [*old.install.webhooks, *new.install.webhooks]
    in_focus = {webhook.key for webhook in webhooks if new.targeted_release in ("", webhook.release)}
    probes = [*old.webhook_status.covering_probes(), *for_new_webhooks]
    return [probe for probe in probes if in_focus.intersection(probe.target_webhook_keys)]
