"""What is kept of a variant: the outline of its objects, and its texts without the input's private values."""

import json
from functools import cache
from typing import Any

from hookrace.kube import Object, dig
from hookrace.observe.recorder import Recorder
from hookrace.privacy import PrivateValues, outline_of
from hookrace.result import Outcome

# An event's other fields hold names, numbers and words of hookrace's own.
_QUOTING = {"log", "error", "message", "obj"}


def private_values(recorder: Recorder) -> PrivateValues:
    live = [each for each in recorder.every() if each["kind"] != "Event"]
    return PrivateValues.of_objects([*live, *recorder.sensitive])


def redacted(outcome: Outcome, private: PrivateValues) -> Outcome:
    """Once it has been judged, since a cause may rest on any word of a log."""
    hide = cache(private.hide)

    def hidden(value: Any) -> Any:
        if isinstance(value, list):
            return [hidden(each) for each in value]
        return hide(value) if isinstance(value, str) else value

    def hidden_in(model: Any, *fields: str) -> Any:
        return model and model.model_copy(update={each: hidden(getattr(model, each)) for each in fields})

    timeline = [hidden_in(each, "text") for each in outcome.timeline]
    for event in timeline:
        event.data = {key: hidden(each) if key in _QUOTING else each for key, each in event.data.items()}
    parts = {
        "timeline": timeline,
        "cause": hidden_in(outcome.cause, "summary", "chain"),
        "restarts": [hidden_in(each, "log") for each in outcome.restarts],
        "writes": [hidden_in(each, "message") for each in outcome.writes],
    }
    return outcome.model_copy(update=parts)


def files(recorder: Recorder, private: PrivateValues) -> dict[str, str]:
    objects = [outline_of(obj, private.hide) for obj in recorder.every() if obj["kind"] != "Event"]
    events = sorted(map(_event_line, recorder.every("Event")))
    saved = {"objects.json": json.dumps(objects, indent=1), "events.txt": private.hide("\n".join(events))}
    for (pod, container), log in list(recorder.logs.items()):
        name = f"logs/{pod.name}/{container}.log"
        if name in saved:
            name = f"logs/{pod.namespace}/{pod.name}/{container}.log"
        saved[name] = private.hide(log)
    return saved


def _event_line(event: Object) -> str:
    about = f"{dig(event, 'involvedObject', 'kind')}/{dig(event, 'involvedObject', 'name')}"
    when = event.get("lastTimestamp") or event.get("eventTime")
    return f"{when} {event.get('type')} {event.get('reason')} {about} x{event.get('count', 1)}: {event.get('message')}"
