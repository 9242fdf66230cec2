"""The verbs of a Lab that wait. Each ends the variant as `stuck` if the deadline comes first."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from hookrace import labels
from hookrace.cluster.api import Refused
from hookrace.kube import (
    CONFIGURATION_KINDS,
    SERVICE_LABEL,
    Object,
    describe,
    dig,
    has_condition,
    labels_of,
    name_of,
    namespace_of,
)
from hookrace.lab import marker, toys
from hookrace.lab.issuer import INJECT_FROM, Issuer
from hookrace.lab.rig import Rig
from hookrace.lab.writing import Writing
from hookrace.observe import objects
from hookrace.observe.observer import WATCHED_KINDS
from hookrace.result import Event

T = TypeVar("T")

_GATES: dict[str, Callable[[Object], bool]] = {
    **dict.fromkeys(objects.ROLLOUT_KINDS, objects.is_rolled_out),
    **dict.fromkeys(("Certificate", "Issuer", "ClusterIssuer", "Pod"), lambda obj: has_condition(obj, "Ready")),
    "CustomResourceDefinition": lambda obj: has_condition(obj, "Established"),
    "Namespace": lambda obj: dig(obj, "status", "phase") == "Active",
    "PersistentVolumeClaim": lambda obj: dig(obj, "status", "phase") == "Bound",
}


class Watching(Writing):
    def __init__(self, rig: Rig) -> None:
        super().__init__(rig)
        self._issuer = Issuer(rig)

    @property
    def now(self) -> float:
        """Seconds on the timeline's clock."""
        return self._rig.now

    def set_deadline(self, seconds: float, *, from_now: bool = False, overtime: float = 0) -> None:
        """Allow this long from the install's first write. Past it the variant is stuck, but gets `overtime`."""
        self._rig.deadline = at = round(seconds + (self.now if from_now else 0), 1)
        self._rig.overtime = overtime
        self._rig.record("deadline-set", f"the deadline is {at:g} s", at=at)

    def events(self, kind: str, lane: str = "") -> list[Event]:
        """What the timeline holds so far."""
        recorder = self._rig.recorder
        return [recorder.event(note) for note in list(recorder.notes) if note.kind == kind and lane in ("", note.lane)]

    def wait_until(self, condition: Callable[[], T | None], what: str, *, poll: float | None = None) -> T:
        """Ask after every observed change; or every `poll` seconds, if the condition calls the API."""
        return self._rig.wait(condition, what, poll=poll)

    def wait_for(self, kind: str, lane: str = "", *, count: int = 1) -> None:
        """Wait until the timeline has this many events of a kind."""
        self.wait_until(
            lambda: len(self.events(kind, lane)) >= count, f"{kind} {f'({count} times)' if count > 1 else ''}".strip()
        )

    def wait_ready(self, *objects: Object) -> None:
        """Wait for each rollout to finish, each Certificate to be Ready, and so on. Other kinds pass at once."""
        for obj in objects:
            if obj["kind"] in _GATES:
                self._wait_for_gate(self._rig.owned(obj))

    def wait_in_force(self, configuration: Object, *, with_bundle: bool = False) -> None:
        """Wait until the API server acts on a configuration; if asked, only after its CA bundle was injected."""
        if with_bundle and INJECT_FROM in dig(configuration, "metadata", "annotations", default={}):

            def injected() -> bool:
                live = self._rig.recorder.latest(configuration)
                return bool(live and self._issuer.has_injected(live))

            self.wait_until(injected, f"the CA bundle of {name_of(configuration)}")
        marker.catch_up(self._rig, configuration)
        text = f"{name_of(configuration)} is in force"
        self._rig.record("configuration-in-force", text, "configuration", describe(configuration))

    def wait_for_endpoints(self, service: Object, count: int = 1) -> None:
        """Wait until a Service has at least this many ready endpoints; or none, if `count` is 0."""

        def reached() -> bool:
            slices = [
                each
                for each in self._rig.recorder.every("EndpointSlice")
                if (namespace_of(each), labels_of(each).get(SERVICE_LABEL))
                == (namespace_of(service) or self._rig.namespace, name_of(service))
            ]
            ready = sum(map(objects.ready_endpoints, slices))
            return ready >= count if count else not ready

        self.wait_until(reached, f"{describe(service)} to have {count} endpoints")

    def wait_until_mutating(self) -> None:
        """Wait until a dry-run pod comes back mutated: the only proof that the whole path works."""
        pod = toys.pod(self._rig, "probe")

        def mutated() -> bool:
            try:
                return self._rig.recorder.injection.is_in(self._rig.probe_api.create(pod, dry_run=True).obj)
            except Refused:
                return False

        self.wait_until(mutated, "a dry-run pod to come back mutated", poll=0.5)

    def wait_until_gone(self, *objects: Object) -> None:
        for obj in objects:
            self.wait_until(partial(self._is_gone, obj), f"{describe(obj)} to go away", poll=0.25)
            if obj["kind"] in CONFIGURATION_KINDS:
                marker.catch_up(self._rig, obj)

    def wait_for_rollouts(self) -> None:
        """Wait for every rollout that was applied. The runner does this when the scenario returns."""
        recorder = self._rig.recorder
        for kind in objects.ROLLOUT_KINDS:
            like = {"apiVersion": "apps/v1", "kind": kind}
            for obj in self._rig.api.items(like, f"{labels.LAB}={self._rig.id}"):
                if not dig(obj, "metadata", "deletionTimestamp") and recorder.wants(obj):
                    self._wait_for_gate(obj)

    def observe(self, seconds: float) -> None:
        """Just watch. For showing that something does not happen; to wait for something, use a wait."""
        self._rig.sleep(seconds)

    def _is_gone(self, obj: Object) -> bool:
        return self.get(obj) is None

    def _wait_for_gate(self, obj: Object) -> None:
        passes, what = _GATES[obj["kind"]], f"{describe(obj)} to be ready"
        if obj["kind"] not in WATCHED_KINDS:
            self.wait_until(lambda: passes(self.get(obj) or {}), what, poll=0.1)
            return
        # The watch may still show the object as it was before our last write.
        generation = dig(self.get(obj), "metadata", "generation", default=0)

        def ready() -> bool:
            seen = self._rig.recorder.latest(obj)
            return bool(seen and dig(seen, "metadata", "generation", default=0) >= generation and passes(seen))

        self.wait_until(ready, what)
