"""Writes a variant's objects: marked as its own, kept to its namespaces, and tried again when a webhook refuses."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from hookrace.cluster.api import Answer, Refused, UnknownKind
from hookrace.core import events
from hookrace.core.errors import InputError
from hookrace.core.kube import CONFIGURATION_KINDS, Object, ObjectRef, describe, dig, name_of, namespace_of
from hookrace.driver.state import LabState
from hookrace.install.shared_cluster.webhook_scoping import confine

DISCOVERY_SECONDS = 10
_SERVING_SECONDS = 90


@dataclass(frozen=True)
class Reply:
    """The API server's answer to one request: the object, or else the status code and message of its refusal."""

    obj: Object | None
    code: int = 200
    message: str = ""


class Writer:
    def __init__(self, state: LabState) -> None:
        self._state = state

    def prepare(self, obj: Object) -> Object:
        """A scenario's object as it is written. It is remembered, so that it can be cleaned up."""
        return self._remembered(self._state.owned(obj))

    def as_given(self, obj: Object) -> Object:
        """An object of the install. Only a copy that shares its cluster is marked as this variant's."""
        state = self._state
        return self._remembered(obj if state.exclusive else state.owned(obj, has_its_namespace=True))

    def _remembered(self, mine: Object) -> Object:
        state = self._state
        state.check()
        if not state.exclusive:
            self._keep_to_this_variant(mine)
        if not namespace_of(mine):
            state.cluster_objects[ObjectRef.of(mine)] = mine
        if dig(mine, "metadata", "finalizers"):
            state.with_finalizers.append(mine)
        if mine["kind"] in ("Secret", "ConfigMap"):
            state.recorder.sensitive.append(mine)
        if mine["kind"] == "Namespace":
            state.recorder.namespaces.setdefault(name_of(mine), "workload")
        return mine

    def prepare_once_served(self, obj: Object) -> Object:
        """A kind appears a moment after its definition is written, whoever wrote that."""
        give_up = time.monotonic() + DISCOVERY_SECONDS
        while True:
            try:
                return self.prepare(obj)
            except UnknownKind as unknown:
                self.wait_until_served(unknown.api_version, unknown.kind)
                if time.monotonic() > give_up:
                    return self.prepare(obj)
                self._state.closed.wait(0.1)

    def wait_until_served(self, api_version: str, kind: str) -> None:
        """For as long as a busy API server needs, if a definition that this lab wrote is to serve it."""

        def is_served() -> bool:
            with suppress(UnknownKind):
                return bool(self._state.api.resource(api_version, kind))
            return False

        if not is_served() and self.is_defined(api_version, kind):
            self._state.wait(is_served, f"the kind {kind} to be served", "ready", timeout=_SERVING_SECONDS, poll=0.1)

    def is_defined(self, api_version: str, kind: str) -> bool:
        group, _, version = api_version.rpartition("/")
        for obj in list(self._state.cluster_objects.values()):
            if (dig(obj, "spec", "group"), dig(obj, "spec", "names", "kind")) == (group, kind):
                live = self._state.api.find(obj) or {}
                conditions = {each["type"]: each["status"] for each in dig(live, "status", "conditions", default=[])}
                served = [each["name"] for each in dig(live, "spec", "versions", default=[]) if each["served"]]
                return version in served and conditions.get("NamesAccepted") != "False"
        return False

    def apply(self, obj: Object) -> None:
        self._state.start_clock("write")
        mine = self.prepare_once_served(obj)
        self._state.recorder.sensitive.append(mine)
        self._until_admitted(partial(self._state.api.apply, mine), mine, None)

    def get(self, obj: Object) -> Object | None:
        return self._state.api.find(self._state.owned(obj))

    def patch(self, obj: Object, changes: Object, *, subresource: str = "", timeout: float | None = None) -> None:
        mine = self._state.owned(obj)
        self._until_admitted(partial(self._state.api.patch, mine, changes, subresource=subresource), mine, timeout)

    def delete(self, obj: Object, timeout: float | None = None) -> None:
        self._state.record(events.Action(text=f"{describe(obj)} is deleted"))
        mine = self._state.owned(obj)
        self._until_admitted(partial(self._state.api.delete, mine), mine, timeout)

    def try_write(self, label: str, obj: Object, changes: Object | None, subresource: str) -> bool:
        self._state.start_clock("write")
        mine, api = self.prepare_once_served(obj), self._state.api
        self._state.recorder.sensitive.append(mine)
        write = events.Write(label=label, result="pass")
        try:
            with self._state.busy():
                answer = api.create(mine) if changes is None else api.patch(mine, changes, subresource=subresource)
            if answer.warnings:
                write.result, write.message = "warn", _warnings(answer)
        except Refused as refusal:
            write.result, write.message, write.bad = "fail", refusal.message, True
        write.t, write.text = time.time(), ": ".join(filter(None, (label, write.result, write.message)))
        self._state.record(write)
        return not write.bad

    def reply(self, request: Callable[[], Answer]) -> Reply:
        try:
            with self._state.busy():
                return Reply(request().obj)
        except Refused as refusal:
            return Reply(None, refusal.code, refusal.message)

    def scale(self, workload: Object, replicas: int, timeout: float | None = None) -> None:
        self._state.record(events.Action(text=f"{describe(workload)} is scaled to {replicas}"))
        self.patch(workload, {"spec": {"replicas": replicas}}, subresource="scale", timeout=timeout)

    def restart(self, workload: Object, timeout: float | None = None) -> None:
        self._state.record(events.Action(text=f"{describe(workload)} begins a rolling restart", verb="restart"))
        self.patch(workload, {"spec": {"template": _touched()}}, timeout=timeout)

    def touch(self, objects: Iterable[Object]) -> None:
        """Any change makes the kubelet refresh a pod's mounts, and a ReplicaSet try again."""
        for obj in objects:
            # A webhook that fails refuses a change to its own pods, but seldom one that goes by their status.
            for subresource in ("", "status") if obj["kind"] == "Pod" else ("",):
                with suppress(Refused):  # it is gone, or its own webhook is in the way
                    self._state.uncounted_api.patch(obj, _touched(), subresource=subresource)
                    break

    def _until_admitted(self, write: Callable[[], object], obj: Object, timeout: float | None) -> None:
        def admitted() -> bool:
            try:
                write()
            except Refused as refusal:
                if not refusal.by_webhook:
                    raise
                return False
            return True

        what = f"a write to {describe(obj)} to be admitted"
        self._state.wait(admitted, what, "write", about=obj, timeout=timeout, poll=1)

    def _keep_to_this_variant(self, obj: Object) -> None:
        """On a shared cluster a variant must stay in its own namespaces, and so must its webhooks."""
        state = self._state
        if namespace_of(obj) and namespace_of(obj) not in state.recorder.namespaces:
            raise InputError(
                f"{describe(obj)} is in {namespace_of(obj)}. Use lab.namespace or lab.webhook_namespace, "
                "or give the scenario a cluster of its own with exclusive=True."
            )
        is_the_subjects = name_of(obj).startswith(state.prefix)
        if obj["kind"] in CONFIGURATION_KINDS:
            for webhook in dig(obj, "webhooks", default=[]):
                confine(webhook, state.id, state.recorder.namespaces, add_selector=not is_the_subjects)


def _touched() -> Object:
    return {"metadata": {"annotations": {"hookrace.dev/touched": str(time.time())}}}


def _warnings(answer: Answer) -> str:
    return "; ".join(each.partition(" - ")[2].strip('"').replace('\\"', '"') for each in answer.warnings)
