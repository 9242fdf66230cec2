"""Which pods should be mutated, and how to tell whether they were."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from hookrace.core import events, labels
from hookrace.core.kube import Object, annotations_of, dig, labels_of


@dataclass(frozen=True)
class Injection:
    """What the webhook should leave in a pod, and in which pods."""

    marker: str = labels.IDENTITY_VARIABLE
    selector: dict[str, str] = field(default_factory=lambda: {labels.IDENTITY: "true"})

    def is_wanted_by(self, pod: Object) -> bool:
        return self.selector.items() <= labels_of(pod).items()

    def is_in(self, pod: Object) -> bool:
        containers = [*dig(pod, "spec", "initContainers", default=[]), *pod["spec"]["containers"]]
        named = [*containers, *dig(pod, "spec", "volumes", default=[])]
        named += [variable for container in containers for variable in container.get("env", [])]
        return self.marker in {*labels_of(pod), *annotations_of(pod), *(each["name"] for each in named)}


@dataclass(frozen=True)
class Mutators:
    """The mutating webhooks that take some request. What they leave is not known, so the audit log must tell."""

    names: Sequence[str]
    conditional: Sequence[str]  # a matchCondition may rightly have kept these from being called
    stand_ins: Sequence[str]  # these change nothing, so their answer counts as the mutation

    def judge(self, attempt: events.Admission, observed: Sequence[events.Observed]) -> tuple[bool, str | None]:
        """Whether the request was mutated, and else what it missed."""
        # A matchCondition cannot have spared a request that came before its webhook was registered.
        registered = {
            webhook.name
            for each in observed
            if isinstance(each, events.ConfigurationWritten) and each.t <= attempt.t
            for webhook in each.webhooks
        }
        spared = registered.intersection(self.conditional).difference(attempt.failed_open)
        due = [name for name in self.names if name not in spared]
        if missed := [name for name in due if name not in attempt.answered]:
            return False, f"the mutation of {missed[0]}"
        return attempt.mutated or any(name in attempt.answered for name in self.stand_ins), None


def describe_creation(created: events.PodCreated) -> None:
    created.text, created.bad = f"{created.ref.name} is created", bool(created.missing)
    if created.mutated:
        created.text += ", mutated"
    elif created.missing:
        created.text += f", without {created.missing}"


def judge_by_audit(observed: Sequence[events.Observed], mutators: Mapping[tuple[str, str], Mutators]) -> None:
    """Say of each pod, keyed by namespace and name, whether its webhooks answered."""
    attempts = [
        each
        for each in observed
        if isinstance(each, events.Admission)
        and each.result in ("admitted", "failed-open")
        and each.creates_a_pod
        and not each.probe
    ]
    for created in observed:
        if not isinstance(created, events.PodCreated):
            continue
        # The audit log does not have a generated name, so a pod's entry is the nearest in time that is left.
        nearby = [
            (abs(each.t - created.t), at) for at, each in enumerate(attempts) if each.namespace == created.namespace
        ]
        attempt = attempts.pop(min(nearby)[1]) if nearby else None
        if attempt and (expected := mutators.get((created.namespace, created.ref.name))):
            created.mutated, created.missing = expected.judge(attempt, observed)
            describe_creation(created)
