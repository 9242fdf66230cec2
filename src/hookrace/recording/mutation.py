"""Tells whether a pod, or another write of the workload, got the mutation that it should have got.

The toy webhook leaves a known mark in a pod, which `Injection` describes. What a user's webhook leaves is unknown, so
there `Mutators` asks the audit log whether the webhook answered. Both give a `Mutation`.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from hookrace.core import events, labels
from hookrace.core.kube import Object, ObjectRef, annotations_of, dig, labels_of


class Mutation(NamedTuple):
    """Whether an object was mutated, and else which mutation it should have got."""

    mutated: bool
    missing: str | None


@dataclass(frozen=True)
class Injection:
    """The mark that a webhook should leave in a pod, and the labels of the pods that should get it."""

    marker: str = labels.IDENTITY_VARIABLE
    selector: dict[str, str] = field(default_factory=lambda: {labels.IDENTITY: "true"})

    def is_in(self, pod: Object) -> bool:
        """Return True if a label, an annotation, a container, a volume or a variable is named as the mark."""
        containers = [*dig(pod, "spec", "initContainers", default=[]), *pod["spec"]["containers"]]
        named_parts = [*containers, *dig(pod, "spec", "volumes", default=[])]
        for container in containers:
            named_parts += container.get("env", [])
        return self.marker in {*labels_of(pod), *annotations_of(pod), *(part["name"] for part in named_parts)}

    def judge(self, pod: Object, *, is_workload: bool) -> Mutation:
        """Return what the pod itself shows. Only a selected pod of the workload can miss the mark."""
        mutated = self.is_in(pod)
        is_selected = is_workload and self.selector.items() <= labels_of(pod).items()
        return Mutation(mutated, self.marker if is_selected and not mutated else None)


@dataclass(frozen=True)
class Mutators:
    """The names of the mutating webhooks that intercept some request."""

    names: Sequence[str]
    conditional: Sequence[str]  # a matchCondition may rightly have kept these from being called
    stand_ins: Sequence[str]  # these change nothing, so their answer counts as the mutation

    def judge(self, request: events.Admission, configurations: Iterable[events.ConfigurationWritten]) -> Mutation:
        """Return what the request's audit entry shows."""
        # A matchCondition cannot have spared a request that came before its webhook was registered.
        registered: set[str] = set()
        for written in configurations:
            if written.t <= request.t:
                registered.update(webhook.name for webhook in written.webhooks)
        spared = registered.intersection(self.conditional).difference(request.failed_open)
        for name in self.names:
            if name not in spared and name not in request.answered:
                return Mutation(False, f"the mutation of {name}")
        return Mutation(request.mutated or any(name in request.answered for name in self.stand_ins), None)


class PodMatcher(Protocol):
    """Recognises the pods of one workload."""

    def include(self, pod: Object) -> bool: ...


def with_mutation(created: events.PodCreated, mutation: Mutation) -> events.PodCreated:
    """Return a copy of the event that says whether the pod was mutated."""
    text = f"{created.ref.name} is created"
    if mutation.mutated:
        text += ", mutated"
    elif mutation.missing:
        text += f", without {mutation.missing}"
    return created.model_copy(update={"text": text, "bad": bool(mutation.missing), **mutation._asdict()})


def with_mutations_judged(
    observed: Sequence[events.Observed], by_pod: Mapping[ObjectRef, Mutators], by_audit_id: Mapping[str, Mutators]
) -> list[events.Observed]:
    """Return the events with what can be told only at the end, when the whole audit log has arrived."""
    configurations = [event for event in observed if isinstance(event, events.ConfigurationWritten)]
    only_validates = {written.ref.kind for written in configurations} == {"ValidatingWebhookConfiguration"}
    requests_by_pod = _creation_requests(observed) if by_pod else {}

    def judged(event: events.Observed) -> events.Observed:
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


def _creation_requests(observed: Sequence[events.Observed]) -> dict[tuple[ObjectRef, float], events.Admission]:
    """Return the request that created each pod, by the pod and its time. A StatefulSet uses a pod's name again.

    The audit log lacks a generated name, so a pod's request is the nearest in time that no earlier pod has taken.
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
