"""One variant's view of the cluster: its objects as last seen, and what has happened to them."""

import threading
import time
from collections.abc import Callable, Iterable
from typing import TypeVar

from hookrace.core import events, labels
from hookrace.core.events import Observed
from hookrace.core.kube import CONFIGURATION_KINDS, Object, ObjectRef, describe, dig, labels_of, name_of, namespace_of
from hookrace.core.result import Lane
from hookrace.recording import api_requests, configuration_events, mutation, object_events, pod_events

E = TypeVar("E", bound=Observed)

_KUBERNETES_OWN = "kube-aggregator.kubernetes.io/automanaged"


class Recorder:
    def __init__(self, lab_id: str, namespaces: dict[str, Lane], *, whole_cluster: bool) -> None:
        self.id, self.namespaces, self.whole_cluster = lab_id, namespaces, whole_cluster
        self.servers: set[tuple[str, str]] = set()  # each namespace, with Kind/name
        self.real_accounts: set[str] = set()  # of the programs that are no stand-ins, as user names
        self._asked: set[str] = set()
        self.injection = mutation.Injection()
        # For a user's install, whose mutation has no known mark.
        self.mutators_of: Callable[[Object], mutation.Mutators | None] = lambda pod: None
        self.zero = time.time()
        self.observed: list[Observed] = []
        self.logs: dict[tuple[ObjectRef, str], str] = {}  # by pod and container
        self.sensitive: list[Object] = []  # every version of a Secret, and what was written: texts may quote these
        self.revision = 0
        self._objects: dict[str, dict[ObjectRef, Object]] = {}  # by kind
        self._mutators: dict[tuple[str, str], mutation.Mutators] = {}
        self._changed = threading.Condition()

    def wants(self, obj: Object) -> bool:
        if labels_of(obj).keys() & {labels.MARKER, _KUBERNETES_OWN}:
            return False
        namespace = name_of(obj) if obj["kind"] == "Namespace" else namespace_of(obj)
        if namespace:
            return namespace in self.namespaces
        return self.whole_cluster or labels_of(obj).get(labels.LAB) == self.id

    def wants_request(self, entry: Object) -> bool:
        # kubectl and Helm send their own user agents, so there only a copy's name tells.
        mine = entry.get("userAgent", "").endswith(f"/{self.id}") or self.id in dig(
            entry, "objectRef", "name", default=""
        )
        return mine or self.whole_cluster or dig(entry, "objectRef", "namespace") in self.namespaces

    def lane_of(self, obj: Object) -> Lane:
        workload = pod_events.owner_of(obj) if obj["kind"] == "Pod" else describe(obj)
        if labels_of(obj).get(labels.ROLE) == "webhook" or (namespace_of(obj), workload) in self.servers:
            return "webhook"
        return self.namespaces.get(namespace_of(obj) or name_of(obj), "workload")

    def see(self, obj: Object, *, gone: bool, is_inherited: bool = False) -> list[Observed]:
        """What went wrong with an inherited object, such as a restart, did so in the variant before."""
        ref, lane = ObjectRef.of(obj), self.lane_of(obj)
        old = self._of_kind(ref).get(ref)
        changes: Iterable[Observed] = ()
        if obj["kind"] == "Pod":
            changes = pod_events.changes(old, obj, lane, self.injection)
            if old is None and lane == "workload" and (mutators := self.mutators_of(obj)):
                self._mutators[ref.namespace, ref.name] = mutators
        elif obj["kind"] in CONFIGURATION_KINDS:
            changes = configuration_events.changes(old, obj)
        elif obj["kind"] in object_events.CHANGES:
            changes = object_events.CHANGES[obj["kind"]](old, obj, lane)
        if obj["kind"] == "Secret":
            self.sensitive.append(obj)
        new = [each for each in changes if not (is_inherited and each.bad)]
        new += object_events.deletion(obj, lane) if gone else ()
        with self._changed:
            if gone:
                self._of_kind(ref).pop(ref, None)
            else:
                self._objects.setdefault(ref.kind, {})[ref] = obj
            self.add(*new)
        return new

    def see_request(self, entry: Object, answered: float) -> None:
        """Of a real program, once for each pod."""
        found = api_requests.asked(entry, answered) if dig(entry, "user", "username") in self.real_accounts else None
        if found and found.text not in self._asked:
            self._asked.add(found.text)
            pod = self._of_kind(found.ref).get(found.ref)
            self.add(found.model_copy(update={"lane": self.lane_of(pod) if pod else "install"}))

    def add(self, *new: Observed) -> None:
        with self._changed:
            self.observed += new
            self.revision += 1
            self._changed.notify_all()

    def of(self, model: type[E], since: int = 0) -> list[E]:
        """`since` is an earlier length of `observed`."""
        return [each for each in self.observed[since:] if isinstance(each, model)]

    def latest(self, obj: Object) -> Object | None:
        ref = ObjectRef.of(obj)
        return self._of_kind(ref).get(ref)

    def every(self, *kinds: str) -> list[Object]:
        with self._changed:
            return [obj for kind in kinds or self._objects for obj in self._objects.get(kind, {}).values()]

    def _of_kind(self, ref: ObjectRef) -> dict[ObjectRef, Object]:
        return self._objects.get(ref.kind, {})

    def wait_for_change(self, since_revision: int, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self.revision != since_revision, seconds)

    def settle_mutations(self) -> None:
        """At the end, when the audit log has arrived and every configuration is known."""
        kinds = {each.ref.kind for each in self.of(events.ConfigurationWritten)}
        if kinds == {"ValidatingWebhookConfiguration"}:
            for created in self.of(events.PodCreated):
                created.missing = None
                mutation.describe_creation(created)
        if self._mutators:
            mutation.judge_by_audit(self.observed, self._mutators)
