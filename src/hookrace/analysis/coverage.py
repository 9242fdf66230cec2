"""Summarizes what a run tested: which webhooks were called, and which tests were left out."""

from collections.abc import Iterator, Sequence

from hookrace.core import events, phases
from hookrace.core.kube import ObjectRef
from hookrace.core.result import Outcome, WebhookCoverage, typed_timeline
from hookrace.core.timeline import Timeline
from hookrace.install.subject import Subject
from hookrace.recording.system_components import PROXY

NEVER_READY_REASON = "the webhook never became ready, so no test request was sent"
# The types of event whose text is shown to the user as a note.
_EVENTS_SHOWN_AS_NOTES = (
    events.ObjectRejected,
    events.DocumentLeftOut,
    events.DefaultChanged,
    events.LeaseDeleted,
)
# Their short reason says all that their text does.
_UNTESTED_CONFIGURATIONS = (events.ConfigurationEmpty, events.ConfigurationUnknown)


def coverage(outcomes: Sequence[Outcome], subject: Subject) -> list[WebhookCoverage]:
    """Return, for each webhook of the install, the evidence that it was called or the reason why it was not called."""
    install = subject.install
    proofs: dict[str, str] = {}
    reasons_not_called = {key: unreachable.why for key, unreachable in install.probe_plan.obstacle_by_webhook.items()}
    for outcome in outcomes:
        timeline = _without_earlier_version(typed_timeline(outcome))
        for call in timeline.events(events.WebhookExercised):
            proofs.setdefault(call.key, f"the API server counted a call for: {call.label}")
        if outcome.verdict != "error":
            reasons_not_called |= {missed.key: missed.message for missed in timeline.events(events.WebhookNotReached)}
    default_reason = NEVER_READY_REASON
    if all(outcome.verdict == "error" for outcome in outcomes):
        default_reason = "the run failed before a test request was sent, so the webhook is untested"
    return [
        WebhookCoverage(
            key=webhook.key,
            name=webhook.name,
            configuration=webhook.configuration_key,
            exercised=webhook.key in proofs,
            detail=proofs.get(webhook.key) or reasons_not_called.get(webhook.key, default_reason),
        )
        for webhook in install.webhooks
    ]


def reasons_by_untried_test(outcomes: Sequence[Outcome]) -> dict[str, str]:
    """Map each test that could not be performed to the reason."""
    reasons: dict[str, str] = {}
    for outcome in outcomes:
        reasons |= {event.what: event.why for event in typed_timeline(outcome).events(events.NotTried)}
    return reasons


def details_of_untried_tests(outcomes: Sequence[Outcome]) -> list[str]:
    """Return a sentence for each test that could not be performed, with the error or with what to do."""
    untried = [event for outcome in outcomes for event in typed_timeline(outcome).events(events.NotTried)]
    return list(dict.fromkeys(event.text for event in untried if not isinstance(event, _UNTESTED_CONFIGURATIONS)))


def remarks(outcomes: Sequence[Outcome]) -> list[str]:
    """Return a note for each object that the cluster rejected, each changed default and each unrelated failure."""
    notes: list[str] = []
    exit_codes: dict[tuple[str, str, str], int] = {}
    for timeline in map(typed_timeline, outcomes):
        for model in _EVENTS_SHOWN_AS_NOTES:
            notes += [event.text for event in timeline.events(model)]
        notes += _notes_on_pods_without_their_secret(timeline)
        for owner, exited in _unrelated_crashes(timeline):
            exit_codes[exited.namespace, owner, exited.container] = exited.exit_code
    notes += [
        f"{owner} in {namespace} serves no webhook. Its container {container} exits with {code}, which does not "
        "affect the result."
        for (namespace, owner, container), code in exit_codes.items()
    ]
    return list(dict.fromkeys(notes))


def _without_earlier_version(timeline: Timeline) -> Timeline:
    """Drop the events before an upgrade from an earlier version. Calls to that version do not test the current one."""
    if not timeline.phase(phases.EARLIER_RELEASE):
        return timeline
    upgrade = timeline.phase(phases.UPGRADE)
    return timeline.only(lambda event: upgrade is not None and event in upgrade)


def _unrelated_crashes(timeline: Timeline) -> Iterator[tuple[str, events.ContainerExited]]:
    """Yield the owning workload and the exit event for each container that failed in a pod that serves no webhook."""
    reboot = timeline.phase(phases.REBOOT)
    killed_by_reboot: set[tuple[ObjectRef, str]] = set()
    for exited in timeline.events(events.ContainerExited, lane="install"):
        pod = timeline.last(events.PodCreated, about=exited.ref)
        container = (exited.ref, exited.container)
        if reboot and pod and pod.t < reboot.t < exited.t and container not in killed_by_reboot:
            killed_by_reboot.add(container)  # hookrace's reboot of the node caused the container's first exit.
        elif exited.bad and not (pod and _belongs_to_the_cluster(pod)):
            yield pod.owner if pod else exited.subject, exited


def _notes_on_pods_without_their_secret(timeline: Timeline) -> Iterator[str]:
    """Yield a note for each pod that serves no webhook, and still waits for a Secret when the install is up."""
    up = timeline.first(events.ReleaseUp)
    for failure in timeline.events(events.MountFailed):
        pod = timeline.last(events.PodCreated, about=failure.ref)
        if not (up and pod and pod.lane == "install" and failure.secret):
            continue
        was_written = any(issued.secret == failure.secret for issued in timeline.events(events.CertificateIssued))
        if not was_written and not timeline.first(events.ContainerStarted, about=pod.ref):
            yield (
                f"{pod.owner} in {pod.namespace} serves no webhook. Its pod waited for the Secret {failure.secret} "
                "and had not started, which does not affect the result."
            )


def _belongs_to_the_cluster(pod: events.PodCreated) -> bool:
    """Return True for a pod of the cluster itself. Such pods are recorded if the install has objects in kube-system."""
    is_static = pod.owner.startswith("Node/")
    return pod.namespace == "kube-system" and (is_static or pod.owner in (f"DaemonSet/{PROXY}", "Pod/hookrace-dns"))
