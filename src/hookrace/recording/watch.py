"""Keeps a copy of every object of one kind, across dropped watches and expired versions."""

import threading
import time
from collections.abc import Callable
from typing import Protocol

from hookrace.cluster.api import Api, Refused, Unreachable
from hookrace.core.kube import CONFIGURATION_KINDS, Object, ObjectRef, dig, reference


class Sink(Protocol):
    def changed(self, obj: Object, *, gone: bool) -> None: ...

    def gap(self, kind: str, since: float, why: str) -> None: ...


class Watch:
    def __init__(self, api: Api, api_version: str, kind: str, sink: Sink, *, only_metadata: bool = False) -> None:
        self._only_metadata = only_metadata
        self._api, self._like, self._sink = api, reference(api_version, kind), sink
        self._type = {"apiVersion": api_version, "kind": kind}  # a list leaves these out of its items
        self._known: dict[ObjectRef, Object] = {}
        self._version = ""
        self._broken: tuple[float, str] | None = None
        self.synced = threading.Event()

    def run(self, closed: threading.Event) -> None:
        while not closed.is_set():
            try:
                self._follow(closed.is_set)
            except (Unreachable, Refused) as error:
                code = error.code if isinstance(error, Refused) else None
                if code in (404, 410, 504):  # the kind is gone, or our version is too old or too new
                    self._version = ""
                if code != 404:
                    self._broken = self._broken or (time.time(), str(error))
                closed.wait(0.5)

    def _follow(self, is_closed: Callable[[], bool]) -> None:
        path = self._api.collection(self._like)
        if not self._version:
            self._list(path)
        changes = self._asking_for("").watch(path, self._version)
        if self._broken:
            self._sink.gap(self._like["kind"], *self._broken)
            self._broken = None
        for change in changes:
            obj = change["object"]
            if is_closed():
                return
            if change["type"] == "ERROR":
                raise Refused(obj.get("code", 500), obj.get("reason", ""), obj.get("message", ""))
            self._version = obj["metadata"]["resourceVersion"]
            if change["type"] != "BOOKMARK":
                self._deliver(obj | self._type, gone=change["type"] == "DELETED")

    def _asking_for(self, suffix: str) -> Api:
        accept = f"application/json;as=PartialObjectMetadata{suffix};g=meta.k8s.io;v=v1"
        return self._api.with_headers(("Accept", accept)) if self._only_metadata else self._api

    def _list(self, path: str) -> None:
        listing = self._asking_for("List").request("GET", path).obj
        present = {ObjectRef.of(each): each for each in (item | self._type for item in listing["items"] or [])}
        for key in self._known.keys() - present.keys():
            self._deliver(self._known[key], gone=True)
        for key, obj in present.items():
            if dig(self._known.get(key), "metadata", "resourceVersion") != obj["metadata"]["resourceVersion"]:
                self._deliver(obj, gone=False)
        self._version = listing["metadata"]["resourceVersion"]
        self.synced.set()

    def _deliver(self, obj: Object, *, gone: bool) -> None:
        if obj["kind"] not in CONFIGURATION_KINDS:  # there they say who changed what
            obj["metadata"].pop("managedFields", None)
        if self._only_metadata:
            obj["metadata"].get("annotations", {}).pop("kubectl.kubernetes.io/last-applied-configuration", None)
        if gone:
            self._known.pop(ObjectRef.of(obj), None)
        else:
            self._known[ObjectRef.of(obj)] = obj
        self._sink.changed(obj, gone=gone)
