"""What is kept of a variant's cluster: the outline of its objects, its events and its logs."""

import json

from hookrace.core.kube import Object, dig
from hookrace.privacy import PrivateValues, outline_of
from hookrace.privacy.redaction import OBJECTS_FILE
from hookrace.recording.recorder import Recorder


def private_values(recorder: Recorder) -> PrivateValues:
    live = [each for each in recorder.every() if each["kind"] != "Event"]
    return PrivateValues.of_objects([*live, *recorder.sensitive])


def files(recorder: Recorder) -> dict[str, str]:
    """Their messages are not yet redacted."""
    objects = [outline_of(obj, str) for obj in recorder.every() if obj["kind"] != "Event"]
    events = sorted(map(_event_line, recorder.every("Event")))
    saved = {OBJECTS_FILE: json.dumps(objects), "events.txt": "\n".join(events)}
    for (pod, container), log in list(recorder.logs.items()):
        name = f"logs/{pod.name}/{container}.log"
        if name in saved:
            name = f"logs/{pod.namespace}/{pod.name}/{container}.log"
        saved[name] = log
    return saved


def _event_line(event: Object) -> str:
    about = f"{dig(event, 'involvedObject', 'kind')}/{dig(event, 'involvedObject', 'name')}"
    when = event.get("lastTimestamp") or event.get("eventTime")
    return f"{when} {event.get('type')} {event.get('reason')} {about} x{event.get('count', 1)}: {event.get('message')}"
