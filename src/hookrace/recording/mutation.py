"""Determines whether a pod, or another object of the test app, received the mutation that it should have.

The built-in sample webhook adds a known marker to a pod, so `ExpectedInjection` can inspect the pod itself. The changes
that a user's webhook makes are unknown, so `ExpectedMutators` checks in the audit log whether the webhook answered.
Both return a `Mutation`.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from hookrace.core import events, labels
from hookrace.core.kube import Object, ObjectRef, annotations_of, dig, labels_of


class Mutation(NamedTuple):
    """Whether an object was mutated and, if it was not, a description of the mutation that it should have received."""

    mutated: bool
    missing: str | None


@dataclass(frozen=True)
class ExpectedInjection:
    """The marker (a name) that a webhook should add to a pod, and the labels that select the pods to be mutated."""

    marker: str = labels.IDENTITY_VARIABLE
    selector: dict[str, str] = field(default_factory=lambda: {labels.IDENTITY: "true"})

    def is_in(self, pod: Object) -> bool:
        """Return True if the pod has a label, annotation, container, volume or environment variable named `marker`."""
        containers = [*dig(pod, "spec", "initContainers", default=[]), *pod["spec"]["containers"]]
        named_parts = [*containers, *dig(pod, "spec", "volumes", default=[])]
        for container in containers:
            named_parts += container.get("env", [])
        return self.marker in {*labels_of(pod), *annotations_of(pod), *(part["name"] for part in named_parts)}

    def judge(self, pod: Object, *, is_workload: bool) -> Mutation:
        """Look for the marker in the pod. It counts as missing only in a test app's pod that matches the selector."""
        mutated = self.is_in(pod)
        is_selected = is_workload and self.selector.items() <= labels_of(pod).items()
        return Mutation(mutated, self.marker if is_selected and not mutated else None)


@dataclass(frozen=True)
class ExpectedMutators:
    """The mutating webhooks that are expected to intercept a particular request, by name."""

    names: Sequence[str]
    names_with_conditions: Sequence[str]  # webhooks with matchConditions, which may legitimately not be called
    # Webhooks served by a stand-in, which changes nothing, so any answer counts as a mutation.
    names_with_stand_ins: Sequence[str]

    def judge(self, request: events.Admission, configurations: Iterable[events.ConfigurationWritten]) -> Mutation:
        """Determine from the request's audit entry whether every expected webhook answered."""
        # matchConditions can explain a missing call only if the webhook was already registered at that time.
        registered: set[str] = set()
        for written in configurations:
            if written.t <= request.t:
                registered.update(webhook.name for webhook in written.webhooks)
        possibly_unmatched = registered.intersection(self.names_with_conditions).difference(request.failed_open)
        for name in self.names:
            if name not in possibly_unmatched and name not in request.answered:
                return Mutation(mutated=False, missing=f"the mutation of {name}")
        return Mutation(request.mutated or any(name in request.answered for name in self.names_with_stand_ins), None)


class PodMatcher(Protocol):
    """Recognises the pods of one workload."""

    def includes(self, pod: Object) -> bool: ...


def with_mutation(created: events.PodCreated, mutation: Mutation) -> events.PodCreated:
    """Return a copy of the event that says whether the pod was mutated."""
    text = f"{created.ref.name} is created"
    if mutation.mutated:
        text += ", mutated"
    elif mutation.missing:
        text += f", without {mutation.missing}"
    return created.model_copy(update={"text": text, "bad": bool(mutation.missing), **mutation._asdict()})


def with_mutations_judged(
    observed: Sequence[events.TimelineEvent],
    by_pod: Mapping[ObjectRef, ExpectedMutators],
    by_audit_id: Mapping[str, ExpectedMutators],
) -> list[events.TimelineEvent]:
    """Return the events with `mutated` and `missing` filled in. Call this after the whole audit log has arrived."""
    configurations = [event for event in observed if isinstance(event, events.ConfigurationWritten)]
    only_validates = {written.ref.kind for written in configurations} == {"ValidatingWebhookConfiguration"}
    requests_by_pod = _creation_requests(observed) if by_pod else {}

    def judged(event: events.TimelineEvent) -> events.TimelineEvent:
        if isinstance(event, events.PodCreated):
            if event.ref in by_pod and (event.ref, event.t) in requests_by_pod:
                request = requests_by_pod[event.ref, event.t]
                return with_mutation(event, by_pod[event.ref].judge(request, configurations))
            if only_validates:
                return with_mutation(event, Mutation(event.mutated, None))
        if isinstance(event, events.Admission) and event.audit_id in by_audit_id and event.code < 400:
            return event.model_copy(update=by_audit_id[event.audit_id].judge(event, configurations)._asdict())
        return event

    return [judged(event) for event in observed]


def _creation_requests(observed: Sequence[events.TimelineEvent]) -> dict[tuple[ObjectRef, float], events.Admission]:
    """Return the request that created each pod, keyed by pod and creation time because a StatefulSet reuses names.

    The audit log does not contain generated names. Each pod is therefore matched to the request that is closest in time
    and not already matched to an earlier pod.
    """
    unmatched: dict[str, list[events.Admission]] = {}
    for event in observed:
        if not isinstance(event, events.Admission) or event.probe:
            continue
        if event.creates_a_pod and event.result in ("admitted", "failed-open"):
            unmatched.setdefault(event.namespace, []).append(event)
    matched = {}
    for pod in observed:
        candidates = unmatched.get(pod.namespace)
        if isinstance(pod, events.PodCreated) and candidates:
            distances = [abs(request.t - pod.t) for request in candidates]
            matched[pod.ref, pod.t] = candidates.pop(distances.index(min(distances)))
    return matched
