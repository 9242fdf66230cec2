"""One variant's view of the cluster: its objects as last seen, and what has happened to them."""

import threading
import time
from collections.abc import Iterable

from hookrace import labels
from hookrace.kube import CONFIGURATION_KINDS, Object, dig, labels_of, name_of, namespace_of
from hookrace.observe import configurations, objects, pods
from hookrace.observe.note import Note
from hookrace.result import Event, Lane

Key = tuple[str, str, str]


def key_of(obj: Object) -> Key:
    return obj["kind"], namespace_of(obj), name_of(obj)


class Recorder:
    def __init__(self, lab_id: str, namespaces: dict[str, Lane], *, whole_cluster: bool) -> None:
        self.id, self.namespaces, self.whole_cluster = lab_id, namespaces, whole_cluster
        self.injection = pods.Injection()
        self.zero = time.time()
        self.notes: list[Note] = []
        self.logs: dict[str, str] = {}
        self.secrets: list[Object] = []  # every version, so that none of them reaches a report
        self._objects: dict[Key, Object] = {}
        self._changed = threading.Condition()
        self.revision = 0

    def wants(self, obj: Object) -> bool:
        if labels.MARKER in labels_of(obj):
            return False
        namespace = name_of(obj) if obj["kind"] == "Namespace" else namespace_of(obj)
        if namespace:
            return namespace in self.namespaces
        return self.whole_cluster or labels_of(obj).get(labels.LAB) == self.id

    def wants_request(self, entry: Object) -> bool:
        mine = entry.get("userAgent", "").endswith(f"/{self.id}")
        return mine or self.whole_cluster or dig(entry, "objectRef", "namespace") in self.namespaces

    def lane_of(self, obj: Object) -> Lane:
        if labels_of(obj).get(labels.ROLE) == "webhook":
            return "webhook"
        return self.namespaces.get(namespace_of(obj) or name_of(obj), "workload")

    def see(self, obj: Object, *, gone: bool) -> list[Note]:
        old, lane = self._objects.get(key_of(obj)), self.lane_of(obj)
        notes: Iterable[Note] = ()
        if obj["kind"] == "Pod":
            notes = pods.changes(old, obj, lane, self.injection)
        elif obj["kind"] in CONFIGURATION_KINDS:
            notes = configurations.changes(old, obj)
        elif obj["kind"] in objects.CHANGES:
            notes = objects.CHANGES[obj["kind"]](old, obj, lane)
        if obj["kind"] == "Secret":
            self.secrets.append(obj)
        notes = [*notes, *(objects.deletion(obj, lane) if gone else ())]
        with self._changed:
            if gone:
                self._objects.pop(key_of(obj), None)
            else:
                self._objects[key_of(obj)] = obj
            self.add(*notes)
        return notes

    def add(self, *notes: Note) -> None:
        with self._changed:
            self.notes += notes
            self.revision += 1
            self._changed.notify_all()

    def latest(self, obj: Object) -> Object | None:
        return self._objects.get(key_of(obj))

    def every(self, *kinds: str) -> list[Object]:
        with self._changed:
            return [obj for obj in self._objects.values() if not kinds or obj["kind"] in kinds]

    def wait_for_change(self, since_revision: int, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self.revision != since_revision, seconds)

    def event(self, note: Note) -> Event:
        return Event(
            t=round(note.at - self.zero, 3),
            lane=note.lane,
            kind=note.kind,
            subject=note.subject,
            text=note.text,
            bad=note.bad,
            data=note.data,
        )

    def timeline(self) -> list[Event]:
        return [self.event(note) for note in sorted(self.notes, key=lambda note: note.at)]
