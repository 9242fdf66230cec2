"""Stores an object in each served version of a converted kind, reads it in the others, and sees what comes back."""

from collections.abc import Iterator

from hookrace.cluster.api import Refused
from hookrace.core import events
from hookrace.core.kube import Object, describe, name_of, version_of
from hookrace.driver.state import LabState
from hookrace.install.installable import Installable
from hookrace.install.probes import Probe
from hookrace.lab.prober import Prober
from hookrace.manifests.manifest import Webhook

_NOT_CONTENT = ("apiVersion", "kind", "metadata", "status")
_CONFLICT = 409
_TRIES = 5  # its operator may be writing the object too


class Conversions:
    """The objects stay, so that an outage and an upgrade meet them."""

    def __init__(self, state: LabState, install: Installable, prober: Prober) -> None:
        self._state, self._api, self._install, self._prober = state, state.uncounted_api, install, prober

    def try_each(self) -> None:
        for webhook in (each for each in self._install.webhooks if each.converts):
            if webhook.key not in self._prober.broken:
                self._try(webhook)

    def _try(self, webhook: Webhook) -> None:
        spec = webhook.configuration.obj["spec"]
        kind = (self._install.prefix + spec["group"], spec["names"]["kind"])
        travellers = [each for each in self._install.probes.travellers if each.kind == kind]
        versions = [version_of(each.obj) for each in travellers]
        stored_as = next(each["name"] for each in spec["versions"] if each.get("storage"))
        is_real = any(each.real and webhook.key in each.webhooks for each in self._install.servers)
        for traveller in travellers:
            try:
                if found := self._store(webhook, traveller):
                    sent, is_as_sent = found
                    readings = {each: self._api.get(_in(each, sent)) for each in versions}
                    self._note_read(webhook, sent)
                    if is_real:
                        self._send_round(webhook, sent, readings, stored_as if is_as_sent else "")
            except Refused as refusal:
                if webhook.key in self._install.blamed_for(refusal.message):
                    return self._fails(webhook, refusal.message)
                self._not_tried(traveller, refusal.message)
        return None

    def _store(self, webhook: Webhook, traveller: Probe) -> tuple[Object, bool] | None:
        """The object, and whether it is new and no mutating webhook has changed it."""
        problems = []
        for form in (traveller.obj, *traveller.alternatives):
            if self._api.find(sent := self._prober.as_sent(form)):
                return sent, False
            seen = len(self._state.recorder.observed)
            if not (problem := self._prober.create(form)):
                return sent, not self._was_mutated(sent, seen)
            problems.append(problem)
        # One that it does convert shows that it only turned a made-up object down.
        if all(webhook.key in self._install.blamed_for(each) for each in problems):
            raise Refused(500, "InternalError", problems[0])
        self._not_tried(traveller, problems[0])
        return None

    def _send_round(self, webhook: Webhook, sent: Object, readings: dict[str, Object], stored_as: str) -> None:
        """`stored_as` is empty where the first reading may differ from what was sent for another reason."""
        home = version_of(sent)
        written, kept = _leaves(sent), _leaves(readings[home])
        if stored_as not in ("", home) and (lost := [each for each in written if each not in kept]):
            return self._loses(webhook, sent, stored_as, lost)
        kept = {path: value for path, value in kept.items() if path in written}
        for version in (each for each in readings if each != home):
            seen = len(self._state.recorder.observed)
            self._write_back(_in(version, sent))
            now = _leaves(self._api.get(sent))
            if self._was_mutated(sent, seen):
                kept = {path: value for path, value in now.items() if path in written}
            elif lost := [path for path, value in kept.items() if now.get(path) != value]:
                return self._loses(webhook, sent, version, lost)
        return None

    def _write_back(self, obj: Object) -> None:
        """As a client of that version does: it reads the whole object, and writes all of it."""
        for left in reversed(range(_TRIES)):
            live = self._api.get(obj)
            live["metadata"].setdefault("annotations", {})["hookrace.dev/written-in"] = version_of(obj)
            try:
                self._api.update(live, manager="hookrace")
            except Refused as refusal:
                if refusal.code != _CONFLICT or not left:
                    raise
            else:
                return

    def _note_read(self, webhook: Webhook, obj: Object) -> None:
        """A real validator may deny all writes in the other versions, and then only a read reaches the conversion."""
        if webhook.key not in self._prober.witnesses:
            label = f"read {obj['kind']} in each served version"
            text = f"{webhook.name} answered a call for: {label}"
            self._state.record(events.WebhookExercised(lane="webhook", text=text, key=webhook.key, label=label))

    def _was_mutated(self, obj: Object, seen: int) -> bool:
        self._state.observer.audit.catch_up()
        return any(
            each.mutated and each.name == name_of(obj) for each in self._state.recorder.of(events.Admission, seen)
        )

    def _fails(self, webhook: Webhook, error: str) -> None:
        text = f"{webhook.name} fails: {error}"
        self._state.record(events.CallsFail(lane="webhook", text=text, bad=True, key=webhook.key, error=error))
        self._prober.broken.add(webhook.key)

    def _loses(self, webhook: Webhook, obj: Object, by_way_of: str, fields: list[str]) -> None:
        text = f"{describe(obj)} loses {fields[0]} on its way from {version_of(obj)} to {by_way_of} and back"
        trip = {"written_in": version_of(obj), "by_way_of": by_way_of, "fields": fields}
        self._state.record(
            events.ConversionLoses.model_validate(
                {"lane": "webhook", "text": text, "bad": True, "key": webhook.key} | trip
            )
        )

    def _not_tried(self, traveller: Probe, error: str) -> None:
        what = f"the conversion of {traveller.obj['kind']} {version_of(traveller.obj)}"
        text = f"No object could be sent through {what}. Give one with --probe. The API server said: {error}"
        self._state.record(events.NotTried(text=text, what=what, why="no object could be stored"))


def _in(version: str, obj: Object) -> Object:
    return obj | {"apiVersion": f"{obj['apiVersion'].rpartition('/')[0]}/{version}"}


def _leaves(obj: Object) -> dict[str, object]:
    return dict(leaf for key, each in obj.items() if key not in _NOT_CONTENT for leaf in _below(each, key))


def _below(value: object, path: str) -> Iterator[tuple[str, object]]:
    """Go leaves out what is empty, so that is no loss."""
    if isinstance(value, dict):
        yield from (leaf for key, each in value.items() for leaf in _below(each, f"{path}.{key}"))
    elif isinstance(value, list):
        yield from (leaf for at, each in enumerate(value) for leaf in _below(each, f"{path}[{at}]"))
    elif value:
        yield path, value
