"""Which of a subject's webhooks were really called, by what the timelines show."""

from collections.abc import Iterator, Sequence

from hookrace.analysis.system_components import PROXY
from hookrace.analysis.timeline import Timeline
from hookrace.core import events
from hookrace.core.kube import ObjectRef
from hookrace.core.result import Outcome, WebhookCoverage
from hookrace.install.subject import Subject

NEVER_UP = "it was never up to be probed"


def coverage(outcomes: Sequence[Outcome], subject: Subject) -> list[WebhookCoverage]:
    install = subject.installable
    reached: dict[str, str] = {}
    obstacles: dict[str, str] = {}
    for outcome in outcomes:
        timeline = Timeline(outcome.timeline)
        if timeline.action("earlier"):  # what that release did says nothing of this one
            upgrade = timeline.action("upgrade")
            timeline = Timeline(outcome.timeline[upgrade.index :] if upgrade else [])
        for proof in timeline.of(events.WebhookExercised):
            reached.setdefault(proof.key, f"the API server counted a call for: {proof.label}")
        if outcome.verdict != "error":
            obstacles |= {each.key: each.message for each in timeline.of(events.WebhookNotReached)}
    details = {key: each.why for key, each in install.probes.unreachable.items()} | obstacles | reached
    untried = NEVER_UP
    if all(each.verdict == "error" for each in outcomes):
        untried = "the run failed before it was probed, which says nothing about the webhook"
    return [
        WebhookCoverage(
            key=each.key,
            name=each.name,
            configuration=each.holder,
            exercised=each.key in reached,
            detail=details.get(each.key, untried),
        )
        for each in install.webhooks
    ]


def remarks(outcomes: Sequence[Outcome]) -> list[str]:
    """The documents that the cluster would not take, changed defaults, and other containers that crash, each once."""
    timelines = [Timeline(each.timeline) for each in outcomes]
    texts = [
        event.text
        for each in timelines
        for event in (
            *each.of(events.ObjectRejected),
            *each.of(events.DocumentLeftOut),
            *each.of(events.DefaultChanged),
            *each.of(events.NotTried),
        )
    ]
    owners = {pod.ref: pod.owner for each in timelines for pod in each.of(events.PodCreated)}
    exits = (event for timeline in timelines for event in _own_crashes(timeline))
    crashing = {(event.namespace, owners.get(event.ref, event.subject), event.container): event for event in exits}
    texts += [
        f"{owner} in {namespace} serves no webhook. Its container {name} exits with {each.exit_code}, "
        "which is not judged."
        for (namespace, owner, name), each in crashing.items()
    ]
    return list(dict.fromkeys(texts))


def _own_crashes(timeline: Timeline) -> Iterator[events.ContainerExited]:
    """Of the install's pods that serve no webhook, without the exits that hookrace caused by restarting the cluster."""
    pods, reboot = {pod.ref: pod for pod in timeline.of(events.PodCreated)}, timeline.action("reboot")
    killed: set[tuple[ObjectRef, str]] = set()
    for ended in timeline.of(events.ContainerExited, lane="install"):
        pod, container = pods.get(ended.ref), (ended.ref, ended.container)
        if reboot and pod and pod.t < reboot.t < ended.t and container not in killed:
            killed.add(container)
        elif ended.bad and not (pod and _is_kubernetes_own(pod)):
            yield ended


def _is_kubernetes_own(pod: events.PodCreated) -> bool:
    """The cluster's own pods are watched along with an install that has any object in kube-system."""
    is_static = pod.owner.startswith("Node/")
    return pod.namespace == "kube-system" and (is_static or pod.owner in (f"DaemonSet/{PROXY}", "Pod/hookrace-dns"))


def not_tried(outcomes: Sequence[Outcome]) -> dict[str, str]:
    return {event.what: event.why for each in outcomes for event in Timeline(each.timeline).of(events.NotTried)}
