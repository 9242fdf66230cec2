"""Writes a lab's objects: adds the lab's labels, enforces its scope, and retries writes that a webhook refuses."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Literal

from hookrace.cluster.api import ApiResponse, RequestRefused, UnknownKind
from hookrace.core import clock, events, phases
from hookrace.core.errors import InputError
from hookrace.core.kube import CONFIGURATION_KINDS, Object, ObjectRef, describe, dig, name_of, namespace_of
from hookrace.driver.connection import Connection
from hookrace.driver.retry import Retry
from hookrace.driver.scope import LabScope
from hookrace.driver.waiter import Waiter
from hookrace.manifests.webhook_scoping import confine_to_lab
from hookrace.recording.recorder import Recorder

_RETRY_SECONDS = 1
# How long to wait for a kind to be served if this lab did not create its CRD.
_DISCOVERY_SECONDS = 10
# How long to wait if this lab created the CRD. A busy API server can be slow to serve a new kind.
_LAB_CRD_SECONDS = 90


@dataclass(frozen=True)
class Reply:
    """The API server's answer to one request: the object, or else the status code and message of its refusal."""

    obj: Object | None
    code: int = 200
    message: str = ""


class Writer:
    """Writes objects, and tracks cluster-scoped objects and objects with finalizers so that they can be cleaned up."""

    def __init__(self, connection: Connection, scope: LabScope, recorder: Recorder, waiter: Waiter) -> None:
        self._api = connection.api
        self._diagnostic_api = connection.diagnostic_api
        self._scope = scope
        self._recorder = recorder
        self._waiter = waiter
        self.cluster_scoped_objects: dict[ObjectRef, Object] = {}
        self.objects_with_finalizers: list[Object] = []

    # Preparing an object that the caller then sends itself.

    def prepare_scenario_object(self, obj: Object) -> Object:
        """Return a scenario's object in the form in which it is sent."""
        return self._track(self._scope.scoped_copy(obj))

    def prepare_install_object(self, obj: Object) -> Object:
        """Prepare an object of the user's install for sending. On an exclusive cluster, the object is unchanged."""
        if self._scope.has_cluster_to_itself:
            return self._track(obj)
        return self._track(self._scope.scoped_copy(obj, keep_namespace=True))

    def prepare_once_served(self, obj: Object) -> Object:
        """Wait until the object's kind is served (a new CRD takes a moment), then call `prepare_scenario_object`."""
        try:
            return self.prepare_scenario_object(obj)
        except UnknownKind as unknown:
            api_version, kind = unknown.api_version, unknown.kind
        self.wait_until_served(api_version, kind)
        self._waiter.holds_within(_DISCOVERY_SECONDS, partial(self._is_served, api_version, kind), poll=0.1)
        return self.prepare_scenario_object(obj)

    def wait_until_served(self, api_version: str, kind: str) -> None:
        """Wait until the API server serves a kind, if this lab wrote a CRD that defines it."""
        is_served = partial(self._is_served, api_version, kind)
        if not is_served() and self.has_created_crd_for(api_version, kind):
            what = f"the kind {kind} to be served"
            self._waiter.wait(is_served, _LAB_CRD_SECONDS, what=what, reason="ready", poll=0.1)

    def has_created_crd_for(self, api_version: str, kind: str) -> bool:
        """Return True if this lab created a CRD that will serve this version of the kind."""
        group, _, version = api_version.rpartition("/")
        for obj in list(self.cluster_scoped_objects.values()):
            if (dig(obj, "spec", "group"), dig(obj, "spec", "names", "kind")) == (group, kind):
                return _will_serve(self._api.find(obj), version)
        return False

    # Writes that are repeated while a webhook refuses them.

    def apply(self, obj: Object) -> None:
        scoped = self.prepare_once_served(obj)
        self._recorder.objects_with_secrets.append(scoped)
        self._repeat_until_admitted(partial(self._api.apply, scoped), scoped, None)

    def patch(self, obj: Object, changes: Object, *, subresource: str = "", timeout: float | None = None) -> None:
        scoped = self._scope.scoped_copy(obj)
        self._repeat_until_admitted(partial(self._api.patch, scoped, changes, subresource=subresource), scoped, timeout)

    def delete(self, obj: Object, timeout: float | None = None) -> None:
        self._recorder.add(events.Action(text=f"{describe(obj)} is deleted"))
        scoped = self._scope.scoped_copy(obj)
        self._repeat_until_admitted(partial(self._api.delete, scoped), scoped, timeout)

    def scale(self, workload: Object, replicas: int, timeout: float | None = None) -> None:
        self._recorder.add(events.Action(text=f"{describe(workload)} is scaled to {replicas}"))
        self.patch(workload, {"spec": {"replicas": replicas}}, subresource="scale", timeout=timeout)

    def restart(self, workload: Object, timeout: float | None = None) -> None:
        """Begin a rolling restart, as `kubectl rollout restart` does."""
        self._recorder.open_phase(phases.RESTART, f"{describe(workload)} begins a rolling restart")
        self.patch(workload, {"spec": {"template": _timestamp_annotation()}}, timeout=timeout)

    # Requests that are sent once.

    def get(self, obj: Object) -> Object | None:
        """Return the live object of that kind and name, or None."""
        return self._api.find(self._scope.scoped_copy(obj))

    def try_write(self, label: str, obj: Object, changes: Object | None, subresource: str) -> bool:
        """Create the object, or merge-patch it with `changes`. Record the result, and return True if admitted."""
        scoped = self.prepare_once_served(obj)
        self._recorder.objects_with_secrets.append(scoped)
        try:
            with self._waiter.blocking_call():
                if changes is None:
                    answer = self._api.create(scoped)
                else:
                    answer = self._api.patch(scoped, changes, subresource=subresource)
        except RequestRefused as refusal:
            self._record_write(label, "fail", refusal.message)
            return False
        self._record_write(label, "warn" if answer.warnings else "pass", _warning_texts(answer))
        return True

    def reply_to(self, request: Callable[[], ApiResponse]) -> Reply:
        """Send a request, and return the API server's answer or its refusal."""
        try:
            with self._waiter.blocking_call():
                return Reply(request().obj)
        except RequestRefused as refusal:
            return Reply(obj=None, code=refusal.code, message=refusal.message)

    def touch(self, objects: Iterable[Object]) -> None:
        """Update an annotation on each object, to trigger a reconcile.

        A change makes the kubelet refresh a pod's mounted Secrets, and makes a controller retry without its backoff.
        """
        for obj in objects:
            # A failing webhook may block updates to its own pods, but it rarely intercepts pods/status. So fall back to
            # the status subresource.
            subresources = ("", "status") if obj["kind"] == "Pod" else ("",)
            for subresource in subresources:
                with suppress(RequestRefused):  # the object was deleted, or a webhook refused the patch
                    self._diagnostic_api.patch(obj, _timestamp_annotation(), subresource=subresource)
                    break

    def _is_served(self, api_version: str, kind: str) -> bool:
        try:
            self._api.api_resource(api_version, kind)
        except UnknownKind:
            return False
        return True

    def _track(self, obj: Object) -> Object:
        self._waiter.raise_if_stopped_or_failed()
        if not self._scope.has_cluster_to_itself:
            self._confine_to_scope(obj)
        if not namespace_of(obj):
            self.cluster_scoped_objects[ObjectRef.of(obj)] = obj
        if dig(obj, "metadata", "finalizers"):
            self.objects_with_finalizers.append(obj)
        if obj["kind"] in ("Secret", "ConfigMap"):
            self._recorder.objects_with_secrets.append(obj)
        if obj["kind"] == "Namespace":
            self._recorder.namespaces.setdefault(name_of(obj), "workload")
        return obj

    def _confine_to_scope(self, obj: Object) -> None:
        """On a shared cluster, reject objects outside the lab's namespaces, and limit webhooks to those namespaces."""
        namespaces = self._recorder.namespaces
        if namespace_of(obj) and namespace_of(obj) not in namespaces:
            raise InputError(
                f"{describe(obj)} is in the namespace {namespace_of(obj)}, which does not belong to this "
                "lab. Use lab.namespace or lab.webhook_namespace, "
                "or give the scenario a cluster of its own with exclusive=True."
            )
        if obj["kind"] in CONFIGURATION_KINDS:
            is_from_an_install = self._scope.renaming.is_renamed(name_of(obj))
            for webhook in dig(obj, "webhooks", default=[]):
                confine_to_lab(webhook, self._scope.lab_id, namespaces, add_selector=not is_from_an_install)

    def _repeat_until_admitted(self, write: Callable[[], object], obj: Object, timeout: float | None) -> None:
        def attempt() -> bool:
            try:
                write()
            except RequestRefused as refusal:
                if not refusal.is_caused_by_webhook:
                    raise
                return False
            return True

        what = f"a write to {describe(obj)} to be admitted"
        self._waiter.wait(Retry(attempt, _RETRY_SECONDS).poll, timeout, what=what, reason="write", about=obj, poll=0.05)

    def _record_write(self, label: str, result: Literal["pass", "warn", "fail"], message: str) -> None:
        text = ": ".join(filter(None, (label, result, message)))
        self._recorder.add(events.Write(text=text, bad=result == "fail", label=label, result=result, message=message))


def _will_serve(crd: Object | None, version: str) -> bool:
    conditions = {condition["type"]: condition["status"] for condition in dig(crd, "status", "conditions", default=[])}
    served = [entry["name"] for entry in dig(crd, "spec", "versions", default=[]) if entry["served"]]
    return version in served and conditions.get("NamesAccepted") != "False"


def _timestamp_annotation() -> Object:
    return {"metadata": {"annotations": {"hookrace.dev/touched": str(clock.now())}}}


def _warning_texts(answer: ApiResponse) -> str:
    """Return the texts of the Warning headers, which have the form `299 - "text"`."""
    return "; ".join(header.partition(" - ")[2].strip('"').replace('\\"', '"') for header in answer.warnings)
