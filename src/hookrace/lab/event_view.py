"""Converts recorded events to the form that scenarios see."""

from collections.abc import Iterable

from hookrace.core.events import Observed, model_of
from hookrace.core.result import Event
from hookrace.driver.scope import LabScope
from hookrace.recording.recorder import Recorder


class EventView:
    """Gives a scenario events in their stored form: timed from the timeline's start, with the original object names."""

    def __init__(self, scope: LabScope, recorder: Recorder) -> None:
        self._scope = scope
        self._recorder = recorder

    def recorded(self, kind: str, lane: str) -> list[Observed]:
        """Return the events of a kind in one lane (row of the timeline), or in all lanes if `lane` is empty."""
        return [event for event in self._recorder.events(model_of(kind)) if lane in ("", event.lane)]

    def as_public(self, events: Iterable[Observed]) -> list[Event]:
        return [self._recorder.as_stored(event, self._scope.renaming.original) for event in events]
