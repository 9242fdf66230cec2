"""Converts recorded events to the form that scenarios see."""

from collections.abc import Iterable

from hookrace.core.events import TimelineEvent, class_of_kind
from hookrace.core.result import Event
from hookrace.driver.scope import LabScope
from hookrace.recording.recorder import Recorder


class EventView:
    """Gives a scenario events in their stored form: timed from the timeline's start, with the original object names."""

    def __init__(self, scope: LabScope, recorder: Recorder) -> None:
        self._scope = scope
        self._recorder = recorder

    def recorded_events(self, kind: str, lane: str) -> list[TimelineEvent]:
        """Return the events of a kind in one lane (row of the timeline), or in all lanes if `lane` is empty."""
        return [event for event in self._recorder.events(class_of_kind(kind)) if lane in ("", event.lane)]

    def to_stored_events(self, events: Iterable[TimelineEvent]) -> list[Event]:
        return [self._recorder.to_stored_event(event, self._scope.renaming.without_prefix) for event in events]
