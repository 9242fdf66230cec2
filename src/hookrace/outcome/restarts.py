"""Restarts, and whether the evidence ties each to the webhook."""

from dataclasses import dataclass

from hookrace.outcome.timeline import Timeline
from hookrace.result import Event, Restart

# A pod's status reaches the API some seconds after its container exits.
_SECONDS_FROM_REFUSAL_TO_EXIT = 5


@dataclass(frozen=True)
class Crash:
    exit: Event
    pod: Event | None
    link: Event | None  # what ties it to the webhook

    def as_restart(self) -> Restart:
        pod = self.exit.subject.removeprefix("Pod/")
        return Restart(
            pod=pod,
            container=self.exit.data["container"],
            exit_code=self.exit.data["exit_code"],
            reason=self.exit.data["reason"],
            t=self.exit.t,
            component=self.pod.data["component"] if self.pod else pod,
            log=self.exit.data["log"],
            blamed_on_webhook=self.link is not None,
        )


def crashes(timeline: Timeline) -> list[Crash]:
    """One for each restart that the kubelet counted: the nth restart follows the container's nth exit."""
    found = []
    for restart in timeline.of("container-restarted"):
        exits = timeline.of("container-exited", subject=restart.subject)
        exits = [each for each in exits if each.data["container"] == restart.data["container"]]
        if exits:
            ended = exits[min(restart.data["count"], len(exits)) - 1]
            pod = timeline.first("pod-created", subject=restart.subject)
            found.append(Crash(ended, pod, _link(timeline, ended, pod)))
    return found


def _link(timeline: Timeline, ended: Event, pod: Event | None) -> Event | None:
    log = "\n".join(ended.data["log"])
    if pod is None:
        return None
    if missing := pod.data["missing"]:
        siblings = [each for each in timeline.of("pod-created") if each.data["component"] == pod.data["component"]]
        if missing in log or any(each.data["mutated"] and _runs_well(timeline, each) for each in siblings):
            return pod
    account = f"system:serviceaccount:{pod.data['namespace']}:{pod.data['account']}"
    for refusal in reversed(timeline.requests("refused", "denied")):
        just_before = 0 <= ended.t - refusal.t <= _SECONDS_FROM_REFUSAL_TO_EXIT and refusal.data["user"] == account
        if refusal.t <= ended.t and (just_before or refusal.data["webhook"] in log):
            return refusal
    return None


def _runs_well(timeline: Timeline, pod: Event) -> bool:
    exits = timeline.of("container-exited", subject=pod.subject)
    return bool(timeline.of("pod-ready", subject=pod.subject)) and not any(each.bad for each in exits)
