"""Shows recorded events to a scenario."""

from collections.abc import Iterable

from hookrace.core.events import Observed, model_of
from hookrace.core.result import Event
from hookrace.driver.scope import LabScope
from hookrace.recording.recorder import Recorder


class EventView:
    """A scenario sees events as a result stores them: on the timeline's clock, and under the names in its files."""

    def __init__(self, scope: LabScope, recorder: Recorder) -> None:
        self._scope = scope
        self._recorder = recorder

    def recorded(self, kind: str, lane: str) -> list[Observed]:
        """Return the events of a kind in one lane or, if `lane` is empty, in all lanes."""
        return [event for event in self._recorder.events(model_of(kind)) if lane in ("", event.lane)]

    def as_public(self, events: Iterable[Observed]) -> list[Event]:
        return [self._recorder.as_stored(event, self._scope.renaming.original) for event in events]
