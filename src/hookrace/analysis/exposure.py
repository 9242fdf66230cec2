"""The spans in which a webhook was registered and could not answer."""

from collections.abc import Iterator

from hookrace.analysis.timeline import Timeline
from hookrace.core import events
from hookrace.core.kube import ObjectRef
from hookrace.core.result import Window


def windows(timeline: Timeline) -> list[Window]:
    merged: list[Window] = []
    for start, end in sorted([*_by_state(timeline), *_by_failed_calls(timeline)]):
        if merged and start <= merged[-1].end:
            merged[-1].end = max(merged[-1].end, end)
        elif end > start:
            merged.append(Window(start=start, end=end))
    return merged


def _by_state(timeline: Timeline) -> Iterator[tuple[float, float]]:
    registered: dict[ObjectRef, set[str]] = {}  # configuration: the Services it calls
    trusting: set[ObjectRef] = set()
    serving: set[str] = set()
    # Only the toy says when it listens. Any other server is taken at its readiness probe's word.
    listening = not timeline.of(events.ServerStarted)
    since = None
    for event in timeline.events:
        match event:
            case events.ConfigurationWritten():
                registered[event.ref] = {each.service for each in event.webhooks if each.service}
            case events.ConfigurationDeleted():
                registered.pop(event.ref, None)
            case events.CaInjected():
                trusting.add(event.ref)
            case events.CaRemoved():
                trusting.discard(event.ref)
            case events.Endpoints(ready=0):
                serving.discard(event.service)
            case events.Endpoints():
                serving.add(event.service)
            case events.Listening():
                listening = True
        exposed = any(not (listening and name in trusting and calls <= serving) for name, calls in registered.items())
        if exposed and since is None:
            since = event.t
        elif not exposed and since is not None:
            yield since, event.t
            since = None
    if since is not None:
        yield since, timeline.events[-1].t


def _by_failed_calls(timeline: Timeline) -> Iterator[tuple[float, float]]:
    """Some faults, such as a wrong name in the certificate, show only when the webhook is called."""
    since = None
    for attempt in timeline.of(events.Admission):
        if attempt.call_failed:
            since = attempt.t - attempt.seconds if since is None else since
            yield since, attempt.t
        elif attempt.webhook:
            since = None
