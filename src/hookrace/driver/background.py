"""Background threads that run alongside a scenario and stop when its lab is closed."""

import threading
from collections.abc import Callable
from functools import partial

from hookrace.core import clock, stop
from hookrace.core.errors import HookraceError, Interrupted
from hookrace.recording.health import ClusterHealth
from hookrace.recording.recorder import Recorder

_RESYNC_SECONDS = 1


class BackgroundTasks:
    """Starts a lab's background threads, and raises the first exception from any thread in the scenario's thread."""

    def __init__(self, recorder: Recorder, health: ClusterHealth) -> None:
        self._recorder = recorder
        self._health = health
        self._failure: BaseException | None = None
        self.closed = threading.Event()  # every task returns soon after this is set
        # True once a scenario has started its own controller, which may change any object at any time.
        self.runs_scenario_code = False

    def start(self, work: Callable[[], None]) -> threading.Thread:
        """Run `work` in a thread. If it raises an exception, the scenario's next wait raises that exception."""
        thread = threading.Thread(target=self._run, args=(work,), daemon=True)
        thread.start()
        return thread

    def start_controller(self, reconcile: Callable[[], float | None], pause: float = 0) -> None:
        """Call `reconcile` after each observed change, and at least once a second, with `pause` seconds in between.

        `reconcile` may return a number of seconds after which it wants to be called again.
        """
        self.start(partial(self._reconcile_until_closed, reconcile, pause))

    def start_scenario_controller(self, reconcile: Callable[[], object], pause: float) -> None:
        """Like `start_controller`, but for a function that a scenario provides. Its return value is ignored."""

        def reconcile_without_result() -> None:
            reconcile()

        self.runs_scenario_code = True
        self.start_controller(reconcile_without_result, pause)

    def close(self) -> None:
        """Tell every task to return."""
        self.closed.set()

    def raise_if_stopped_or_failed(self) -> None:
        """Raise an exception if the run is interrupted, the cluster or a task has failed, or the lab is closed."""
        stop.raise_if_requested()
        self._health.raise_if_failed()
        if self._failure:
            raise self._failure
        if self.closed.is_set():
            raise Interrupted

    def _run(self, work: Callable[[], None]) -> None:
        try:
            work()
        except BaseException as error:  # a scenario's own controller may call sys.exit or pytest.fail
            if not self._health.outage_expected and not self.closed.is_set():
                self._failure = self._failure or error

    def _reconcile_until_closed(self, reconcile: Callable[[], float | None], pause: float) -> None:
        while not clock.wait(self.closed, pause) and not stop.requested.is_set():
            change_count = self._recorder.change_count
            try:
                requeue_after = reconcile()
            except HookraceError:
                if not self._health.outage_expected:
                    raise
                requeue_after = None
            self._recorder.wait_for_change(change_count, min(requeue_after or _RESYNC_SECONDS, _RESYNC_SECONDS))
