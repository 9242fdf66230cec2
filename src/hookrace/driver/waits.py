"""Waits for objects. Each has a typed reason, and ends at its own timeout or else at the scenario's deadline."""

from base64 import b64decode
from collections.abc import Callable
from functools import partial

from hookrace.cluster.api import Refused
from hookrace.core import events, labels
from hookrace.core.kube import (
    CONFIGURATION_KINDS,
    SERVICE_LABEL,
    Object,
    ObjectRef,
    describe,
    dig,
    group_of,
    has_condition,
    labels_of,
    name_of,
    namespace_of,
)
from hookrace.driver import configuration_marker
from hookrace.driver.retry_queue import Backlog
from hookrace.driver.state import LabState
from hookrace.install import toy
from hookrace.manifests.selectors import selector_matches
from hookrace.recording import object_events, pod_events
from hookrace.recording.observer import is_watched

_GATES: dict[str, Callable[[Object], bool]] = {
    **dict.fromkeys(object_events.ROLLOUT_KINDS, object_events.is_rolled_out),
    **dict.fromkeys(("Certificate", "Issuer", "ClusterIssuer", "Pod"), lambda obj: has_condition(obj, "Ready")),
    "CustomResourceDefinition": lambda obj: has_condition(obj, "Established"),
    "Namespace": lambda obj: dig(obj, "status", "phase") == "Active",
    "PersistentVolumeClaim": lambda obj: dig(obj, "status", "phase") == "Bound",
}
_ASKING_SECONDS = 30


def holds_a_certificate(secret: Object | None) -> bool:
    """Under any name."""
    return any(b"-----BEGIN " in b64decode(each) for each in dig(secret, "data", default={}).values())


class Waits:
    def __init__(self, state: LabState, lacks_its_bundle: Callable[[Object], bool]) -> None:
        self._state, self._recorder, self._lacks_its_bundle = state, state.recorder, lacks_its_bundle
        self.awaited: dict[ObjectRef, Object] = {}  # an install's servers
        self.backlog = Backlog(state)
        self.not_awaited: set[ObjectRef] = set()  # an install's other workloads, which may need what is not here
        self.at_the_end: list[Callable[[], None]] = []

    def ready(self, obj: Object, timeout: float | None = None) -> None:
        if obj["kind"] not in _GATES:
            return
        mine, state = self._state.owned(obj), self._state
        passes, what = _GATES[obj["kind"]], f"{describe(mine)} to be ready"
        if not is_watched(mine):
            state.wait(lambda: passes(state.api.find(mine) or {}), what, "ready", about=mine, timeout=timeout, poll=0.1)
            return
        # The watch may still show the object as it was before our last write.
        generation = dig(state.api.find(mine), "metadata", "generation", default=0)

        def ready() -> bool:
            seen = self._recorder.latest(mine)
            if not seen or dig(seen, "metadata", "generation", default=0) < generation:
                return False
            if passes(seen):
                return True
            if missing := [image for pod in self.pods_of(seen) for image in pod_events.missing_images(pod)]:
                raise state.give_up(f"{describe(mine)} can never be ready without {missing[0]}", "ready", mine)
            return False

        state.wait(ready, what, "ready", about=mine, timeout=timeout)

    def pods_of(self, obj: Object) -> list[Object]:
        if obj["kind"] == "Pod":
            return [obj]
        selector = dig(obj, "spec", "selector")
        nearby = [each for each in self._recorder.every("Pod") if selector and namespace_of(each) == namespace_of(obj)]
        selected = [each for each in nearby if selector_matches(selector, labels_of(each))]
        if obj["kind"] not in object_events.ROLLOUT_KINDS:
            return selected
        return [each for each in selected if pod_events.owner_of(each) == describe(obj)]  # selectors may overlap

    def certificate_in(self, secret: Object, timeout: float | None = None) -> None:
        what = f"a certificate in {describe(secret)}"
        look = lambda: holds_a_certificate(self._recorder.latest(secret))  # noqa: E731
        self._state.wait(look, what, "certificate", about=secret, timeout=timeout)

    def in_force(self, *configurations: Object, with_bundle: bool = False, timeout: float | None = None) -> None:
        mine = [self._state.owned(each) for each in configurations]
        if with_bundle:
            for each in mine:
                what = f"the CA bundle of {name_of(each)}"
                self._state.wait(partial(self._has_its_bundle, each), what, "ca-bundle", about=each, timeout=timeout)
        for last in {each["kind"]: each for each in mine}.values():
            configuration_marker.catch_up(self._state, last)
        for each in mine:
            text = f"{name_of(each)} is in force"
            self._state.record(events.ConfigurationInForce(lane="configuration", text=text, **events.about(each)))

    def _has_its_bundle(self, configuration: Object) -> bool:
        live = self._recorder.latest(configuration)
        return bool(live and not self._lacks_its_bundle(live))

    def asks_for_a_pod(self, server: Object, seen: int) -> None:
        """`seen` is how many events there were before the server was written."""
        mine, recorder = self._state.owned(server), self._recorder

        def asked() -> bool:
            attempts = recorder.of(events.Admission, seen)
            return any(each.creates_a_pod and each.namespace == namespace_of(mine) for each in attempts) or any(
                each.call_failed and each.resource == "replicasets" for each in attempts
            )

        if not self.pods_of(mine) and dig(mine, "spec", "replicas") != 0:
            self._state.within(_ASKING_SECONDS, asked)

    def endpoints(self, service: Object, count: int = 1, timeout: float | None = None) -> None:
        mine = self._state.owned(service)

        def reached() -> bool:
            slices = [
                each
                for each in self._recorder.every("EndpointSlice")
                if (namespace_of(each), labels_of(each).get(SERVICE_LABEL)) == (namespace_of(mine), name_of(mine))
            ]
            ready = sum(map(object_events.ready_endpoints, slices))
            return ready >= count if count else not ready

        what = f"{describe(mine)} to have {count} endpoints"
        self._state.wait(reached, what, "endpoints", about=mine, timeout=timeout)

    def mutating(self, timeout: float | None = None) -> None:
        injection = self._recorder.injection
        pod = toy.pod(self._state.placeholders, "probe", injection.selector)

        def mutated() -> bool:
            try:
                return injection.is_in(self._state.uncounted_api.create(pod, dry_run=True).obj)
            except Refused:
                return False

        self._state.wait(mutated, "a dry-run pod to come back mutated", "answer", timeout=timeout, poll=0.5)

    def gone(self, obj: Object, reason: events.WaitReason = "deletion", timeout: float | None = None) -> None:
        mine, api = self._state.owned(obj), self._state.api
        what = f"{describe(mine)} to go away"
        self._state.wait(lambda: not api.find(mine), what, reason, about=mine, timeout=timeout, poll=0.25)
        if obj["kind"] in CONFIGURATION_KINDS and group_of(obj) == "admissionregistration.k8s.io":
            configuration_marker.catch_up(self._state, mine)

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
