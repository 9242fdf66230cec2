"""Waits for conditions. All of a lab's waits go through this module."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import TypeVar

from hookrace.core import clock, events
from hookrace.core.kube import Object
from hookrace.driver.background import BackgroundTasks
from hookrace.driver.deadline import Deadline
from hookrace.driver.scenario_errors import WaitFailed
from hookrace.recording.recorder import Recorder

T = TypeVar("T")

# Every wait checks for an interrupt or a background failure at least this often.
_CHECK_SECONDS = 0.2


@dataclass(frozen=True)
class AbortReason:
    """The reason why a wait cannot succeed, however long it lasts."""

    text: str
    reason: events.WaitReason
    # The object that the wait was for, if any.
    about: Object | None = None


AbortCheck = Callable[[], AbortReason | None]


class Waiter:
    """Waits for conditions, and records on the timeline each wait that fails."""

    def __init__(self, recorder: Recorder, deadline: Deadline, background: BackgroundTasks) -> None:
        self._recorder = recorder
        self._deadline = deadline
        self._background = background
        # Total seconds spent waiting, keyed by the `what` argument of `wait`.
        self.seconds_waited: dict[str, float] = defaultdict(float)
        self._open_measurements: Counter[int] = Counter()  # by thread

    def wait(
        self,
        condition: Callable[[], T | None],
        timeout: float | None,
        *,
        what: str,
        reason: events.WaitReason,
        about: Object | None = None,
        poll: float | None = None,
        abort_if: AbortCheck | None = None,
    ) -> T:
        """Return the first truthy value of `condition`, or raise WaitFailed.

        By default, the condition is evaluated after each change that the recorder observes. If the condition sends API
        requests, pass `poll` to evaluate it every `poll` seconds instead.

        The wait fails after `timeout` seconds, at the scenario's deadline if `timeout` is None, or as soon as
        `abort_if` gives a reason. `what` completes the phrase "waiting for ...". `reason` and `about` (the awaited
        object) are stored in the event that records a failed wait.
        """
        began = clock.monotonic()
        with self.blocking_call(has_own_timeout=timeout is not None), self.measuring(what):
            while True:
                self.raise_if_stopped_or_failed()
                change_count = self._recorder.change_count
                if value := condition():
                    return value
                if timeout is None:
                    self._check_deadline(what, reason, about)
                elif clock.monotonic() - began > timeout:
                    raise self.record_failed_wait(
                        f"timed out after {timeout:g} s waiting for {what}", reason, about, waited=timeout
                    )
                if abort_if:
                    self.raise_if_aborted(abort_if())
                if poll:
                    clock.sleep(poll)
                else:
                    self._recorder.wait_for_change(change_count, _CHECK_SECONDS)

    def holds_within(self, seconds: float, condition: Callable[[], object], *, poll: float = 0.05) -> bool:
        """Return True as soon as the condition holds, or False after `seconds`. A timeout is not a failure."""
        until = clock.monotonic() + seconds
        while not condition():
            if clock.monotonic() >= until:
                return False
            self.sleep(poll)
        return True

    def sleep(self, seconds: float, *, what: str = "a fixed time to pass") -> None:
        """Sleep for `seconds`, while still checking for interrupts and background failures."""
        until = clock.monotonic() + seconds
        is_part_of_a_wait = self._open_measurements[threading.get_ident()] > 0
        with self.blocking_call(), nullcontext() if is_part_of_a_wait else self.measuring(what):
            while (remaining := until - clock.monotonic()) > 0:
                self.raise_if_stopped_or_failed()
                clock.sleep(min(remaining, _CHECK_SECONDS))

    def record_failed_wait(
        self, text: str, reason: events.WaitReason, about: Object | None, waited: float = 0
    ) -> WaitFailed:
        """Record a failed wait, and return the exception for the caller to raise."""
        self._recorder.add(
            events.DeadlineMissed(text=text, bad=True, reason=reason, waited=waited, **events.about(about))
        )
        return WaitFailed(text, about)

    def raise_if_aborted(self, abort: AbortReason | None) -> None:
        """Record a failed wait and raise WaitFailed, unless `abort` is None."""
        if abort:
            raise self.record_failed_wait(abort.text, abort.reason, abort.about)

    def raise_if_stopped_or_failed(self) -> None:
        """Raise an exception if the run was interrupted or has failed. Call this between the steps of a long loop."""
        self._background.raise_if_stopped_or_failed()

    @contextmanager
    def blocking_call(self, *, has_own_timeout: bool = False) -> Iterator[None]:
        """Wrap a call that may block, so that its duration does not make `Deadline.raise_if_scenario_hangs` fail.

        Pass `has_own_timeout=True` if the call enforces its own timeout.
        """
        self.raise_if_stopped_or_failed()
        with self._deadline.blocking_call(has_own_timeout=has_own_timeout):
            yield

    @contextmanager
    def measuring(self, what: str) -> Iterator[None]:
        """Add the block's duration to `seconds_waited`. `what` completes the phrase "waiting for ..."."""
        began, thread = clock.monotonic(), threading.get_ident()
        self._open_measurements[thread] += 1
        try:
            yield
        finally:
            self._open_measurements[thread] -= 1
            self.seconds_waited[what] += clock.monotonic() - began

    def _check_deadline(self, what: str, reason: events.WaitReason, about: Object | None) -> None:
        deadline = self._deadline
        text = f"the deadline passed at {deadline.seconds:.0f} s, waiting for {what}"
        # Check the overtime first. In the other order, the deadline could pass between the two checks, and WaitFailed
        # would be raised without the miss being recorded.
        is_over = deadline.is_overtime_over()
        if deadline.is_newly_missed():
            self.record_failed_wait(text, reason, about, waited=deadline.seconds)
        if is_over:
            raise WaitFailed(text)
