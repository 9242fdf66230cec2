"""A scenario's time limit, measured from the start of its timeline (t = 0)."""

from collections.abc import Iterator
from contextlib import contextmanager

from hookrace.core import clock, events
from hookrace.driver.scenario_errors import ScenarioHung
from hookrace.recording.recorder import Recorder

DEFAULT_SECONDS = 120
# If a scenario is still running this long after its deadline, and is not inside a blocking call, hookrace assumes that
# the scenario will never return.
_GRACE_SECONDS = 15


class Deadline:
    """Sets the start of the timeline, and reports when a scenario has used up its time."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self.seconds = float(DEFAULT_SECONDS)
        self._overtime = 0.0
        self._was_reported = False
        self._has_seen_a_write = False
        self._has_seen_an_install = False
        # The number of `blocking_call` blocks that are currently running.
        self._blocking_calls = 0
        self._last_blocked_at = 0.0

    @property
    def elapsed_seconds(self) -> float:
        """The seconds since the start of the timeline."""
        return clock.now() - self._recorder.start_time

    def start_timeline_at_first_install(self) -> None:
        """Start the timeline now, if this is the first install."""
        if not self._has_seen_an_install:
            self._has_seen_an_install = True
            self._recorder.start_time = clock.now()

    def start_timeline_at_first_write(self) -> None:
        """Start the timeline now, if this is the first write and nothing has been installed."""
        if not self._has_seen_a_write and not self._has_seen_an_install:
            self._has_seen_a_write = True
            self._recorder.start_time = clock.now()

    def set(self, seconds: float, overtime: float) -> None:
        """Move the deadline. A scenario that misses it is `stuck`, but may run `overtime` seconds more."""
        self.seconds = seconds
        self._overtime = overtime
        self._was_reported = False
        self._recorder.add(events.DeadlineSet(text=f"the deadline is {seconds:g} s", at=seconds))

    def is_newly_missed(self) -> bool:
        """Return True on the first call after the deadline has passed, so that the miss is recorded only once."""
        if self._was_reported or self.elapsed_seconds <= self.seconds:
            return False
        self._was_reported = True
        return True

    def is_overtime_over(self) -> bool:
        """Return True once both the deadline and its overtime have passed."""
        return self.elapsed_seconds > self.seconds + self._overtime

    def raise_if_scenario_hangs(self) -> None:
        """Raise ScenarioHung if the scenario's own code is still running long after the deadline."""
        if not self._blocking_calls and clock.now() > self._limit + _GRACE_SECONDS:
            raise ScenarioHung(self.seconds)

    @contextmanager
    def blocking_call(self, *, has_own_timeout: bool) -> Iterator[None]:
        """Exclude the time spent in the `with` block from `raise_if_scenario_hangs`.

        Pass `has_own_timeout=True` if the code in the block enforces its own timeout.
        """
        self.raise_if_scenario_hangs()
        began = clock.now()
        self._blocking_calls += 1
        try:
            yield
        finally:
            # An endless loop of short calls after the deadline must not keep moving the limit.
            if has_own_timeout or began <= self._limit or clock.now() - began >= _GRACE_SECONDS:
                self._last_blocked_at = clock.now()
            self._blocking_calls -= 1

    @property
    def _limit(self) -> float:
        return max(self._recorder.start_time + self.seconds + self._overtime, self._last_blocked_at)
