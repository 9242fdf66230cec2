"""Sums up what a run's timelines show was tested: which webhooks were called, and what was left out."""

from collections.abc import Iterator, Sequence

from hookrace.core import events, phases
from hookrace.core.kube import ObjectRef
from hookrace.core.result import Outcome, WebhookCoverage, typed_timeline
from hookrace.core.timeline import Timeline
from hookrace.install.subject import Subject
from hookrace.recording.system_components import PROXY

NEVER_UP = "it was never up to be probed"
_REMARKABLE = (events.ObjectRejected, events.DocumentLeftOut, events.DefaultChanged, events.NotTried)


def coverage(outcomes: Sequence[Outcome], subject: Subject) -> list[WebhookCoverage]:
    """Return, for each of the subject's webhooks, the proof that it was called or the reason why it was not."""
    install = subject.install
    proofs: dict[str, str] = {}
    obstacles = {key: unreachable.why for key, unreachable in install.probes.unreachable.items()}
    for outcome in outcomes:
        timeline = _without_the_earlier_release(typed_timeline(outcome))
        for call in timeline.events(events.WebhookExercised):
            proofs.setdefault(call.key, f"the API server counted a call for: {call.label}")
        if outcome.verdict != "error":
            obstacles |= {missed.key: missed.message for missed in timeline.events(events.WebhookNotReached)}
    why_untried = NEVER_UP
    if all(outcome.verdict == "error" for outcome in outcomes):
        why_untried = "the run failed before it was probed, which says nothing about the webhook"
    return [
        WebhookCoverage(
            key=webhook.key,
            name=webhook.name,
            configuration=webhook.holder,
            exercised=webhook.key in proofs,
            detail=proofs.get(webhook.key) or obstacles.get(webhook.key, why_untried),
        )
        for webhook in install.webhooks
    ]


def not_tried(outcomes: Sequence[Outcome]) -> dict[str, str]:
    """Return the tests that could not be made, each with the reason."""
    reasons: dict[str, str] = {}
    for outcome in outcomes:
        reasons |= {event.what: event.why for event in typed_timeline(outcome).events(events.NotTried)}
    return reasons


def remarks(outcomes: Sequence[Outcome]) -> list[str]:
    """Return a note for each object that the cluster rejected, each changed default and each unrelated crash."""
    notes: list[str] = []
    exit_codes: dict[tuple[str, str, str], int] = {}
    for timeline in map(typed_timeline, outcomes):
        for model in _REMARKABLE:
            notes += [event.text for event in timeline.events(model)]
        for owner, exited in _unrelated_crashes(timeline):
            exit_codes[exited.namespace, owner, exited.container] = exited.exit_code
    notes += [
        f"{owner} in {namespace} serves no webhook. Its container {container} exits with {code}, which is not judged."
        for (namespace, owner, container), code in exit_codes.items()
    ]
    return list(dict.fromkeys(notes))


def _without_the_earlier_release(timeline: Timeline) -> Timeline:
    """Leave out all before an upgrade from an earlier release, whose calls say nothing about the release under test."""
    if not timeline.phase(phases.EARLIER_RELEASE):
        return timeline
    upgrade = timeline.phase(phases.UPGRADE)
    return timeline.only(lambda event: upgrade is not None and event in upgrade)


def _unrelated_crashes(timeline: Timeline) -> Iterator[tuple[str, events.ContainerExited]]:
    """Yield each failed exit in the install's pods that serve no webhook, with the pod's workload."""
    reboot = timeline.phase(phases.REBOOT)
    killed_by_reboot: set[tuple[ObjectRef, str]] = set()
    for exited in timeline.events(events.ContainerExited, lane="install"):
        pod = timeline.last(events.PodCreated, about=exited.ref)
        container = (exited.ref, exited.container)
        if reboot and pod and pod.t < reboot.t < exited.t and container not in killed_by_reboot:
            killed_by_reboot.add(container)  # hookrace itself caused a container's first exit after the reboot
        elif exited.bad and not (pod and _belongs_to_the_cluster(pod)):
            yield pod.owner if pod else exited.subject, exited


def _belongs_to_the_cluster(pod: events.PodCreated) -> bool:
    """Return True for the cluster's own pods. They are recorded if the install has any object in kube-system."""
    is_static = pod.owner.startswith("Node/")
    return pod.namespace == "kube-system" and (is_static or pod.owner in (f"DaemonSet/{PROXY}", "Pod/hookrace-dns"))
