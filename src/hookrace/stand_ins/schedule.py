"""Makes each write of a stand-in controller happen once, and as late as the scenario wants it."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

from hookrace.cluster.api import Refused
from hookrace.core import clock, events
from hookrace.core.kube import Object, ObjectRef, describe
from hookrace.recording.recorder import Recorder

DueTimes = dict[Hashable, float | None]  # When each write is due, or None once it is done.

_RETRY_SECONDS = 1
_NOTICEABLY_LATE_SECONDS = 1.5


@dataclass
class Delays:
    """How late the stand-ins deliver. A scenario may change this at any time."""

    certificate: float = 0
    injection: float = 0
    may_issue: Callable[[], bool] = lambda: True  # No certificate is issued while the scenario's condition is False.


class Schedule:
    """A reconcile loop calls `run_once` for every write that it wants, on every pass."""

    def __init__(self, recorder: Recorder, due_times: DueTimes) -> None:
        self._recorder = recorder
        self._due_times = due_times

    def run_once(
        self, delay: float, obj: Object, purpose: Hashable, write: Callable[[Object], None], *, allowed: bool = True
    ) -> bool:
        """Call `write(obj)` once `delay` seconds have passed since the first call, and return True when it is done.

        A write that the API server refuses is tried again. Each version of `obj` gets one write for each `purpose`.
        """
        job = _job(obj, purpose)
        due = self._due_times.setdefault(job, clock.now() + delay)
        if due is None:
            return True
        if not allowed:
            self._due_times[job] = max(due, clock.now())  # Being held back does not count as running late.
            return False
        if clock.now() < due:
            return False
        self._due_times[job] = clock.now() + _RETRY_SECONDS
        try:
            write(obj)
        except Refused:  # The audit log puts the refusal on the timeline.
            return False
        self._due_times[job] = None
        lateness = clock.now() - due
        if lateness > _NOTICEABLY_LATE_SECONDS and delay >= 1:
            text = f"the stand-in issuer served {describe(obj)} {lateness:.0f} s later than told to"
            self._recorder.add(events.RanLate(text=text))
        return True

    def is_done(self, obj: Object, purpose: Hashable) -> bool:
        job = _job(obj, purpose)
        return job in self._due_times and self._due_times[job] is None

    @property
    def seconds_to_next(self) -> float | None:
        """Return the time until the next write falls due, or None if none lies ahead."""
        now = clock.now()
        due_times = list(self._due_times.values())  # Another controller's thread may add one meanwhile.
        return min((due - now for due in due_times if due and due > now), default=None)


def _job(obj: Object, purpose: Hashable) -> Hashable:
    """An object that is written again has a new generation, and may have lost what a stand-in put there."""
    metadata = obj["metadata"]
    version = metadata.get("generation") or metadata.get("resourceVersion")
    return ObjectRef.of(obj), metadata.get("uid"), version, purpose
