"""What a real server's exit codes, log and rejected API requests say about why it does not come up."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from http import HTTPStatus
from textwrap import shorten

from hookrace.checks.common.phrases import join_names
from hookrace.core import events
from hookrace.core.events import Observed
from hookrace.core.kube import ObjectRef
from hookrace.core.plural import times
from hookrace.core.timeline import Timeline, first_and_last

_CORRECT_THE_LOG = (
    "Correct what its log names. Here it can reach the API server and the install's Services, and nothing else. "
    "Containers whose images were not given are stand-ins: --pull runs them all."
)
_QUOTED_LOG_LINES = 5


@dataclass(frozen=True)
class ContainerFailure:
    """How a workload's container ended, or else how its log does. It is empty if the timeline has neither."""

    description: str = ""
    events: Sequence[Observed] = ()
    forbidden_requests: Sequence[str] = ()  # Such as "list secrets in acme".

    def advice(self, otherwise: str = _CORRECT_THE_LOG) -> str:
        """Return the advice. A request that the API server forbade is the likeliest reason why a server gives up."""
        if not self.forbidden_requests:
            return otherwise
        return f"Let its service account {join_names(self.forbidden_requests)}. If it needs none of that: {otherwise}"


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
        f"Its container {last.container} exited {times(len(same_pod))}, "
        f"with exit code {last.exit_code} ({last.reason})."
    )
    # An earlier pod's requests say nothing: an uninstall takes its permissions away while it stops.
    return _failure(state, log, first_and_last(crashes), _rejected_requests(timeline, last.ref, last.t))


def _still_running(timeline: Timeline, last_log: events.LastLog, until: float) -> ContainerFailure:
    scans = timeline.events(events.PortsSeen, about=last_log.ref)[-1:]
    state = f"Its container {last_log.container} keeps running"
    if scans:
        state += f", and listens on {join_names(map(str, scans[0].ports)) or 'no port'}"
    return _failure(f"{state}.", last_log.log, [last_log, *scans], _rejected_requests(timeline, last_log.ref, until))


def _failure(
    state: str, log: Sequence[str], shown_by: Sequence[Observed], rejected: Sequence[events.Asked]
) -> ContainerFailure:
    lines = [shorten(line, 300) for line in log if line.strip()][-_QUOTED_LOG_LINES:]
    description = f"{state} Its log ends: {' | '.join(lines)}" if lines else f"{state} Its log is empty."
    if rejected:
        requests = join_names(f"{_describe_request(request)} ({request.code})" for request in rejected)
        description += f" (The API server had rejected its requests to {requests}.)"
    forbidden = [_describe_request(request) for request in rejected if request.code == HTTPStatus.FORBIDDEN]
    return ContainerFailure(description, [*shown_by, *rejected[:3]], forbidden)


def _rejected_requests(timeline: Timeline, pod: ObjectRef, until: float) -> list[events.Asked]:
    """Return the pod's failed requests, the latest first. A conflict is no failure: it is how a lease is shared."""
    return [
        request
        for request in reversed(timeline.events(events.Asked, about=pod))
        if request.t <= until and request.code >= HTTPStatus.FORBIDDEN and request.code != HTTPStatus.CONFLICT
    ]


def _describe_request(request: events.Asked) -> str:
    words = [request.verb, request.resource, request.name, f"in {request.within}" if request.within else ""]
    return " ".join(word for word in words if word)
