"""Keeps a copy of every object of one kind, across dropped watches and expired versions."""

import threading
import time
from collections.abc import Callable
from typing import Protocol

from hookrace.cluster.api import Api, Refused, Unreachable, reference
from hookrace.kube import CONFIGURATION_KINDS, Object, dig, name_of, namespace_of


class Sink(Protocol):
    def changed(self, obj: Object, *, gone: bool) -> None: ...

    def gap(self, kind: str, since: float, why: str) -> None: ...


class Watch:
    def __init__(self, api: Api, api_version: str, kind: str, sink: Sink) -> None:
        self._api, self._like, self._sink = api, reference(api_version, kind), sink
        self._known: dict[tuple[str, str], Object] = {}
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
        changes = self._api.watch(path, self._version)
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
                self._deliver(obj, gone=change["type"] == "DELETED")

    def _list(self, path: str) -> None:
        listing = self._api.request("GET", path).obj
        present = {_key(each): each for each in listing["items"]}
        for key in self._known.keys() - present.keys():
            self._deliver(self._known[key], gone=True)
        for key, obj in present.items():
            if dig(self._known.get(key), "metadata", "resourceVersion") != obj["metadata"]["resourceVersion"]:
                self._deliver(obj, gone=False)
        self._version = listing["metadata"]["resourceVersion"]
        self.synced.set()

    def _deliver(self, obj: Object, *, gone: bool) -> None:
        obj.update(apiVersion=self._like["apiVersion"], kind=self._like["kind"])
        if obj["kind"] not in CONFIGURATION_KINDS:  # there they say who changed what
            obj["metadata"].pop("managedFields", None)
        if gone:
            self._known.pop(_key(obj), None)
        else:
            self._known[_key(obj)] = obj
        self._sink.changed(obj, gone=gone)


def _key(obj: Object) -> tuple[str, str]:
    return namespace_of(obj), name_of(obj)
