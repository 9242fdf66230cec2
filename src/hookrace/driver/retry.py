"""Retries writes that the API server refused. All retries of a write go through this module."""

import threading
from collections.abc import Callable, Collection

from hookrace.core import clock
from hookrace.core.kube import Object, ObjectRef, describe
from hookrace.driver.background import BackgroundTasks
from hookrace.driver.waiter import Waiter

_QUEUE_POLL_SECONDS = 1


class Retry:
    """Repeats an attempt until it returns True, with at least `interval` seconds between two attempts.

    This class never sleeps. The caller calls `poll` through `Waiter.wait`, a `RetryQueue`, or a loop of its own.
    """

    def __init__(self, attempt: Callable[[], bool], interval: float = 0, *, delay_first_attempt: bool = False) -> None:
        """Pass `delay_first_attempt=True` if an attempt has just failed. The next attempt then waits `interval`."""
        self._attempt = attempt
        self._interval = interval
        self._next_attempt_at = clock.monotonic() + interval if delay_first_attempt else float("-inf")
        self._has_succeeded = False

    def poll(self) -> bool:
        """Make an attempt if one is due, and return True once an attempt has succeeded."""
        if not self._has_succeeded and clock.monotonic() >= self._next_attempt_at:
            self._has_succeeded = self._attempt()
            self._next_attempt_at = clock.monotonic() + self._interval
        return self._has_succeeded


class RetryQueue:
    """Retries refused writes once a second in the background, as a GitOps tool would."""

    def __init__(self, waiter: Waiter, background: BackgroundTasks) -> None:
        self._waiter = waiter
        self._background = background
        self._is_started = False
        self._polling = threading.Lock()
        self._pending: dict[ObjectRef, tuple[Object, Retry]] = {}

    def __contains__(self, obj: Object) -> bool:
        return ObjectRef.of(obj) in self._pending

    def put(self, obj: Object, retry: Retry) -> None:
        """Try the write of `obj` immediately, and queue it for retries if it does not succeed."""
        with self._waiter.blocking_call(has_own_timeout=True):
            if retry.poll():
                return
        self._pending[ObjectRef.of(obj)] = obj, retry
        if not self._is_started:
            self._is_started = True
            self._background.start(self._poll_until_closed)

    def wait_until_written(self, timeout: float | None, among: Collection[Object] | None = None) -> None:
        """Wait for the queued writes of the objects in `among`, or for all queued writes if `among` is None.

        The timeout applies to each write separately.
        """
        if among is None:
            among = [obj for obj, _ in list(self._pending.values())]
        for obj in among:
            self._wait_for(obj, timeout)

    def clear(self) -> None:
        """Give up on every queued write."""
        with self._polling:
            self._pending.clear()

    def _wait_for(self, obj: Object, timeout: float | None) -> None:
        what = f"a write to {describe(obj)} to be admitted"
        self._waiter.wait(lambda: obj not in self, timeout, what=what, reason="write", about=obj)

    def _poll_until_closed(self) -> None:
        while not clock.wait(self._background.closed, _QUEUE_POLL_SECONDS):
            with self._polling:
                for ref, (_, retry) in list(self._pending.items()):
                    if retry.poll():
                        del self._pending[ref]
