"""A variant's objects, events and logs as files, with nothing secret in them or in its timeline."""

import base64
import json
import re
from typing import Any

from hookrace.kube import Object, dig
from hookrace.observe.recorder import Recorder
from hookrace.result import Event, Outcome

HIDDEN = "[redacted]"
_SECRET_SHAPES = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)"
    r"|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"  # a JSON Web Token
    r"|(?<=Bearer )[\w.~+/=-]{8,}"
)
_SECRET_NAMES = re.compile("password|passwd|secret|token|credential|key", re.IGNORECASE)
_SHORTEST_SECRET = 8  # shorter values, such as "true", would blank out ordinary text


class Redactor:
    def __init__(self, secrets: list[Object]) -> None:
        encoded = [value for secret in secrets for value in dig(secret, "data", default={}).values()]
        lines = [line for value in encoded for line in base64.b64decode(value).decode(errors="replace").splitlines()]
        values = {each.strip() for each in encoded + lines if not each.startswith("-----")}
        self._values = sorted((each for each in values if len(each) >= _SHORTEST_SECRET), key=len, reverse=True)

    def text(self, text: str) -> str:
        text = _SECRET_SHAPES.sub(HIDDEN, text)
        for value in self._values:
            text = text.replace(value, HIDDEN)
        return text

    def outcome(self, outcome: Outcome) -> Outcome:
        """Redact once it has been judged. A Secret's value may be part of a name that the judging needs."""
        quoting = outcome.model_dump(include={"restarts", "writes", "racy", "skipped", "distortions"})
        cause = outcome.cause and outcome.cause.model_dump()
        redacted = self.value(quoting) | {
            "cause": cause and self.value(cause) | {"id": cause["id"]},
            "timeline": [self._event(each) for each in outcome.timeline],
        }
        return Outcome.model_validate(dict(outcome) | redacted)

    def _event(self, event: Event) -> Event:
        data = {key: self.value(event.data[key]) for key in event.data.keys() & {"log", "error", "message"}}
        return event.model_copy(update={"text": self.text(event.text), "data": event.data | data})

    def value(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.value(each) for each in value]
        if not isinstance(value, dict):
            return self.text(value) if isinstance(value, str) else value
        if "value" in value and _SECRET_NAMES.search(str(value.get("name"))):  # an environment variable
            return value | {"value": HIDDEN}
        omitted = ("managedFields", "kubectl.kubernetes.io/last-applied-configuration")
        return {key: self.value(each) for key, each in value.items() if key not in omitted}


def files(recorder: Recorder, redactor: Redactor) -> dict[str, str]:
    objects = [_without_secrets(obj) for obj in recorder.every() if obj["kind"] != "Event"]
    events = sorted(map(_event_line, recorder.every("Event")))
    saved = {
        "objects.json": json.dumps(redactor.value(objects), indent=1),
        "events.txt": redactor.text("\n".join(events)),
    }
    for (pod, container), log in list(recorder.logs.items()):
        name = f"logs/{pod.name}/{container}.log"
        if name in saved:
            name = f"logs/{pod.namespace}/{pod.name}/{container}.log"
        saved[name] = redactor.text(log)
    return saved


def _without_secrets(obj: Object) -> Object:
    if obj["kind"] != "Secret":
        return obj
    # Tools copy a Secret's values into its annotations.
    metadata = {key: value for key, value in obj["metadata"].items() if key != "annotations"}
    return obj | {"metadata": metadata, "data": dict.fromkeys(obj.get("data", {}), HIDDEN)}


def _event_line(event: Object) -> str:
    about = f"{dig(event, 'involvedObject', 'kind')}/{dig(event, 'involvedObject', 'name')}"
    when = event.get("lastTimestamp") or event.get("eventTime")
    return f"{when} {event.get('type')} {event.get('reason')} {about} x{event.get('count', 1)}: {event.get('message')}"
