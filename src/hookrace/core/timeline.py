"""The finished timeline of one variant: its events in order, and the phases that they fall into."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Self, TypeVar

from hookrace.core import phases
from hookrace.core.events import (
    Admission,
    AdmissionResult,
    Event,
    PhaseClosed,
    PhaseOpening,
    PodCreated,
    TimelineEvent,
    from_stored_event,
)
from hookrace.core.kube import ObjectRef

E = TypeVar("E", bound=TimelineEvent)


class Timeline:
    """Events in chronological order. Iterate to get all events, or call `events` to filter by type."""

    def __init__(self, events: Iterable[TimelineEvent] = ()) -> None:
        """Each event must already have its `index`. Use `numbered` or `from_stored` to assign indexes."""
        self._events = tuple(events)
        self._by_types: dict[tuple[type[TimelineEvent], ...], list[TimelineEvent]] = {}

    @staticmethod
    def numbered(events: Iterable[TimelineEvent]) -> "Timeline":
        """Return a timeline of these events, each with its position as its `index`."""
        return Timeline(event.model_copy(update={"index": index}) for index, event in enumerate(events))

    @staticmethod
    def from_stored(stored: Iterable[Event]) -> "Timeline":
        """Return the timeline that a result or a recording holds."""
        return Timeline(from_stored_event(event, index) for index, event in enumerate(stored))

    def __iter__(self) -> Iterator[TimelineEvent]:
        return iter(self._events)

    def __len__(self) -> int:
        return len(self._events)

    def __getitem__(self, position: int) -> TimelineEvent:
        return self._events[position]

    def events(self, *types: type[E], lane: str = "", about: ObjectRef | None = None, after: float = -inf) -> list[E]:
        """Return the events of these types, optionally limited to one lane (report row), one object or a start time."""
        candidates = self._of_types(types) if about is None else self._by_object.get(about, [])
        return [
            event for event in candidates if isinstance(event, types) and lane in ("", event.lane) and event.t >= after
        ]

    def first(self, *types: type[E], lane: str = "", about: ObjectRef | None = None, after: float = -inf) -> E | None:
        """Return the first event that `events` would return."""
        matching = self.events(*types, lane=lane, about=about, after=after)
        return matching[0] if matching else None

    def last(self, *types: type[E], lane: str = "", about: ObjectRef | None = None) -> E | None:
        """Return the last event that `events` would return."""
        matching = self.events(*types, lane=lane, about=about)
        return matching[-1] if matching else None

    def only(self, is_kept: Callable[[TimelineEvent], bool]) -> Self:
        """Return a timeline of the events for which `is_kept` is true. Each event keeps its original index."""
        return type(self)(filter(is_kept, self._events))

    def phase(self, name: str) -> "TimelinePhase | None":
        """Return the first phase of this name, or None if there was none."""
        return self._phases.get(name)

    @property
    def targeted_release(self) -> str:
        """Return the name of the single release that was stopped, upgraded or removed.

        The name is empty if the scenario acted on all releases, or on none.
        """
        return next((opening.release for opening in self.events(PhaseOpening) if opening.release), "")

    @property
    def first_disruption_time(self) -> float:
        """Return when the scenario first made a webhook server unavailable, or infinity if it never did."""
        disruptions = [phase for name, phase in self._phases.items() if name not in phases.SERVERS_STAY_AVAILABLE]
        return min((phase.t for phase in disruptions), default=inf)

    def requests(self, *results: AdmissionResult, diagnostic: bool = False) -> list[Admission]:
        """Return the requests with one of these results.

        With `diagnostic`, return hookrace's diagnostic ones instead.
        """
        return [
            request for request in self.events(Admission) if request.result in results and request.probe == diagnostic
        ]

    def pod_creates(self, *results: AdmissionResult) -> list[Admission]:
        """Return the pod creation requests that had one of these results."""
        return [request for request in self.requests(*results) if request.creates_a_pod]

    def is_pod_of(self, event: TimelineEvent, workload: ObjectRef) -> bool:
        """Return True if the event is about a pod of this workload."""
        return event.namespace == workload.namespace and self._pod_owners.get(event.ref) == str(workload)

    def _of_types(self, types: tuple[type[TimelineEvent], ...]) -> list[TimelineEvent]:
        if types not in self._by_types:
            self._by_types[types] = [event for event in self._events if isinstance(event, types)]
        return self._by_types[types]

    @cached_property
    def _by_object(self) -> dict[ObjectRef, list[TimelineEvent]]:
        by_object = defaultdict(list)
        for event in self._events:
            by_object[event.ref].append(event)
        return by_object

    @cached_property
    def _pod_owners(self) -> dict[ObjectRef, str]:
        return {pod.ref: pod.owner for pod in self.events(PodCreated)}

    @cached_property
    def _phases(self) -> dict[str, "TimelinePhase"]:
        by_name: dict[str, TimelinePhase] = {}
        for opening in self.events(PhaseOpening):
            if opening.phase and opening.phase not in by_name:
                by_name[opening.phase] = TimelinePhase(opening, self._end_of_phase(opening), self)
        return by_name

    def _end_of_phase(self, opening: PhaseOpening) -> float:
        for closing in self.events(PhaseClosed):
            if closing.phase == opening.phase and closing.index > opening.index:
                return closing.index
        return inf


@dataclass(frozen=True)
class TimelinePhase:
    """A named part of a timeline. Phases may overlap: a phase that is never closed lasts to the end of the timeline."""

    opening: PhaseOpening  # cite this as evidence that the phase began
    end_index: float  # the index of the PhaseClosed event, or infinity if the phase was never closed
    timeline: Timeline

    @property
    def t(self) -> float:
        return self.opening.t

    @property
    def index(self) -> int:
        return self.opening.index

    @property
    def release(self) -> str:
        return self.opening.release

    def __contains__(self, event: TimelineEvent) -> bool:
        return self.index <= event.index < self.end_index

    def events(self, *types: type[E], lane: str = "", about: ObjectRef | None = None) -> list[E]:
        """Return the events of these types that happened during the phase."""
        return [event for event in self.timeline.events(*types, lane=lane, about=about) if event in self]


def event_indexes(evidence: Iterable[TimelineEvent | None]) -> list[int]:
    """Return the positions by which a cause or a finding cites these events."""
    return sorted({event.index for event in evidence if event})


def first_and_last(series: Sequence[E]) -> list[E]:
    """Return the first and last event, which are enough to cite a long series as evidence."""
    return [*series[:1], *series[-1:]]
