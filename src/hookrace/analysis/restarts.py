"""Restarts, and whether the evidence ties each to the webhook."""

from dataclasses import dataclass

from hookrace.analysis.timeline import Timeline
from hookrace.core import events
from hookrace.core.events import Observed
from hookrace.core.result import Restart

# A pod's status reaches the API some seconds after its container exits.
_SECONDS_FROM_REFUSAL_TO_EXIT = 5


@dataclass(frozen=True)
class Crash:
    exit: events.ContainerExited
    pod: events.PodCreated | None
    link: Observed | None  # what ties it to the webhook

    def as_restart(self) -> Restart:
        pod = self.exit.ref.name
        return Restart(
            pod=pod,
            container=self.exit.container,
            exit_code=self.exit.exit_code,
            reason=self.exit.reason,
            t=self.exit.t,
            component=self.pod.component if self.pod else pod,
            log=self.exit.log,
            blamed_on_webhook=self.link is not None,
        )


def crashes(timeline: Timeline) -> list[Crash]:
    """One for each restart that the kubelet counted: the nth restart follows the container's nth exit."""
    found = []
    for restart in timeline.of(events.ContainerRestarted):
        exits = timeline.of(events.ContainerExited, about=restart.ref)
        exits = [each for each in exits if each.container == restart.container]
        if exits:
            ended = exits[min(restart.count, len(exits)) - 1]
            pod = timeline.first(events.PodCreated, about=restart.ref)
            found.append(Crash(ended, pod, _link(timeline, ended, pod)))
    return found


def _link(timeline: Timeline, ended: events.ContainerExited, pod: events.PodCreated | None) -> Observed | None:
    log = "\n".join(ended.log)
    if pod is None:
        return None
    if missing := pod.missing:
        siblings = [each for each in timeline.of(events.PodCreated) if each.component == pod.component]
        if missing in log or any(each.mutated and _runs_well(timeline, each) for each in siblings):
            return pod
    account = f"system:serviceaccount:{pod.namespace}:{pod.account}"
    for refusal in reversed(timeline.requests("refused", "denied")):
        just_before = 0 <= ended.t - refusal.t <= _SECONDS_FROM_REFUSAL_TO_EXIT and refusal.user == account
        if refusal.t <= ended.t and (just_before or refusal.webhook in log):
            return refusal
    return None


def _runs_well(timeline: Timeline, pod: events.PodCreated) -> bool:
    exits = timeline.of(events.ContainerExited, about=pod.ref)
    return bool(timeline.of(events.PodReady, about=pod.ref)) and not any(each.bad for each in exits)
