"""The working parts behind a Lab: its connection, its recorder, its clock and its background threads."""

import copy
import secrets
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

from hookrace import labels, stop
from hookrace.errors import HookraceError, Interrupted
from hookrace.kube import Object
from hookrace.observe.note import Note
from hookrace.observe.observer import Observer
from hookrace.observe.recorder import Recorder
from hookrace.result import Lane

T = TypeVar("T")

DEFAULT_DEADLINE = 120


class DeadlineMissed(HookraceError):
    """What the scenario waited for did not happen in time. It ends the variant with the verdict `stuck`."""


class Rig:
    def __init__(self, observer: Observer, run_id: str, *, exclusive: bool) -> None:
        self.id = f"hr{secrets.token_hex(3)}"
        self.observer, self.cluster, self.exclusive = observer, observer.cluster, exclusive
        self.namespace, self.webhook_namespace = f"{self.id}-app", f"{self.id}-webhook"
        lanes: dict[str, Lane] = {self.namespace: "workload", self.webhook_namespace: "webhook"}
        self.recorder = Recorder(self.id, lanes, whole_cluster=exclusive)
        self.api = self.cluster.api.as_agent(f"{labels.AGENT}/{self.id}")
        self.probe_api = self.cluster.api.as_agent(f"{labels.PROBE_AGENT}/{self.id}")
        self.ownership = {labels.RUN: run_id, labels.LAB: self.id}
        self.cluster_objects: dict[str, Object] = {}  # written outside the namespaces, by path
        self.with_finalizers: list[Object] = []
        self.closed = threading.Event()
        self.deadline, self.overtime = float(DEFAULT_DEADLINE), 0.0
        self._missed_deadline: float | None = None
        self._clock_source = ""
        self._failure: Exception | None = None

    @property
    def now(self) -> float:
        return time.time() - self.recorder.zero

    def start_clock(self, source: str) -> None:
        """The first install sets zero. Until there is one, the first write does."""
        if not self._clock_source or (source == "install" and self._clock_source != source):
            self._clock_source, self.recorder.zero = source, time.time()

    def record(
        self, kind: str, text: str, lane: Lane = "install", subject: str = "", bad: bool = False, **data: Any
    ) -> None:
        self.recorder.add(Note(lane, kind, subject, text, data, bad))

    def owned(self, obj: Object) -> Object:
        """A copy that is marked as this variant's, in the workload's namespace unless it names another."""
        mine = copy.deepcopy(obj)
        metadata = mine.setdefault("metadata", {})
        metadata["labels"] = {**(metadata.get("labels") or {}), **self.ownership}
        if self.api.resource(obj["apiVersion"], obj["kind"])["namespaced"]:
            metadata["namespace"] = metadata.get("namespace") or self.namespace
        else:
            metadata.pop("namespace", None)
        return mine

    def check(self) -> None:
        stop.check()
        self.observer.health.check()
        if self._failure:
            raise self._failure
        if self.closed.is_set():
            raise Interrupted

    def wait(self, look: Callable[[], T | None], what: str, *, poll: float | None = None) -> T:
        """Look again after each observed change, or every `poll` seconds for what no watch reports."""
        while True:
            self.check()
            revision = self.recorder.revision
            if found := look():
                return found
            self._check_deadline(what)
            if poll:
                stop.sleep(poll)
            else:
                self.recorder.wait_for_change(revision, 0.2)

    def sleep(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            self.check()
            stop.sleep(min(left, 0.2))

    def in_background(self, work: Callable[[], None]) -> threading.Thread:
        """A failure there is raised by the scenario's next wait."""

        def guarded() -> None:
            try:
                work()
            except Exception as error:
                if not self.observer.health.outage_expected:
                    self._failure = self._failure or error

        thread = threading.Thread(target=guarded, daemon=True)
        thread.start()
        return thread

    def control(self, reconcile: Callable[[], float | None], pause: float = 0) -> None:
        """Run a stand-in controller: after each observed change, and when the timer that it returns runs out."""

        def loop() -> None:
            while not self.closed.wait(pause) and not stop.requested.is_set():
                revision = self.recorder.revision
                self.recorder.wait_for_change(revision, min(reconcile() or 1, 1))

        self.in_background(loop)

    def _check_deadline(self, what: str) -> None:
        if self.now <= self.deadline:
            return
        if self._missed_deadline != self.deadline:
            self._missed_deadline = self.deadline
            self.record(
                "deadline-missed", f"the deadline passed at {self.deadline:.0f} s, waiting for {what}", bad=True
            )
        if self.now > self.deadline + self.overtime:
            raise DeadlineMissed(f"the deadline passed while waiting for {what}")
