"""Superseded by core.timeline."""

from collections.abc import Callable, Sequence
from math import inf
from typing import Any, TypeVar

from hookrace.core import events
from hookrace.core import timeline as core
from hookrace.core.events import CALL_FAILED, Event, Observed
from hookrace.core.kube import ObjectRef
from hookrace.core.plural import times
from hookrace.core.timeline import first_and_last as ends
from hookrace.core.timeline import indexes

__all__ = ["CALL_FAILED", "Timeline", "ends", "indexes", "times"]
E = TypeVar("E", bound=Observed)


class _Events(list[Observed]):
    def __call__(self, *types: Any, **options: Any) -> Any:
        return core.Timeline(self).events(*types, **options)


class Timeline(core.Timeline):
    events: Any

    def __init__(self, recorded: Sequence[Any]) -> None:
        super().__init__(events.typed(e, i) if isinstance(e, Event) else e for i, e in enumerate(recorded))
        self.events = _Events(self)

    def only(self, is_kept: Callable[[Observed], bool]) -> "Timeline":
        return Timeline(list(filter(is_kept, self)))

    def of(self, model: type[E], *, lane: str = "", about: ObjectRef | None = None, after: float = -inf) -> list[E]:
        return super().events(model, lane=lane, about=about, after=after)

    def action(self, verb: str) -> "_Action | None":
        return next((each for each in self.of(_Action) if each.verb == verb), None)


_Action = events.Action
