"""Installs the built-in sample webhook (the "toy"), objects that a scenario defines, or a user's manifests."""

from collections.abc import Callable, Sequence

from hookrace.core import events, phases
from hookrace.core.kube import Object
from hookrace.core.scenario_spec.install_orderings import ORDERINGS, Ordering
from hookrace.driver.deadline import Deadline
from hookrace.driver.scope import LabScope
from hookrace.driver.waiter import Waiter
from hookrace.driver.writer import Writer
from hookrace.install import toy
from hookrace.install.subject import Subject
from hookrace.lab.deploying.app_writer import AppWriter
from hookrace.lab.deploying.deployed_version import DeployedVersion
from hookrace.lab.deploying.deployer import Deployer
from hookrace.lab.deploying.orderings import OrderedInstall
from hookrace.lab.deploying.version_history import ScenarioObjects, VersionHistory
from hookrace.lab.installed import Installed
from hookrace.lab.toy_placeholders import placeholder_values
from hookrace.recording.recorder import Recorder
from hookrace.stand_ins import StandIns


class InstallActions:
    """Implements the `Lab` methods that install something.

    The built-in sample webhook is installed in the same way as objects that a scenario defines.
    """

    def __init__(
        self,
        scope: LabScope,
        recorder: Recorder,
        deadline: Deadline,
        waiter: Waiter,
        writer: Writer,
        stand_ins: StandIns,
        history: VersionHistory,
        ordered: OrderedInstall,
        deployer: Deployer,
        app_writer: AppWriter,
        new_handle: Callable[[DeployedVersion | ScenarioObjects], Installed],
    ) -> None:
        self._placeholders = placeholder_values(scope)
        self._recorder = recorder
        self._deadline = deadline
        self._waiter = waiter
        self._writer = writer
        self._stand_ins = stand_ins
        self._history = history
        self._ordered = ordered
        self._deployer = deployer
        self._app_writer = app_writer
        self._new_handle = new_handle

    def install_objects(self, objects: Sequence[Object], ordering: Ordering | None) -> Installed:
        own = ScenarioObjects(objects, self._history)
        self._stand_ins.exempt_from_stand_ins(objects)
        # The "verified" ordering ends by waiting until the webhook really mutates a test request.
        self._ordered.install_objects(own, ordering or ORDERINGS["verified"])
        return self._new_handle(own)

    def install_subject(self, subject: Subject, ordering: Ordering | None, *, send_probes: bool = False) -> Installed:
        if subject.is_toy:
            installed = self.install_objects(self._toy_objects(subject), ordering)
        else:
            installed = self._new_handle(self._deployer.install(subject, ordering, send_probes=send_probes))
        if ordering is None:
            installed.wait_until_answering()
        return installed

    def restore(self, subject: Subject) -> Installed:
        self._recorder.open_phase(phases.RESTORE, "the webhook configurations are restored before all other objects")
        if subject.is_toy:
            return self.install_subject(subject, ORDERINGS["register-first"])
        return self._new_handle(self._deployer.restore(subject))

    def install_halfway(self, subject: Subject) -> Installed:
        return self._new_handle(self._deployer.install_halfway(subject))

    def start_workload(self, subject: Subject, behaviour: str, *, until_admitted: bool) -> None:
        if subject.is_toy:
            self._start_toy_workload(behaviour, until_admitted=until_admitted)
            return
        install = self._history.prepare(subject).install
        self._deadline.start_timeline_at_first_write()
        self._app_writer.start(install, until_admitted=until_admitted)

    def _toy_objects(self, subject: Subject) -> Sequence[Object]:
        overrides = subject.overrides
        return toy.webhook(
            self._placeholders,
            failure_policy=overrides.failure_policy or "Fail",
            startup_delay=overrides.startup_delay or 0,
            readiness=overrides.readiness or "tls",
        ).objects

    def _start_toy_workload(self, behaviour: str, *, until_admitted: bool) -> None:
        first_event_index = len(self._recorder.recorded_events)
        expected_pods = 2 if behaviour == "creates-pods" else 1
        self._deadline.start_timeline_at_first_write()
        for obj in toy.workload(self._placeholders, behaviour, name=behaviour, labelled=True):
            self._writer.apply(obj)

        def are_admitted() -> bool:
            return (
                sum(pod.lane == "workload" for pod in self._recorder.events(events.PodCreated, first_event_index))
                >= expected_pods
            )

        if until_admitted:
            self._waiter.wait(are_admitted, None, what="the test app's pods to be admitted", reason="write")
