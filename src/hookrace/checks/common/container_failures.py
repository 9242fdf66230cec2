"""Explains why a real server does not start, from its exit codes, its log and its rejected API requests."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from http import HTTPStatus
from textwrap import shorten

from hookrace.checks.common.phrases import join_names
from hookrace.core import events
from hookrace.core.events import TimelineEvent
from hookrace.core.kube import ObjectRef
from hookrace.core.plural import times
from hookrace.core.timeline import Timeline, first_and_last

_FIX_THE_LOGGED_ERROR = (
    "Fix the error that the container's log shows. In the test cluster, a pod can reach only the API server and the "
    "install's Services. Containers whose images you did not supply are replaced by stand-ins. Pass --pull to run all "
    "the real images."
)
_QUOTED_LOG_LINES = 5


@dataclass(frozen=True)
class ContainerFailure:
    """How a workload's container exited or, if it still runs, the end of its log. Empty if neither was recorded."""

    description: str = ""
    events: Sequence[TimelineEvent] = ()
    forbidden_requests: Sequence[str] = ()  # Such as "list secrets in acme".

    def advice(self, otherwise: str = _FIX_THE_LOGGED_ERROR) -> str:
        """Return RBAC advice if the API server forbade a request, which is the likeliest cause, or else `otherwise`."""
        if not self.forbidden_requests:
            return otherwise
        return (
            f"Grant the pod's ServiceAccount permission to {join_names(self.forbidden_requests)}. If the server does "
            f"not need that permission, the cause is elsewhere. {otherwise}"
        )


def container_failure(timeline: Timeline, workload: ObjectRef, until: float = math.inf) -> ContainerFailure:
    """Return what the timeline shows of the workload's container, up to the time `until`."""
    exits = [event for event in timeline.events(events.ContainerExited) if timeline.is_pod_of(event, workload)]
    if crashes := [event for event in exits if event.bad and event.t <= until]:
        return _crashed(timeline, crashes)
    if logs := [log for log in timeline.events(events.LastLog) if timeline.is_pod_of(log, workload)]:
        return _still_running(timeline, logs[0], until)
    return ContainerFailure()


def _crashed(timeline: Timeline, crashes: Sequence[events.ContainerExited]) -> ContainerFailure:
    last = crashes[-1]
    same_pod = [crash for crash in crashes if crash.ref == last.ref]
    log = next((crash.log for crash in reversed(same_pod) if crash.log), [])
    state = (
        f"The container {last.container} exited {times(len(same_pod))}, "
        f"with exit code {last.exit_code} ({last.reason})."
    )
    # Only the last pod's requests count. An earlier pod may have lost its RBAC permissions in an uninstall.
    return _failure(state, log, first_and_last(crashes), _rejected_requests(timeline, last.ref, last.t))


def _still_running(timeline: Timeline, last_log: events.LastLog, until: float) -> ContainerFailure:
    scans = timeline.events(events.PortsSeen, about=last_log.ref)[-1:]
    state = f"The container {last_log.container} is still running"
    if scans:
        state += f", and listens on {join_names(map(str, scans[0].ports)) or 'no port'}"
    return _failure(f"{state}.", last_log.log, [last_log, *scans], _rejected_requests(timeline, last_log.ref, until))


def _failure(
    state: str, log: Sequence[str], shown_by: Sequence[TimelineEvent], rejected: Sequence[events.PodApiRequest]
) -> ContainerFailure:
    lines = [shorten(line, 300) for line in log if line.strip()][-_QUOTED_LOG_LINES:]
    description = f"{state} Its log ends with: {' | '.join(lines)}" if lines else f"{state} Its log is empty."
    if rejected:
        requests = join_names(f"{_describe_request(request)} ({request.code})" for request in rejected)
        description += f" (The API server rejected the pod's requests to {requests}.)"
    forbidden = [_describe_request(request) for request in rejected if request.code == HTTPStatus.FORBIDDEN]
    return ContainerFailure(description, [*shown_by, *rejected[:3]], forbidden)


def _rejected_requests(timeline: Timeline, pod: ObjectRef, until: float) -> list[events.PodApiRequest]:
    """Return the pod's failed API requests, latest first, except 409 Conflict, which is normal in leader election."""
    return [
        request
        for request in reversed(timeline.events(events.PodApiRequest, about=pod))
        if request.t <= until and request.code >= HTTPStatus.FORBIDDEN and request.code != HTTPStatus.CONFLICT
    ]


def _describe_request(request: events.PodApiRequest) -> str:
    words = [request.verb, request.resource, request.name, f"in {request.within}" if request.within else ""]
    return " ".join(word for word in words if word)
