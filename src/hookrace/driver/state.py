"""What the parts of a Lab have in common: its connections, its recorder, its clock and its background threads."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from hookrace.core import events, labels, stop
from hookrace.core.errors import HookraceError, Interrupted
from hookrace.core.kube import Object, ObjectRef, namespace_of
from hookrace.core.result import Event, Lane
from hookrace.install.shared_cluster.renaming import Renaming
from hookrace.machine import pod_image
from hookrace.manifests.manifest import copy_of
from hookrace.recording.observer import Observer
from hookrace.recording.recorder import Recorder

T = TypeVar("T")

DEFAULT_DEADLINE = 120
# A scenario that has not ended this long after its deadline, and is in no wait, never will.
_GRACE_SECONDS = 15


class OutOfTime(HookraceError):
    """What the scenario waited for did not happen in time. It ends the variant with the verdict `stuck`."""

    about: Object | None = None


class Skipped(HookraceError):
    """The scenario cannot test anything with this subject."""


class Overran(HookraceError):
    def __init__(self, deadline: float) -> None:
        super().__init__(
            f"the scenario was still running well after its deadline of {deadline:g} s. "
            "Wait with the lab's verbs, or allow it longer with lab.set_deadline"
        )


class LabState:
    def __init__(
        self, observer: Observer, run_id: str, lab_id: str, *, exclusive: bool, kubectl: Callable[[], Path]
    ) -> None:
        self.id = lab_id
        self.observer, self.cluster, self.exclusive = observer, observer.cluster, exclusive
        self.kubectl = kubectl
        self.namespace, self.webhook_namespace = f"{self.id}-app", f"{self.id}-webhook"
        self.prefix = f"{self.id}s-"  # of a subject's names on a shared cluster
        lanes: dict[str, Lane] = {self.namespace: "workload", self.webhook_namespace: "webhook"}
        self.recorder = Recorder(self.id, lanes, whole_cluster=exclusive)
        self.api = self.cluster.api.as_agent(f"{labels.AGENT}/{self.id}")
        self.probe_api = self.cluster.api.as_agent(f"{labels.PROBE_AGENT}/{self.id}")
        self.uncounted_api = self.cluster.api.as_agent(f"{labels.UNCOUNTED_AGENT}/{self.id}")
        self.ownership = {labels.RUN: run_id, labels.LAB: self.id}
        self.renamings: list[Renaming] = []
        self.cluster_objects: dict[ObjectRef, Object] = {}  # written outside the namespaces
        self.with_finalizers: list[Object] = []
        self.give_up_if_hopeless: Callable[[], None] = lambda: None  # in a wait for a server that has a timeout
        self.has_the_scenarios_controller = False  # which may do anything, at any time
        self.closed = threading.Event()
        self.waited: dict[str, float] = defaultdict(float)  # seconds, by what for
        self._deadline, self._overtime = float(DEFAULT_DEADLINE), 0.0
        self._deadline_was_missed = False
        self._clock_source = ""
        self._calls, self._busy_until = 0, 0.0
        self._failure: BaseException | None = None

    @property
    def now(self) -> float:
        return time.time() - self.recorder.zero

    @property
    def placeholders(self) -> dict[str, str]:
        namespaces = {"namespace": self.namespace, "webhook_namespace": self.webhook_namespace}
        return {"id": self.id, "image": pod_image.name(), **namespaces}

    def start_clock(self, source: str) -> None:
        """The first install sets zero. Until there is one, the first write does."""
        if not self._clock_source or (source == "install" and self._clock_source != source):
            self._clock_source, self.recorder.zero = source, time.time()

    def set_deadline(self, at: float, overtime: float) -> None:
        self._deadline, self._overtime, self._deadline_was_missed = at, overtime, False
        self.record(events.DeadlineSet(text=f"the deadline is {at:g} s", at=at))

    def record(self, event: events.Observed) -> None:
        self.recorder.add(event)

    def without_prefix(self, text: str) -> str:
        return text.replace(self.prefix, "")

    def event(self, observed: events.Observed) -> Event:
        """As users see it: on the timeline's clock, and under the names in their files."""
        event = observed.as_event(self.recorder.zero)
        return Event.model_validate_json(self.without_prefix(event.model_dump_json())) if self.renamings else event

    def owned(self, obj: Object, *, has_its_namespace: bool = False) -> Object:
        """A copy that is marked as this variant's, in the workload's namespace unless it names another.

        With `has_its_namespace`, its kind need not be served yet.
        """
        mine = copy_of(obj)
        for renaming in self.renamings:
            mine = renaming.obj(mine)
        metadata = mine.setdefault("metadata", {})
        metadata["labels"] = {**(metadata.get("labels") or {}), **self.ownership}
        if has_its_namespace:
            return mine
        if self.api.resource(mine["apiVersion"], mine["kind"])["namespaced"]:
            metadata["namespace"] = namespace_of(mine) or self.namespace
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

    def check_overrun(self) -> None:
        if not self._calls and time.time() > self._limit + _GRACE_SECONDS:
            raise Overran(self._deadline)

    @contextmanager
    def busy(self, *, timed: bool = False) -> Iterator[None]:
        """Around a call that may block. One that is `timed` ends by itself, whatever the deadline."""
        self.check()
        self.check_overrun()
        began = time.time()
        self._calls += 1
        try:
            yield
        finally:
            # An endless loop of short calls must not keep moving the limit.
            if timed or began <= self._limit or time.time() - began >= _GRACE_SECONDS:
                self._busy_until = time.time()
            self._calls -= 1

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
        """Look again after each observed change, or every `poll` seconds. With no timeout, the deadline ends it."""
        began = time.monotonic()
        with self.busy(timed=timeout is not None), self._waiting_for(what):
            while True:
                self.check()
                revision = self.recorder.revision
                if found := look():
                    return found
                if timeout is None:
                    self._check_deadline(what, reason, about)
                elif time.monotonic() - began > timeout:
                    raise self.give_up(f"waited {timeout:g} s in vain for {what}", reason, about, waited=timeout)
                elif reason in ("ready", "answer", "certificate", "ca-bundle"):
                    self.give_up_if_hopeless()
                if poll:
                    stop.sleep(poll)
                else:
                    self.recorder.wait_for_change(revision, 0.2)

    def give_up(self, text: str, reason: events.WaitReason, about: Object | None, waited: float = 0) -> OutOfTime:
        about_it = events.about(about) if about else events.About(subject="", namespace="")
        self.record(events.DeadlineMissed(text=text, bad=True, reason=reason, waited=waited, **about_it))
        missed = OutOfTime(text)
        missed.about = about
        return missed

    def within(self, seconds: float, look: Callable[[], object], *, poll: float = 0.05) -> bool:
        """As `wait`, where it is no fault if that does not come about."""
        until = time.monotonic() + seconds
        while not (found := look()) and time.monotonic() < until:
            self.sleep(poll)
        return bool(found)

    def sleep(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        with self.busy(), self._waiting_for("a fixed time to pass"):
            while (left := until - time.monotonic()) > 0:
                self.check()
                stop.sleep(min(left, 0.2))

    def in_background(self, work: Callable[[], None]) -> threading.Thread:
        """A failure there ends the variant."""

        def guarded() -> None:
            try:
                work()
            except BaseException as error:  # a scenario's own controller may exit, or fail its test
                if not self.observer.health.outage_expected and not self.closed.is_set():
                    self._failure = self._failure or error

        thread = threading.Thread(target=guarded, daemon=True)
        thread.start()
        return thread

    def control(self, reconcile: Callable[[], float | None], pause: float = 0) -> None:
        """Run a stand-in controller: after each observed change, and when the timer that it returns runs out."""

        def loop() -> None:
            while not self.closed.wait(pause) and not stop.requested.is_set():
                revision = self.recorder.revision
                try:
                    seconds = reconcile()
                except HookraceError:
                    if not self.observer.health.outage_expected:
                        raise
                    seconds = None
                self.recorder.wait_for_change(revision, min(seconds or 1, 1))

        self.in_background(loop)

    @contextmanager
    def _waiting_for(self, what: str) -> Iterator[None]:
        began = time.monotonic()
        try:
            yield
        finally:
            self.waited[self.without_prefix(what)] += time.monotonic() - began

    @property
    def _limit(self) -> float:
        return max(self.recorder.zero + self._deadline + self._overtime, self._busy_until)

    def _check_deadline(self, what: str, reason: events.WaitReason, about: Object | None) -> None:
        if self.now <= self._deadline:
            return
        text = f"the deadline passed at {self._deadline:.0f} s, waiting for {what}"
        if not self._deadline_was_missed:
            self._deadline_was_missed = True
            self.give_up(text, reason, about, waited=self._deadline)
        if self.now > self._deadline + self._overtime:
            raise OutOfTime(text)
