"""One variant's view of the cluster: its objects as they were last seen, and the events so far."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from pydantic import BaseModel

from hookrace.core import clock, labels
from hookrace.core.error_classifier import classify_error
from hookrace.core.events import (
    Action,
    Admission,
    ContainerExited,
    Event,
    Lane,
    PhaseClosed,
    PhaseOpening,
    TimelineEvent,
)
from hookrace.core.kube import CONFIGURATION_KINDS, Object, ObjectRef, describe, dig, labels_of, name_of, namespace_of
from hookrace.core.timeline import Timeline
from hookrace.recording import api_requests, configuration_events, object_events, pod_events
from hookrace.recording.mutation import ExpectedInjection, ExpectedMutators, PodMatcher, with_mutations_judged

E = TypeVar("E", bound=TimelineEvent)

# This label marks the APIServices that Kubernetes itself manages, which are not recorded.
_BUILT_IN_API_SERVICE = "kube-aggregator.kubernetes.io/automanaged"


class Recorder:
    """Collects one variant's events, from the Observer's threads and from the Lab. Recorded events are immutable."""

    def __init__(self, lab_id: str, namespaces: dict[str, Lane], *, records_whole_cluster: bool) -> None:
        self.lab_id = lab_id
        self.namespaces = namespaces  # the namespaces to record, each with the lane (report row) for its events
        self.records_whole_cluster = records_whole_cluster  # the variant has the cluster to itself
        self.servers: set[tuple[str, str]] = set()  # the namespace and Kind/name of each webhook server
        # The ServiceAccount usernames of pods that run their real images.
        self.accounts_of_real_images: set[str] = set()
        self.expected_injection = ExpectedInjection()  # the mutation to look for in new pods
        self.start_time = clock.now()  # the wall-clock time that becomes t=0 on the timeline
        self.recorded_events: list[TimelineEvent] = []  # in the order of their arrival
        self.logs: dict[tuple[ObjectRef, str], str] = {}  # by pod and container
        # Every version of each Secret, and every object that was written. Messages and logs may quote their values, so
        # redaction needs these objects.
        self.objects_with_secrets: list[Object] = []
        self.change_count = 0  # grows with every change, so that a waiter can tell whether it has missed one
        self._changed = threading.Condition()
        self._objects_by_kind: dict[str, dict[ObjectRef, Object]] = {}
        self._seen_requests: set[tuple[object, ...]] = set()
        # exits that are held back until their log has been fetched
        self._exits_awaiting_log: list[ContainerExited] = []
        self._fail_open_errors: dict[tuple[str, float], str] = {}  # by the webhook and the time of the request
        self._expected_of_pods: Sequence[tuple[PodMatcher, ExpectedMutators | None]] = ()
        self._mutators_by_pod: dict[ObjectRef, ExpectedMutators] = {}
        self._mutators_by_audit_id: dict[str, ExpectedMutators] = {}

    # What the lab records.

    def add(self, *new_events: TimelineEvent) -> None:
        """Record the events, and wake whoever waits for a change."""
        with self._changed:
            self.recorded_events += new_events
            self.change_count += 1
            self._changed.notify_all()

    def open_phase(self, name: str, text: str = "", *, lane: Lane = "install", release: str = "") -> None:
        """Start a phase (a named part of the timeline) that never ends. Reports show `text` at its start."""
        self.add(Action(phase=name, text=text or f"the phase {name} begins", lane=lane, release=release))

    @contextmanager
    def phase(self, name: str, text: str = "", *, lane: Lane = "install", release: str = "") -> Iterator[None]:
        """Start a phase that ends with the block. If the block raises, the phase lasts to the end of the timeline."""
        self.open_phase(name, text, lane=lane, release=release)
        yield
        self.add(PhaseClosed(phase=name, text=f"the phase {name} ends", lane=lane))

    def expect_mutation(self, audit_id: str, mutators: ExpectedMutators) -> None:
        """Declare which webhooks should mutate the write that is sent with this Audit-ID."""
        self._mutators_by_audit_id[audit_id] = mutators

    def expect_pod_mutations(self, expected: Sequence[tuple[PodMatcher, ExpectedMutators | None]]) -> None:
        """Declare which webhooks should mutate the test app's pods from now on. The first matching entry applies."""
        self._expected_of_pods = expected

    # What the lab reads.

    def events(self, model: type[E], since: int = 0) -> list[E]:
        """Return the events of one type. To get only newer events, pass an earlier `len(observed)` as `since`."""
        return [event for event in self.recorded_events[since:] if isinstance(event, model)]

    def has_phase(self, *names: str) -> bool:
        """Return True if any of these phases has been opened."""
        return any(opening.phase in names for opening in self.events(PhaseOpening))

    def latest_state(self, obj: Object) -> Object | None:
        """Return the object as a watch last showed it, or None if it does not exist."""
        return self._latest(ObjectRef.of(obj))

    def objects_of_kind(self, *kinds: str) -> list[Object]:
        """Return the objects of these kinds, or of all kinds, as a watch last showed them."""
        objects: list[Object] = []
        with self._changed:
            for kind in kinds or tuple(self._objects_by_kind):
                objects += self._objects_by_kind.get(kind, {}).values()
        return objects

    def lane_of(self, obj: Object) -> Lane:
        """Return the lane (the row in a report's timeline) for this object's events."""
        workload = pod_events.owner_of(obj) if obj["kind"] == "Pod" else describe(obj)
        if labels_of(obj).get(labels.ROLE) == "webhook" or (namespace_of(obj), workload) in self.servers:
            return "webhook"
        return self.namespaces.get(namespace_of(obj) or name_of(obj), "workload")

    def wait_for_change(self, since_change_count: int, seconds: float) -> None:
        """Wait until anything has been recorded or seen since that `change_count`, or the time is up."""
        with self._changed:
            clock.wait_for(self._changed, lambda: self.change_count != since_change_count, seconds)

    def timeline(self, original_names: Callable[[str], str] | None = None) -> Timeline:
        """Return all events in chronological order, with times relative to `start_time` and late details added.

        On a shared cluster, the install's objects are renamed. `original_names` converts the names in a text back to
        the user's own names.
        """
        finished = []
        for index, event in enumerate(sorted(self._completed_events(), key=lambda event: event.t)):
            if original_names:
                event = _with_texts_changed(event, original_names)
            finished.append(event.model_copy(update={"t": round(event.t - self.start_time, 3), "index": index}))
        return Timeline(finished)

    def to_stored_event(self, event: TimelineEvent, original_names: Callable[[str], str] | None = None) -> Event:
        """Return one event as a scenario's author sees it. `original_names` is as for `timeline`."""
        return (_with_texts_changed(event, original_names) if original_names else event).to_stored_event(
            self.start_time
        )

    # What the Observer feeds in.

    def wants(self, obj: Object) -> bool:
        """Return True if the object belongs to this variant."""
        if labels_of(obj).keys() & {labels.MARKER, _BUILT_IN_API_SERVICE}:
            return False
        namespace = name_of(obj) if obj["kind"] == "Namespace" else namespace_of(obj)
        if namespace:
            return namespace in self.namespaces
        return self.records_whole_cluster or labels_of(obj).get(labels.LAB) == self.lab_id

    def wants_request(self, entry: Object) -> bool:
        """Return True if the audit entry is that of a request of this variant."""
        has_our_agent = entry.get("userAgent", "").endswith(f"/{self.lab_id}")
        # kubectl and Helm send their own user agents. Their requests are recognised by the object's name instead,
        # because the renamed objects on a shared cluster contain the Lab's id.
        has_our_name = self.lab_id in dig(entry, "objectRef", "name", default="")
        in_our_namespace = dig(entry, "objectRef", "namespace") in self.namespaces
        return self.records_whole_cluster or has_our_agent or has_our_name or in_our_namespace

    def record_object_state(
        self, obj: Object, *, gone: bool, is_inherited: bool = False, awaits_logs: bool = False
    ) -> list[TimelineEvent]:
        """Store an object's new state, then record and return the events for what has changed.

        `is_inherited` means that the object existed before this variant began, so its past failures are not recorded.
        With `awaits_logs`, a container exit without a log is held back until `add_exit` supplies the log.
        """
        ref, lane = ObjectRef.of(obj), self.lane_of(obj)
        old = self._latest(ref)
        changes = [event for event in self._changes(old, obj, lane) if not (is_inherited and event.bad)]
        if gone:
            changes += object_events.deletion(obj, lane)
        if ref.kind == "Secret":
            self.objects_with_secrets.append(obj)
        if ref.kind == "Pod" and old is None and lane == "workload":
            self._note_expected_mutators(obj)
        exits = [event for event in changes if isinstance(event, ContainerExited)]
        held_back = [exited for exited in exits if awaits_logs and not exited.log]
        with self._changed:
            objects = self._objects_by_kind.setdefault(ref.kind, {})
            if gone:
                objects.pop(ref, None)
            else:
                objects[ref] = obj
            self._exits_awaiting_log += held_back
            self.add(*(event for event in changes if event not in held_back))
        return changes

    def add_exit(self, exited: ContainerExited, log: list[str]) -> None:
        """Record an exit that `record_object_state` has held back."""
        with self._changed:
            self._exits_awaiting_log.remove(exited)
            self.add(exited.model_copy(update={"log": log}))

    def record_pod_request(self, entry: Object, answered: float) -> None:
        """Record an API request by a pod that runs its real image. Identical requests by one pod are recorded once."""
        if dig(entry, "user", "username") not in self.accounts_of_real_images:
            return
        if request := api_requests.request_of_a_pod(entry, answered):
            error_code = request.code if request.code >= 400 else None
            self._add_once(request, request.verb, request.resource, request.name, request.within, error_code)
        if lease_request := api_requests.lease_request_of_a_pod(entry, answered):
            # A StatefulSet's new pod has the name of its predecessor, but another UID.
            pod_uids = dig(entry, "user", "extra", "authentication.kubernetes.io/pod-uid", default=[])
            self._add_once(lease_request, lease_request.lease, lease_request.is_acquired, *pod_uids)

    def explain_failed_open(self, request: Admission, error: str) -> None:
        """Store why a webhook call failed open. The reason comes from the API server's log, which arrives later."""
        self._fail_open_errors[request.webhook, request.t] = error

    def _add_once(self, request: TimelineEvent, *details: object) -> None:
        identity = (request.ref, *details)
        if identity not in self._seen_requests:
            self._seen_requests.add(identity)
            pod = self._latest(request.ref)
            self.add(request.model_copy(update={"lane": self.lane_of(pod) if pod else "install"}))

    def _latest(self, ref: ObjectRef) -> Object | None:
        return self._objects_by_kind.get(ref.kind, {}).get(ref)

    def _changes(self, old: Object | None, new: Object, lane: Lane) -> Iterable[TimelineEvent]:
        if new["kind"] == "Pod":
            return pod_events.changes(old, new, lane, self.expected_injection)
        if new["kind"] in CONFIGURATION_KINDS:
            return configuration_events.changes(old, new)
        return object_events.changes(old, new, lane)

    def _note_expected_mutators(self, pod: Object) -> None:
        mutators = next((mutators for matcher, mutators in self._expected_of_pods if matcher.includes(pod)), None)
        if mutators:
            self._mutators_by_pod[ObjectRef.of(pod)] = mutators

    def _completed_events(self) -> list[TimelineEvent]:
        with self._changed:
            recorded = [*self.recorded_events, *self._exits_awaiting_log]
        explained = [self._with_fail_open_error(event) for event in recorded]
        return with_mutations_judged(explained, self._mutators_by_pod, self._mutators_by_audit_id)

    def _with_fail_open_error(self, event: TimelineEvent) -> TimelineEvent:
        if not isinstance(event, Admission) or event.result != "failed-open" or event.error:
            return event
        error = self._fail_open_errors.get((event.webhook, event.t))
        if not error:
            return event
        return event.model_copy(
            update={"error": error, "classified": classify_error(error), "text": f"{event.text}: {error}"}
        )


def _with_texts_changed(value: Any, change: Callable[[str], str]) -> Any:
    """Return a copy of an event, or of a field's value, with the function applied to every string in it."""
    if type(value) is str:  # not isinstance, which would also match StrEnum values
        return change(value)
    if isinstance(value, BaseModel):
        return value.model_copy(update={name: _with_texts_changed(field, change) for name, field in value})
    if isinstance(value, dict):
        return {change(key): _with_texts_changed(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_with_texts_changed(item, change) for item in value)
    return value
