"""The spans in which a webhook was registered and could not answer."""

from collections.abc import Iterator

from hookrace.outcome.timeline import CALL_FAILED, Timeline
from hookrace.result import Window


def windows(timeline: Timeline) -> list[Window]:
    merged: list[Window] = []
    for start, end in sorted([*_by_state(timeline), *_by_failed_calls(timeline)]):
        if merged and start <= merged[-1].end:
            merged[-1].end = max(merged[-1].end, end)
        elif end > start:
            merged.append(Window(start=start, end=end))
    return merged


def _by_state(timeline: Timeline) -> Iterator[tuple[float, float]]:
    registered: dict[str, set[str]] = {}  # configuration: the Services it calls
    trusting: set[str] = set()
    serving: set[str] = set()
    # Only the toy says when it listens. Any other server is taken at its readiness probe's word.
    listening = not timeline.of("server-started")
    since = None
    for event in timeline.events:
        match event.kind:
            case "configuration-written":
                registered[event.subject] = {each["service"] for each in event.data["webhooks"] if each["service"]}
            case "configuration-deleted":
                registered.pop(event.subject, None)
            case "ca-injected":
                trusting.add(event.subject)
            case "ca-removed":
                trusting.discard(event.subject)
            case "endpoints":
                (serving.add if event.data["ready"] else serving.discard)(event.data["service"])
            case "listening":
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
    for attempt in timeline.of("admission"):
        if attempt.data["result"] in CALL_FAILED:
            since = attempt.t - attempt.data["seconds"] if since is None else since
            yield since, attempt.t
        elif attempt.data["webhook"]:
            since = None
