"""Questions that are asked of a timeline."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TypeVar

from hookrace.core import events
from hookrace.core.events import AdmissionResult, Observed
from hookrace.core.kube import ObjectRef
from hookrace.core.result import Cause, Event

E = TypeVar("E", bound=Observed)

CALL_FAILED: tuple[AdmissionResult, ...] = ("refused", "failed-open")
NOT_ADMITTED: tuple[AdmissionResult, ...] = ("refused", "denied", "invalid", "conflict", "forbidden")
_EVER = float("-inf")


class Timeline:
    def __init__(self, recorded: Sequence[Event]) -> None:
        self._hold([events.typed(each) for each in recorded])
        for index, event in enumerate(self.events):
            event.index = index

    def only(self, is_kept: Callable[[Observed], bool]) -> "Timeline":
        """Each event keeps its index."""
        part = Timeline([])
        part._hold([each for each in self.events if is_kept(each)])
        return part

    def _hold(self, held: list[Observed]) -> None:
        self.events = held
        self._by_kind: dict[str, list[Observed]] = defaultdict(list)
        for event in held:
            self._by_kind[event.kind].append(event)

    def is_pod_of(self, event: Observed, workload: ObjectRef) -> bool:
        return event.namespace == workload.namespace and self._owners.get(event.ref) == str(workload)

    @cached_property
    def _owners(self) -> dict[ObjectRef, str]:
        return {each.ref: each.owner for each in self.of(events.PodCreated)}

    def of(self, model: type[E], *, lane: str = "", about: ObjectRef | None = None, after: float = _EVER) -> list[E]:
        return [
            event
            for event in self._by_kind[model.kind]
            if isinstance(event, model)
            and lane in ("", event.lane)
            and (about is None or about == event.ref)
            and event.t >= after
        ]

    def first(
        self, model: type[E], *, lane: str = "", about: ObjectRef | None = None, after: float = _EVER
    ) -> E | None:
        return next(iter(self.of(model, lane=lane, about=about, after=after)), None)

    def action(self, verb: str) -> events.Action | None:
        return next((each for each in self.of(events.Action) if each.verb == verb), None)

    @property
    def focus(self) -> str:
        """The one release that was stopped, upgraded or removed. Empty if all were, or none."""
        return next((each.release for each in self.of(events.Action) if each.release), "")

    @property
    def disrupted(self) -> float:
        """When the scenario first took a server away."""
        verbs = ("stop", "hang", "uninstall", "reboot", "lose")
        return min((each.t for each in self.of(events.Action) if each.verb in verbs), default=float("inf"))

    def requests(self, *results: AdmissionResult, uncounted: bool = False) -> list[events.Admission]:
        return [each for each in self.of(events.Admission) if each.result in results and each.probe == uncounted]

    def pod_creates(self, *results: AdmissionResult) -> list[events.Admission]:
        return [each for each in self.requests(*results) if each.creates_a_pod]

    def workload_writes(self, *results: AdmissionResult) -> list[events.Admission]:
        """Those of an install's workload, apart from its pods."""
        return [each for each in self.requests(*results) if each.workload]

    @cached_property
    def unmutated_pods(self) -> list[events.PodCreated]:
        return [each for each in self.of(events.PodCreated) if each.missing]

    @cached_property
    def unmutated_writes(self) -> list[events.Admission]:
        return [each for each in self.of(events.Admission) if each.missing]

    @cached_property
    def rollouts(self) -> list[Observed]:
        """The last word on the workload's writes, and on each rollout that still exists and has pods to run."""
        changes = (events.RolloutChange, events.RolloutDeleted)
        last = {each.ref: each for each in self.events if isinstance(each, changes)}
        running = [each for each in last.values() if isinstance(each, events.RolloutChange) and each.replicas]
        writes = [each for each in self.events if isinstance(each, events.WorkloadStarted | events.WorkloadWritten)]
        return [*running, *writes[-1:]]

    def unfinished(self, lane: str = "") -> list[Observed]:
        begun = (events.RolloutStarted, events.WorkloadStarted)
        return [each for each in self.rollouts if isinstance(each, begun) and lane in ("", each.lane)]


def cause(name: str, summary: str, fix: str, evidence: Iterable[Observed | None], chain: Iterable[str] = ()) -> Cause:
    return Cause(id=name, summary=summary, fix=fix, chain=list(chain), evidence=indexes(evidence))


def indexes(evidence: Iterable[Observed | None]) -> list[int]:
    return sorted({event.index for event in evidence if event})


def ends(run: Sequence[E]) -> list[E]:
    """The first and last of a long run stand for it as evidence."""
    return [*run[:1], *run[-1:]]


def times(count: int) -> str:
    return "once" if count == 1 else f"{count} times"
