"""Writes that did not go in. They are tried again each second while the rest goes on, as GitOps tools do."""

import threading
from collections.abc import Callable, Collection

from hookrace.core.kube import Object, ObjectRef, describe
from hookrace.driver.state import LabState


class Backlog:
    def __init__(self, state: LabState) -> None:
        self._state, self._started = state, False
        self._retrying = threading.Lock()
        self._pending: dict[ObjectRef, tuple[Object, Callable[[], bool]]] = {}

    def __contains__(self, obj: Object) -> bool:
        return ObjectRef.of(obj) in self._pending

    def put(self, obj: Object, attempt: Callable[[], bool]) -> None:
        """The first try is made at once. `attempt` returns False while it is worth another."""
        with self._state.busy(timed=True):
            if attempt():
                return
        self._pending[ObjectRef.of(obj)] = obj, attempt
        if not self._started:
            self._started = True
            self._state.in_background(self._retry)

    def wait(self, timeout: float | None, among: Collection[Object] | None = None) -> None:
        for obj in [each for each, _ in list(self._pending.values())] if among is None else among:
            self._wait_for(obj, timeout)

    def drop(self) -> None:
        with self._retrying:
            self._pending.clear()

    def _wait_for(self, obj: Object, timeout: float | None) -> None:
        what = f"a write to {describe(obj)} to be admitted"
        self._state.wait(lambda: obj not in self, what, "write", about=obj, timeout=timeout)

    def _retry(self) -> None:
        while not self._state.closed.wait(1):
            with self._retrying:
                for ref, (_, attempt) in list(self._pending.items()):
                    if attempt():
                        del self._pending[ref]
