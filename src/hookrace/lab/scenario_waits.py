"""Implements the `Lab` wait methods that apply to the whole lab, and not to one particular install."""

from hookrace.cluster.api import RequestRefused
from hookrace.core import labels
from hookrace.core.kube import Object, ObjectRef, reference
from hookrace.driver.connection import Connection
from hookrace.driver.object_waits import ObjectWaits
from hookrace.driver.pods import is_terminating
from hookrace.driver.retry import RetryQueue
from hookrace.driver.scope import LabScope
from hookrace.driver.waiter import AbortCheck, Waiter
from hookrace.install import toy
from hookrace.lab.deploying.app_writer import AppWriter
from hookrace.lab.deploying.ca_bundle_wait import CaBundleWait
from hookrace.lab.deploying.version_history import VersionHistory
from hookrace.lab.toy_placeholders import placeholder_values
from hookrace.recording.object_events import ROLLOUT_KINDS
from hookrace.recording.recorder import Recorder


class ScenarioWaits:
    """Waits on behalf of a scenario. A wait with a timeout ends early if the latest install's servers cannot start."""

    def __init__(
        self,
        connection: Connection,
        scope: LabScope,
        recorder: Recorder,
        waiter: Waiter,
        object_waits: ObjectWaits,
        retry_queue: RetryQueue,
        ca_bundles: CaBundleWait,
        history: VersionHistory,
        app_writer: AppWriter,
    ) -> None:
        self._connection = connection
        self._scope = scope
        self._recorder = recorder
        self._waiter = waiter
        self._object_waits = object_waits
        self._retry_queue = retry_queue
        self._ca_bundles = ca_bundles
        self._history = history
        self._app_writer = app_writer

    def wait_until_ready(self, obj: Object, timeout: float | None) -> None:
        self._object_waits.wait_until_ready(obj, timeout, self._abort_check(timeout))

    def wait_until_in_force(self, configuration: Object, timeout: float | None, *, with_bundle: bool) -> None:
        if with_bundle:
            self._ca_bundles.wait_until_in_force([configuration], timeout, self._abort_check(timeout))
        else:
            self._object_waits.wait_until_in_force(configuration)

    def wait_until_mutating(self, timeout: float | None) -> None:
        """Wait until a pod that is created as a dry run comes back with the expected mutation."""
        injection = self._recorder.expected_injection
        pod = toy.pod(placeholder_values(self._scope), "probe", injection.selector)

        def is_mutated() -> bool:
            try:
                return injection.is_in(self._connection.diagnostic_api.create(pod, dry_run=True).obj)
            except RequestRefused:
                return False

        what = "a dry-run pod to come back mutated"
        self._waiter.wait(
            is_mutated, timeout, what=what, reason="answer", poll=0.5, abort_if=self._abort_check(timeout)
        )

    def wait_for_rollouts(self, timeout: float | None) -> None:
        """Wait for every queued write, the test app's pods, the webhook servers, and the scenario's own rollouts."""
        self._retry_queue.wait_until_written(timeout)
        self._app_writer.wait_for_pods()
        for workload in self._working_servers():
            if self._recorder.latest_state(workload):
                self.wait_until_ready(workload, timeout)
        # Skip the install's other workloads. They may depend on something that this cluster does not have.
        install_objects = self._objects_of_installs()
        for kind in ROLLOUT_KINDS:
            for obj in self._connection.api.items(reference("apps/v1", kind), f"{labels.LAB}={self._scope.lab_id}"):
                if self._recorder.wants(obj) and ObjectRef.of(obj) not in install_objects and not is_terminating(obj):
                    self.wait_until_ready(obj, timeout)

    def _working_servers(self) -> list[Object]:
        """Return the server workloads of the user's installs, except those left out by their most recent version."""
        workloads: dict[ObjectRef, Object | None] = {}
        for deployed_version in self._history.versions:
            if deployed_version.loaded_install:
                workloads |= {server.ref: None for server in deployed_version.servers.all}
                workloads |= {server.ref: server.workload for server in deployed_version.servers.expected_to_work}
        return list(filter(None, workloads.values()))

    def _objects_of_installs(self) -> set[ObjectRef]:
        refs: set[ObjectRef] = set()
        for deployed_version in self._history.versions:
            if deployed_version.loaded_install:
                install = deployed_version.install
                refs |= {document.ref for document in install.documents}
                refs |= {ObjectRef.of(probe.obj) for probe in install.probe_plan.probes}
                refs |= set(map(ObjectRef.of, install.prerequisites))
        return refs

    def _abort_check(self, timeout: float | None) -> AbortCheck | None:
        versions = self._history.versions
        return versions[-1].startup_failures.abort_check(timeout) if versions else None
