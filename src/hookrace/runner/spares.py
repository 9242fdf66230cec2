"""Clusters that boot while the last variants of a batch are waiting, for the batch that is expected to follow."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from hookrace.cluster.cluster import Cluster
from hookrace.cluster.settings import Settings
from hookrace.core.errors import HookraceError

Create = Callable[[Settings, int, Callable[[], bool]], Cluster]


class Spares:
    def __init__(self, create: Create) -> None:
        self._create = create
        self._booting: list[tuple[Settings, int, Future[Cluster]]] = []
        self._lock = threading.Lock()
        self._are_wanted = True

    def __len__(self) -> int:
        return len(self._booting)

    def boot(self, settings: Settings, workers: int) -> None:
        thread = ThreadPoolExecutor(1)
        with self._lock:
            self._booting.append(
                (settings, workers, thread.submit(self._create, settings, workers, lambda: self._are_wanted))
            )
        thread.shutdown(wait=False)

    def take(self, settings: Settings, workers: int) -> Cluster | None:
        """Once it has booted. One that failed to is as none, so that the caller's own boot says why."""
        with self._lock:
            found = next((each for each in self._booting if each[:2] == (settings, workers)), None)
            if found is None:
                return None
            self._booting.remove(found)
        with suppress(HookraceError):
            return found[2].result()
        return None

    def give_up(self) -> list[Cluster]:
        """Ends the boots that are under way. Returns the clusters that are up."""
        self._are_wanted = False
        return [cluster for settings, workers, _ in list(self._booting) if (cluster := self.take(settings, workers))]
