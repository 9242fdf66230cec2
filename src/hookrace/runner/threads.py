"""The scheduler's threads."""

import threading
from collections.abc import Callable

from hookrace.core.errors import HookraceError, MachineError, describe_internal_error


class ThreadGroup:
    """Starts daemon threads, counts those that are running, and keeps the first failure of any of them."""

    def __init__(self) -> None:
        self.failure: HookraceError | None = None
        self._threads: list[threading.Thread] = []

    def start(self, work: Callable[[], None]) -> threading.Thread:
        thread = threading.Thread(target=self._run, args=(work,), name="scheduled", daemon=True)
        thread.start()
        self._threads.append(thread)
        return thread

    def count_running(self) -> int:
        self._threads = [thread for thread in self._threads if thread.is_alive()]
        return len(self._threads)

    def _run(self, work: Callable[[], None]) -> None:
        try:
            work()
        except HookraceError as error:
            self.failure = self.failure or error
        except Exception as error:
            self.failure = self.failure or MachineError(f"hookrace failed: {describe_internal_error(error)}")
