"""Questions that are asked of a timeline."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from hookrace.result import Cause, Event

CALL_FAILED = ("refused", "failed-open")
NOT_ADMITTED = ("refused", "denied", "invalid", "conflict", "forbidden")


class Timeline:
    def __init__(self, events: Sequence[Event]) -> None:
        self.events = events
        self._index = {id(event): index for index, event in enumerate(events)}
        self._by_kind: dict[str, list[Event]] = defaultdict(list)
        for event in events:
            self._by_kind[event.kind].append(event)

    def of(self, kind: str, *, lane: str = "", subject: str = "", after: float = float("-inf")) -> list[Event]:
        return [
            event
            for event in self._by_kind[kind]
            if lane in ("", event.lane) and subject in ("", event.subject) and event.t >= after
        ]

    def first(self, kind: str, *, lane: str = "", subject: str = "", after: float = float("-inf")) -> Event | None:
        return next(iter(self.of(kind, lane=lane, subject=subject, after=after)), None)

    def requests(self, *results: str, probes: bool = False) -> list[Event]:
        return [
            each for each in self.of("admission") if each.data["result"] in results and each.data["probe"] == probes
        ]

    def pod_creates(self, *results: str) -> list[Event]:
        real = [each for each in self.requests(*results) if not each.data["dry_run"]]
        return [each for each in real if (each.data["verb"], each.data["resource"]) == ("create", "pods")]

    @cached_property
    def unmutated_pods(self) -> list[Event]:
        return [each for each in self.of("pod-created") if each.data["missing"]]

    @cached_property
    def rollouts(self) -> list[Event]:
        """The last word on each rollout that still exists and has pods to run."""
        kinds = ("rollout-started", "rollout-complete", "rollout-deleted")
        last = {(each.lane, each.subject): each for each in self.events if each.kind in kinds}
        return [each for each in last.values() if each.data.get("replicas")]

    def unfinished(self, lane: str = "") -> list[Event]:
        return [each for each in self.rollouts if each.kind == "rollout-started" and lane in ("", each.lane)]

    def cause(
        self, name: str, summary: str, fix: str, evidence: Iterable[Event | None], chain: Iterable[str] = ()
    ) -> Cause:
        return Cause(id=name, summary=summary, fix=fix, chain=list(chain), evidence=self.indexes(evidence))

    def indexes(self, events: Iterable[Event | None]) -> list[int]:
        return sorted({self._index[id(event)] for event in events if event})


def ends(events: Sequence[Event]) -> list[Event]:
    """The first and last of a long run stand for it as evidence."""
    return [*events[:1], *events[-1:]]


def times(count: int) -> str:
    return "once" if count == 1 else f"{count} times"
