"""Superseded: the old waits, as an adapter over ObjectWaits and RetryQueue."""

from collections.abc import Callable
from functools import partial

from hookrace.core import labels
from hookrace.core.kube import Object, ObjectRef, dig, name_of
from hookrace.driver.object_waits import holds_a_certificate
from hookrace.driver.pods import pods_of
from hookrace.driver.retry import Retry, RetryQueue
from hookrace.driver.state import LabState
from hookrace.recording import object_events

__all__ = ["Waits", "holds_a_certificate"]


class Backlog:
    def __init__(self, queue: RetryQueue) -> None:
        self._queue, self.wait, self.drop = queue, queue.wait_until_written, queue.clear

    def __contains__(self, obj: Object) -> bool:
        return obj in self._queue

    def put(self, obj: Object, attempt: Callable[[], bool]) -> None:
        self._queue.put(obj, Retry(attempt))


class Waits:
    def __init__(self, state: LabState, lacks_its_bundle: Callable[[Object], bool]) -> None:
        self._state, self._recorder, self._lacks_its_bundle = state, state.recorder, lacks_its_bundle
        self.objects, self.retry_queue = state.object_waits, state.retry_queue
        self.awaited: dict[ObjectRef, Object] = {}
        self.backlog = Backlog(state.retry_queue)
        self.not_awaited: set[ObjectRef] = set()
        self.at_the_end: list[Callable[[], None]] = []
        self.asks_for_a_pod, self.endpoints = self.objects.wait_for_pod_request, self.objects.wait_for_endpoints
        self.gone = self.objects.wait_until_gone

    def ready(self, obj: Object, timeout: float | None = None) -> None:
        self.objects.wait_until_ready(obj, timeout, self._state.hopeless(timeout))

    def pods_of(self, obj: Object) -> list[Object]:
        return pods_of(self._recorder, obj)

    def certificate_in(self, secret: Object, timeout: float | None = None) -> None:
        self.objects.wait_for_certificate(secret, timeout, self._state.hopeless(timeout))

    def in_force(self, *configurations: Object, with_bundle: bool = False, timeout: float | None = None) -> None:
        if with_bundle:
            for each in map(self._state.owned, configurations):
                what = f"the CA bundle of {name_of(each)}"
                self._state.wait(partial(self._has_its_bundle, each), what, "ca-bundle", about=each, timeout=timeout)
        self.objects.wait_until_in_force(*configurations)

    def _has_its_bundle(self, configuration: Object) -> bool:
        live = self._recorder.latest(configuration)
        return bool(live and not self._lacks_its_bundle(live))

    def rollouts(self, timeout: float | None = None) -> None:
        self.backlog.wait(timeout)
        for wait in self.at_the_end:
            wait()
        for obj in list(self.awaited.values()):
            if self._recorder.latest(obj):
                self.ready(obj, timeout)
        for kind in object_events.ROLLOUT_KINDS:
            like = {"apiVersion": "apps/v1", "kind": kind}
            for obj in self._state.api.items(like, f"{labels.LAB}={self._state.id}"):
                awaited = self._recorder.wants(obj) and ObjectRef.of(obj) not in self.not_awaited
                if awaited and not dig(obj, "metadata", "deletionTimestamp"):
                    self.ready(obj, timeout)
