"""Schedules the writes of the stand-in controllers, so that each write happens once, after the configured delay."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

from hookrace.cluster.api import RequestRefused
from hookrace.core import clock, events
from hookrace.core.kube import Object, ObjectRef, describe
from hookrace.recording.recorder import Recorder

DueTimes = dict[Hashable, float | None]  # When each write is due, or None once it is done.

_RETRY_SECONDS = 1
_NOTICEABLY_LATE_SECONDS = 1.5


@dataclass
class Delays:
    """The stand-ins' delays, in seconds. A scenario may change them at any time."""

    # The delay before a certificate is written to its Secret.
    certificate_seconds: float = 0
    # The delay before a CA is injected into a caBundle.
    injection_seconds: float = 0
    may_issue: Callable[[], bool] = lambda: True  # No certificate is issued while the scenario's condition is False.


class Schedule:
    """Runs delayed writes. On every pass, a reconcile loop calls `run_once` for each write that it needs."""

    def __init__(self, recorder: Recorder, due_times: DueTimes) -> None:
        self._recorder = recorder
        self._due_times = due_times

    def run_once(
        self, delay: float, obj: Object, purpose: Hashable, write: Callable[[Object], None], *, allowed: bool = True
    ) -> bool:
        """Call `write(obj)` once `delay` seconds have passed since the first call, and return True when it is done.

        A write that the API server refuses is tried again. Each version of `obj` gets one write for each `purpose`.
        """
        write_key = _write_key(obj, purpose)
        due = self._due_times.setdefault(write_key, clock.now() + delay)
        if due is None:
            return True
        if not allowed:
            # Move the due time forward, so that the time spent blocked is not reported as lateness.
            self._due_times[write_key] = max(due, clock.now())
            return False
        if clock.now() < due:
            return False
        self._due_times[write_key] = clock.now() + _RETRY_SECONDS
        try:
            write(obj)
        except RequestRefused:  # The audit log puts the refusal on the timeline.
            return False
        self._due_times[write_key] = None
        lateness = clock.now() - due
        if lateness > _NOTICEABLY_LATE_SECONDS and delay >= 1:
            text = f"hookrace's certificate stand-in handled {describe(obj)} {lateness:.0f} s later than scheduled"
            self._recorder.add(events.StandInRanLate(text=text))
        return True

    def is_done(self, obj: Object, purpose: Hashable) -> bool:
        write_key = _write_key(obj, purpose)
        return write_key in self._due_times and self._due_times[write_key] is None

    @property
    def seconds_to_next(self) -> float | None:
        """Return the seconds until the next write is due, or None if no write is scheduled."""
        now = clock.now()
        due_times = list(self._due_times.values())  # Another controller's thread may add one meanwhile.
        return min((due - now for due in due_times if due and due > now), default=None)


def _write_key(obj: Object, purpose: Hashable) -> Hashable:
    """Return the key of one write.

    The key includes the object's version, because an update may have removed what a stand-in wrote to the object.
    """
    metadata = obj["metadata"]
    version = metadata.get("generation") or metadata.get("resourceVersion")
    return ObjectRef.of(obj), metadata.get("uid"), version, purpose
