"""Superseded: the old single handle, as an adapter over the pieces that replace it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, TypeVar

from hookrace.cluster.settings import Settings
from hookrace.core import events
from hookrace.core.kube import Object
from hookrace.core.result import Event, Lane
from hookrace.driver.background import BackgroundTasks
from hookrace.driver.connection import Connection
from hookrace.driver.deadline import Deadline
from hookrace.driver.errors import OutOfTime, Overran, Skipped
from hookrace.driver.object_waits import ObjectWaits
from hookrace.driver.retry import RetryQueue
from hookrace.driver.scope import LabScope
from hookrace.driver.waiter import Waiter
from hookrace.driver.writer import Writer
from hookrace.machine import pod_image
from hookrace.recording.observer import Observer
from hookrace.recording.recorder import Recorder

__all__ = ["LabState", "OutOfTime", "Overran", "Skipped"]
T = TypeVar("T")


class _Connection(Connection):
    find: Callable[[], Path]

    def kubectl(self) -> Path:
        return self.find()


class LabState:
    def __init__(
        self, observer: Observer, run_id: str, lab_id: str, *, exclusive: bool, kubectl: Callable[[], Path]
    ) -> None:
        self.id, self.observer, self.cluster, self.exclusive = lab_id, observer, observer.cluster, exclusive
        self.connection = connection = _Connection(observer, Settings(), lab_id)
        connection.find = self.kubectl = kubectl
        self.scope = scope = LabScope(connection.api, run_id, lab_id, exclusive=exclusive)
        self.namespace, self.webhook_namespace = scope.namespace, scope.webhook_namespace
        self.prefix, self.ownership, self.owned = scope.name_prefix, scope.labels, scope.owned
        lanes: dict[str, Lane] = {self.namespace: "workload", self.webhook_namespace: "webhook"}
        self.recorder = recorder = Recorder(self.id, lanes, whole_cluster=exclusive)
        self.api, self.probe_api, self.uncounted_api = connection.api, connection.probe_api, connection.uncounted_api
        self.deadline, self.background = Deadline(recorder), BackgroundTasks(recorder, observer.health)
        self.waiter = waiter = Waiter(recorder, self.deadline, self.background)
        self.writer = Writer(connection, scope, recorder, waiter)
        self.object_waits = ObjectWaits(connection, scope, recorder, waiter)
        self.retry_queue = RetryQueue(waiter, self.background)
        self.cluster_objects = self.writer.cluster_scoped_objects
        self.with_finalizers = self.writer.objects_with_finalizers
        self.give_up_if_hopeless: Callable[[], None] = lambda: None
        self.has_the_scenarios_controller = False
        self.closed, self.waited = self.background.closed, waiter.seconds_waited
        self.set_deadline, self.check_overrun, self.check = self.deadline.set, self.deadline.check_overrun, waiter.check
        self.give_up, self.within, self.sleep = waiter.give_up, waiter.holds_within, waiter.sleep
        self.in_background, self.control = self.background.start, self.background.start_controller

    @property
    def now(self) -> float:
        return self.deadline.elapsed

    @property
    def placeholders(self) -> dict[str, str]:
        namespaces = {"namespace": self.namespace, "webhook_namespace": self.webhook_namespace}
        return {"id": self.id, "image": pod_image.name(), **namespaces}

    def start_clock(self, source: str) -> None:
        (self.deadline.start_at_install if source == "install" else self.deadline.start_at_write)()

    def record(self, event: events.Observed) -> None:
        self.recorder.add(event)

    def without_prefix(self, text: str) -> str:
        return self.scope.renaming.original(text)

    def event(self, observed: events.Observed) -> Event:
        return Event.model_validate_json(self.without_prefix(observed.as_event(self.recorder.zero).model_dump_json()))

    def busy(self, *, timed: bool = False) -> AbstractContextManager[None]:
        return self.waiter.blocking(timed=timed)

    def hopeless(self, timeout: float | None) -> Any:
        return None if timeout is None else lambda: self.give_up_if_hopeless()

    def wait(
        self,
        look: Callable[[], T | None],
        what: str,
        reason: events.WaitReason,
        *,
        about: Object | None = None,
        timeout: float | None = None,
        poll: float | None = None,
    ) -> T:
        abort_if = self.hopeless(timeout) if reason in ("ready", "answer", "certificate", "ca-bundle") else None
        return self.waiter.wait(look, timeout, what=what, reason=reason, about=about, poll=poll, abort_if=abort_if)
