"""Constructs a lab and its dependencies, and lets the runner start and stop the lab."""

import secrets
from functools import partial

from hookrace.cluster.settings import ClusterSettings
from hookrace.core import clock, events
from hookrace.core.events import Lane
from hookrace.core.kube import reference
from hookrace.core.timeline import Timeline
from hookrace.driver import namespaces
from hookrace.driver.background import BackgroundTasks
from hookrace.driver.connection import Connection
from hookrace.driver.deadline import Deadline
from hookrace.driver.object_waits import ObjectWaits
from hookrace.driver.retry import RetryQueue
from hookrace.driver.scope import LabScope
from hookrace.driver.waiter import Waiter
from hookrace.driver.writer import Writer
from hookrace.lab.cleanup import delete_lab_objects
from hookrace.lab.deploying.app_writer import AppWriter
from hookrace.lab.deploying.ca_bundle_wait import CaBundleWait
from hookrace.lab.deploying.cluster_preparation import ClusterPreparation
from hookrace.lab.deploying.deployed_version import DeployedVersion
from hookrace.lab.deploying.deployer import Deployer
from hookrace.lab.deploying.orderings import OrderedInstall
from hookrace.lab.deploying.readiness import Readiness
from hookrace.lab.deploying.slow_leases import LeaseSharing, SlowLeaseController
from hookrace.lab.deploying.untested_configurations import end_of_registration, record_untested_configurations
from hookrace.lab.deploying.version_builder import DeployedVersionBuilder
from hookrace.lab.deploying.version_history import VersionHistory
from hookrace.lab.handover import Handover
from hookrace.lab.install_actions import InstallActions
from hookrace.lab.installed import Installed
from hookrace.lab.lab import Lab
from hookrace.lab.releases.uninstall import Uninstaller
from hookrace.lab.releases.upgrade import Upgrader
from hookrace.lab.scenario_waits import ScenarioWaits
from hookrace.manifests.renaming import Renaming
from hookrace.recording.observer import Observer
from hookrace.recording.recorder import Recorder
from hookrace.stand_ins import StandInMemory, StandIns

# How long an install may take to become healthy again before it is considered unfit for reuse.
_RECOVERY_SECONDS = 20


class LabLifecycle:
    """One lab on one cluster. The runner calls `open`, runs the scenario, then calls `finish_recording` and `close`.

    `inherited` is what the previous lab on this cluster returned from `hand_over`, if there was such a lab.
    """

    def __init__(
        self,
        observer: Observer,
        settings: ClusterSettings,
        run_id: str,
        *,
        has_cluster_to_itself: bool,
        inherited: Handover | None = None,
    ) -> None:
        lab_id = inherited.lab_id if inherited else f"hr{secrets.token_hex(3)}"
        self._observer = observer
        self._inherited = inherited
        self._stand_in_memory = inherited.stand_in_memory if inherited else StandInMemory()
        connection = self._connection = Connection(observer, settings, lab_id)
        scope = self._scope = LabScope(connection.api, run_id, lab_id, has_cluster_to_itself=has_cluster_to_itself)
        lane_by_namespace: dict[str, Lane] = {scope.namespace: "workload", scope.webhook_namespace: "webhook"}
        recorder = self.recorder = Recorder(lab_id, lane_by_namespace, records_whole_cluster=has_cluster_to_itself)
        deadline = self._deadline = Deadline(recorder)
        background = self._background = BackgroundTasks(recorder, observer.health)
        waiter = self._waiter = Waiter(recorder, deadline, background)
        writer = self._writer = Writer(connection, scope, recorder, waiter)
        object_waits = ObjectWaits(connection, scope, recorder, waiter)
        retry_queue = RetryQueue(waiter, background)

        stand_ins = self._stand_ins = StandIns(connection, scope, recorder, waiter, background, self._stand_in_memory)
        ca_bundles = CaBundleWait(scope, recorder, waiter, object_waits, stand_ins)
        builder = DeployedVersionBuilder(
            connection, scope, recorder, waiter, background, writer, object_waits, retry_queue
        )
        loaded_images = inherited.loaded_images if inherited else ()
        preparation = self._preparation = ClusterPreparation(
            observer, scope, recorder, waiter, background, writer, stand_ins, loaded_images
        )
        history = self._history = VersionHistory(connection, scope, recorder, waiter, builder, preparation)
        readiness = self._readiness = Readiness(
            connection.diagnostic_api, recorder, waiter, writer, object_waits, retry_queue, stand_ins, ca_bundles
        )
        app_writer = AppWriter(connection, recorder, waiter, writer, retry_queue)
        scenario_waits = ScenarioWaits(
            connection, scope, recorder, waiter, object_waits, retry_queue, ca_bundles, history, app_writer
        )
        ordered = OrderedInstall(
            scope, recorder, deadline, writer, object_waits, retry_queue, readiness, scenario_waits
        )
        deployer = Deployer(recorder, deadline, waiter, writer, object_waits, history, ordered, inherited)
        new_handle = partial(
            Installed,
            connection=connection,
            scope=scope,
            recorder=recorder,
            waiter=waiter,
            writer=writer,
            background=background,
            object_waits=object_waits,
            stand_ins=stand_ins,
            ca_bundles=ca_bundles,
            readiness=readiness,
            upgrader=Upgrader(connection, recorder, waiter, writer, object_waits, retry_queue, ca_bundles, history),
            uninstaller=Uninstaller(connection, recorder, waiter, background, writer, history),
        )
        self._lab = Lab(
            observer=observer,
            connection=connection,
            scope=scope,
            recorder=recorder,
            deadline=deadline,
            background=background,
            waiter=waiter,
            writer=writer,
            object_waits=object_waits,
            stand_ins=stand_ins,
            scenario_waits=scenario_waits,
            install_actions=InstallActions(
                scope, recorder, deadline, waiter, writer, stand_ins, history, ordered, deployer, app_writer, new_handle
            ),
        )

    def open(self) -> Lab:
        """Start recording, create the lab's namespaces, start the stand-ins, and return the lab."""
        self._observer.attach(self.recorder)
        if not self._inherited:
            for name in (self._scope.namespace, self._scope.webhook_namespace):
                namespaces.create(
                    self._connection.unrecorded_api, self._scope.scoped_copy(reference("v1", "Namespace", name))
                )
        self._stand_ins.start()
        return self._lab

    def share_slow_leases(self, sharing: LeaseSharing) -> None:
        """From now on, do not wait for a Lease that another situation of the check has already waited for."""
        controller = SlowLeaseController(self._connection, self.recorder, self._history, sharing)
        self._background.start_controller(controller.reconcile, pause=0.5)

    def record_untested_configurations(self, *, is_last_on_cluster: bool) -> None:
        """Record the webhook configurations that are empty, or that servers have written unexpectedly.

        A server may register webhooks seconds after it is Ready. Only the last lab on a cluster waits for that.
        """
        with self._waiter.blocking_call(has_own_timeout=True):
            remaining = self._end_of_registration() - clock.now()
            if is_last_on_cluster and remaining > 0:
                self._waiter.sleep(remaining, what="the servers to register more webhooks")
            record_untested_configurations(self.recorder, [version.install for version in self._history.versions])

    def _end_of_registration(self) -> float:
        if self._inherited:
            return self._inherited.end_of_registration
        return end_of_registration(self.recorder, [version.install for version in self._history.versions])

    def raise_if_scenario_hangs(self) -> None:
        """Raise ScenarioHung if the scenario's own code is still running long after its deadline."""
        self._deadline.raise_if_scenario_hangs()

    def hand_over(self) -> Handover | None:
        """Return what the next lab needs to reuse the install, or None if the install is not healthy."""
        deployed_version = self._history.only_intact_version()
        if (
            not deployed_version
            or not deployed_version.loaded_install
            or not self._readiness.has_started(deployed_version)
            or self.recorder.events(events.InstallLeftChanged)
        ):
            return None
        if not self._waiter.holds_within(_RECOVERY_SECONDS, partial(self._is_healthy, deployed_version), poll=0.3):
            return None
        return Handover(
            lab_id=self._scope.lab_id,
            stand_in_memory=self._stand_in_memory,
            loaded_images=frozenset(self._preparation.loaded_images),
            install=deployed_version.loaded_install,
            known_failures=deployed_version.known_failures,
            rejected_documents=frozenset(deployed_version.apply_status.rejected_documents),
            probe_objects=tuple(deployed_version.probe_sender.created_objects),
            confirmed_probes=tuple(deployed_version.webhook_status.usable_probes),
            end_of_registration=self._end_of_registration(),
        )

    def finish_recording(self) -> None:
        """End a scenario that has returned, and collect the events that arrive late.

        Raises the failure of a background task or of the cluster, if there was one: the timeline is then not valid.
        """
        self._background.raise_if_stopped_or_failed()
        self._background.close()
        self._observer.finish_recording(self.recorder)
        self._observer.health.check_before_a_verdict(stuck=bool(self.recorder.events(events.DeadlineMissed)))

    def close(self) -> None:
        """Stop the background tasks and the recording. A scenario that is still running fails in its next wait."""
        self._background.close()
        self._observer.detach(self.recorder)

    def clean_up(self) -> None:
        """Delete the lab's objects from a cluster that will be used again."""
        delete_lab_objects(self._connection.unrecorded_api, self.recorder, self._writer)

    def record_rejection(self) -> None:
        """Record that the scenario ended because the API server rejected the install."""
        self._waiter.record_failed_wait("the API server rejects the install", reason="rejected", about=None)

    def timeline(self) -> Timeline:
        """Return all recorded events, with objects named as in the user's files."""
        return self.recorder.timeline(None if self._scope.has_cluster_to_itself else self.renaming.without_prefix)

    @property
    def renaming(self) -> Renaming:
        return self._scope.renaming

    @property
    def seconds_waited(self) -> dict[str, float]:
        """The seconds that the scenario spent waiting, keyed by a description of what it waited for."""
        return {
            self.renaming.without_prefix(what): seconds for what, seconds in dict(self._waiter.seconds_waited).items()
        }

    @property
    def left_finalizers(self) -> bool:
        """True if the lab wrote an object with a finalizer, which only `clean_up` will remove."""
        return bool(self._writer.objects_with_finalizers)

    def _is_healthy(self, deployed_version: DeployedVersion) -> bool:
        is_answering = (
            deployed_version.servers.are_rolled_out() and deployed_version.answer_wait.webhooks_still_answer()
        )
        return is_answering and self._observer.health.has_recovered()
