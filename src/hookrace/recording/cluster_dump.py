"""Collects the debugging files for a variant: outlines of its objects, its Kubernetes Events and container logs."""

import json

from hookrace.core.kube import Object, dig
from hookrace.privacy import PrivateValues, outline_of
from hookrace.privacy.redaction import OBJECTS_FILE
from hookrace.recording.recorder import Recorder


def private_values(recorder: Recorder) -> PrivateValues:
    """Return the secret values, which must be redacted, in all objects that the variant has seen or written."""
    return PrivateValues.of_objects([*_objects(recorder), *recorder.objects_with_secrets])


def files(recorder: Recorder) -> dict[str, str]:
    """Return the text of each file to save, by its name. The messages and logs in them are not yet redacted."""
    outlines = [outline_of(obj, hide=str) for obj in _objects(recorder)]
    event_lines = sorted(map(_event_line, recorder.objects_of_kind("Event")))
    texts = {OBJECTS_FILE: json.dumps(outlines), "events.txt": "\n".join(event_lines)}
    for (pod, container), log in list(recorder.logs.items()):
        name = f"logs/{pod.name}/{container}.log"
        if name in texts:  # a pod in another namespace has the same name
            name = f"logs/{pod.namespace}/{pod.name}/{container}.log"
        texts[name] = log
    return texts


def _objects(recorder: Recorder) -> list[Object]:
    return [obj for obj in recorder.objects_of_kind() if obj["kind"] != "Event"]


def _event_line(event: Object) -> str:
    involved = f"{dig(event, 'involvedObject', 'kind')}/{dig(event, 'involvedObject', 'name')}"
    time = event.get("lastTimestamp") or event.get("eventTime")
    count = event.get("count", 1)
    return f"{time} {event.get('type')} {event.get('reason')} {involved} x{count}: {event.get('message')}"
