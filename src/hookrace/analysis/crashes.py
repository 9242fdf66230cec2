"""Lists container restarts, and finds evidence that the webhook caused a restart."""

from dataclasses import dataclass

from hookrace.core import events
from hookrace.core.result import Restart
from hookrace.core.timeline import Timeline

# A container's exit is recorded up to this long after the refused request that caused it, because the pod's status
# takes some seconds to reach the API server.
_SECONDS_FROM_REFUSAL_TO_EXIT = 5


@dataclass(frozen=True)
class Crash:
    """An exit after which the kubelet restarted the container."""

    exit: events.ContainerExited
    component: str  # the pod's `app` label, or the pod's name if there is no such label
    webhook_evidence: events.TimelineEvent | None  # the missed mutation or the refusal that explains the exit

    def as_restart(self) -> Restart:
        """Convert the crash to the Restart model that result.json stores."""
        return Restart(
            pod=self.exit.ref.name,
            container=self.exit.container,
            exit_code=self.exit.exit_code,
            reason=self.exit.reason,
            t=self.exit.t,
            component=self.component,
            log=self.exit.log,
            blamed_on_webhook=self.webhook_evidence is not None,
        )


def crashes_in(timeline: Timeline) -> list[Crash]:
    """Return a Crash for each restart that the kubelet counted. The nth restart is paired with the nth exit."""
    crashes = []
    for restart in timeline.events(events.ContainerRestarted):
        pod_exits = timeline.events(events.ContainerExited, about=restart.ref)
        exits = [exited for exited in pod_exits if exited.container == restart.container]
        if not exits:
            continue
        exited = exits[min(restart.count, len(exits)) - 1]
        pod = timeline.first(events.PodCreated, about=restart.ref)
        if pod:
            crashes.append(Crash(exited, pod.component, _webhook_evidence(timeline, exited, pod)))
        else:
            crashes.append(Crash(exited, exited.ref.name, None))
    return crashes


def _webhook_evidence(
    timeline: Timeline, exited: events.ContainerExited, pod: events.PodCreated
) -> events.TimelineEvent | None:
    """Return the event that shows that the webhook caused the exit: a missed mutation or a rejected request."""
    log = "\n".join(exited.log)
    if pod.missing and (pod.missing in log or _mutated_sibling_runs(timeline, pod)):
        return pod
    account = f"system:serviceaccount:{pod.namespace}:{pod.account}"
    for refusal in reversed(timeline.requests("refused", "denied")):
        if refusal.t > exited.t:
            continue
        was_its_last_request = refusal.user == account and exited.t - refusal.t <= _SECONDS_FROM_REFUSAL_TO_EXIT
        if was_its_last_request or refusal.webhook in log:
            return refusal
    return None


def _mutated_sibling_runs(timeline: Timeline, pod: events.PodCreated) -> bool:
    """Return True if another pod of the same component was mutated, became Ready and never crashed."""
    for sibling in timeline.events(events.PodCreated):
        if sibling.component == pod.component and sibling.mutated:
            has_crashed = any(exited.bad for exited in timeline.events(events.ContainerExited, about=sibling.ref))
            if timeline.events(events.PodReady, about=sibling.ref) and not has_crashed:
                return True
    return False
