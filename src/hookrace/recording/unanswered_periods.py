"""Finds the long periods in which every pod of a webhook server was Ready, and yet calls did not reach the server.

The finding `slow-to-answer` reports these periods. A lab reads them too, so that it shortens only a reported wait.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from hookrace.core import events, phases
from hookrace.core.error_classifier import ERRORS_BEFORE_ARRIVAL
from hookrace.core.kube import ObjectRef
from hookrace.core.timeline import Timeline

LONG_SECONDS = 30
# A client that waits for a webhook, such as a chart's hook, tries again at least this often.
RETRY_SECONDS = 15
# In the other phases, hookrace makes the calls fail, or the failures have a finding of their own.
_PHASES_THAT_COUNT = (
    "",
    phases.RESTORE,
    phases.INTERRUPT,
    phases.UP,
    phases.RESTART,
    phases.DELETE_SERVERS,
    phases.EVICT,
    phases.UNINSTALL,
    phases.REBOOT,
)
_POD_CHANGES = (events.PodCreated, events.PodReady, events.PodUnready, events.PodTerminating, events.PodDeleted)


@dataclass(frozen=True)
class UnansweredPeriod:
    """A series of failed calls, during which no pod of the server changed."""

    calls: list[events.Admission]

    @property
    def start(self) -> float:
        return self.calls[0].t

    @property
    def end(self) -> float:
        return self.calls[-1].t

    @property
    def middle(self) -> float:
        return (self.start + self.end) / 2


class AwaitedLease(NamedTuple):
    found: events.LeaseRequest  # a pod's first request for the Lease
    acquired: events.LeaseRequest | None


def long_unanswered_periods(timeline: Timeline, workload: ObjectRef, webhook_names: set[str]) -> list[UnansweredPeriod]:
    """Return the periods of at least LONG_SECONDS. A timeline with an earlier version (--from) has none."""
    if timeline.phase(phases.EARLIER_RELEASE):
        return []
    periods = map(UnansweredPeriod, filter(None, _series_of_failed_calls(timeline, workload, webhook_names)))
    return [period for period in periods if period.end - period.start >= LONG_SECONDS]


def awaited_leases(timeline: Timeline, period: UnansweredPeriod) -> list[AwaitedLease]:
    """Return each Lease that a pod had asked for, and that no running pod held, in the middle of the period."""
    requests_by_lease: dict[str, list[events.LeaseRequest]] = {}
    for request in timeline.events(events.LeaseRequest):
        if _is_of_a_running_pod(timeline, request, period.middle):
            requests_by_lease.setdefault(request.lease, []).append(request)
    awaited = []
    for requests in requests_by_lease.values():
        acquired = next((request for request in requests if request.is_acquired), None)
        if requests[0].t <= period.middle and (acquired is None or acquired.t > period.middle):
            awaited.append(AwaitedLease(requests[0], acquired))
    return awaited


def _is_of_a_running_pod(timeline: Timeline, request: events.LeaseRequest, at: float) -> bool:
    # A StatefulSet's new pod has the name of its predecessor, so only a deletion after the request counts.
    deleted = timeline.first(events.PodDeleted, about=request.ref, after=request.t)
    return deleted is None or deleted.t > at


def _series_of_failed_calls(
    timeline: Timeline, workload: ObjectRef, webhook_names: set[str]
) -> Iterator[list[events.Admission]]:
    is_ready_by_pod: dict[ObjectRef, bool] = {}
    phase = ""
    series: list[events.Admission] = []
    for event in timeline:
        if isinstance(event, events.PhaseOpening) and event.phase:
            phase = event.phase
        elif isinstance(event, _POD_CHANGES) and timeline.is_pod_of(event, workload):
            if isinstance(event, events.PodTerminating | events.PodDeleted):
                if is_ready_by_pod.pop(event.ref, None) is None:
                    continue
            else:
                is_ready_by_pod[event.ref] = isinstance(event, events.PodReady)
            yield series
            series = []
        elif isinstance(event, events.Admission) and event.webhook in webhook_names and _did_not_arrive(event):
            if series and event.t - series[-1].t > RETRY_SECONDS:
                yield series
                series = []
            if phase in _PHASES_THAT_COUNT and is_ready_by_pod and all(is_ready_by_pod.values()):
                series.append(event)
    yield series


def _did_not_arrive(call: events.Admission) -> bool:
    # Why a call failed open is known only when the recording ends.
    return call.call_failed and (call.call_error in ERRORS_BEFORE_ARRIVAL or not call.error)
