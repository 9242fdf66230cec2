"""Follows every object of one kind, across dropped watches and expired resource versions."""

import threading
from typing import NamedTuple, Protocol

from hookrace.cluster.api import Api, ApiUnreachable, RequestRefused
from hookrace.core import clock
from hookrace.core.kube import CONFIGURATION_KINDS, Object, ObjectRef, dig, reference

_KIND_NOT_SERVED = 404
_VERSION_TOO_OLD = 410
_VERSION_TOO_NEW = 504
_RETRY_SECONDS = 0.5


class Sink(Protocol):
    """Receives what a watch sees."""

    def deliver_change(self, obj: Object, *, gone: bool) -> None: ...

    def report_watch_gap(self, kind: str, since: float, why: str) -> None: ...


class _Outage(NamedTuple):
    since: float
    error: str


class Watch:
    """Lists the objects once and then watches them. `synced` is set when the first list has been delivered."""

    def __init__(self, api: Api, api_version: str, kind: str, sink: Sink, *, only_metadata: bool = False) -> None:
        self.synced = threading.Event()
        self._api = api
        self._api_version = api_version
        self._kind = kind
        self._sink = sink
        self._only_metadata = only_metadata
        self._known: dict[ObjectRef, Object] = {}
        self._resource_version = ""  # empty if the objects must be listed again
        self._outage: _Outage | None = None

    def run(self, closed: threading.Event) -> None:
        """Follow the objects until the event is set."""
        while not closed.is_set():
            try:
                self._follow(closed)
            except (ApiUnreachable, RequestRefused) as error:
                code = error.code if isinstance(error, RequestRefused) else None
                if code in (_KIND_NOT_SERVED, _VERSION_TOO_OLD, _VERSION_TOO_NEW):
                    self._resource_version = ""
                # A 404 means that the CRD is not installed, so there are no changes to miss.
                if code != _KIND_NOT_SERVED:
                    self._outage = self._outage or _Outage(clock.now(), str(error))
                clock.wait(closed, _RETRY_SECONDS)

    def _follow(self, closed: threading.Event) -> None:
        path = self._api.collection_path(reference(self._api_version, self._kind))
        if not self._resource_version:
            self._list(path)
        changes = self._api_for("PartialObjectMetadata").watch(path, self._resource_version)
        if self._outage:
            self._sink.report_watch_gap(self._kind, self._outage.since, self._outage.error)
            self._outage = None
        for change in changes:
            if closed.is_set():
                return
            obj = change["object"]
            if change["type"] == "ERROR":
                raise RequestRefused(obj.get("code", 500), obj.get("reason", ""), obj.get("message", ""))
            self._resource_version = obj["metadata"]["resourceVersion"]
            if change["type"] != "BOOKMARK":
                self._deliver(self._with_type(obj), gone=change["type"] == "DELETED")

    def _list(self, path: str) -> None:
        """Deliver what has changed since the objects were last seen."""
        listing = self._api_for("PartialObjectMetadataList").request("GET", path).obj
        present = {ObjectRef.of(obj): obj for obj in map(self._with_type, listing["items"] or [])}
        for ref in self._known.keys() - present.keys():
            self._deliver(self._known[ref], gone=True)
        for ref, obj in present.items():
            if dig(self._known.get(ref), "metadata", "resourceVersion") != obj["metadata"]["resourceVersion"]:
                self._deliver(obj, gone=False)
        self._resource_version = listing["metadata"]["resourceVersion"]
        self.synced.set()

    def _api_for(self, metadata_kind: str) -> Api:
        """Return the API client to use. For a metadata-only watch, the client requests `metadata_kind` responses."""
        if not self._only_metadata:
            return self._api
        return self._api.with_headers(("Accept", f"application/json;as={metadata_kind};g=meta.k8s.io;v=v1"))

    def _with_type(self, obj: Object) -> Object:
        """Add the apiVersion and the kind, which the items of a list lack."""
        return obj | {"apiVersion": self._api_version, "kind": self._kind}

    def _deliver(self, obj: Object, *, gone: bool) -> None:
        # Drop large fields to save memory. managedFields is needed only on webhook configurations, to find out which
        # field manager made a change.
        if self._kind not in CONFIGURATION_KINDS:
            obj["metadata"].pop("managedFields", None)
        if self._only_metadata:
            obj["metadata"].get("annotations", {}).pop("kubectl.kubernetes.io/last-applied-configuration", None)
        if gone:
            self._known.pop(ObjectRef.of(obj), None)
        else:
            self._known[ObjectRef.of(obj)] = obj
        self._sink.deliver_change(obj, gone=gone)
