"""The clusters of one run: found or created when first needed, and removed at the end."""

import secrets
import shlex
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from hookrace.cluster import create, kept_clusters, records
from hookrace.cluster.api import Api
from hookrace.cluster.cluster import Cluster
from hookrace.cluster.settings import Settings
from hookrace.core import labels, progress, stop
from hookrace.core.errors import HookraceError, Interrupted, MachineError
from hookrace.core.result import Environment, Span
from hookrace.driver import namespaces
from hookrace.lab import cleanup
from hookrace.machine import cache, locks
from hookrace.recording.observer import Observer
from hookrace.runner.spares import Spares
from hookrace.stand_ins.pod_swapping import pod_webhook


class ClusterPool:
    def __init__(self, settings: Settings, rendezvous: Path | None = None, *, short_lived: bool = False) -> None:
        """Processes with the same `rendezvous` folder share clusters, and leave removing them to `close_rendezvous`.

        One that is `short_lived` runs only a few variants, so their objects can wait for `close`.
        """
        self.settings, self._rendezvous, self.is_short_lived = settings, rendezvous, short_lived
        stop.heeded.set()
        self.run_id = secrets.token_hex(4)
        self.environment = Environment()
        self.spans: list[Span] = []  # on the monotonic clock
        self._shared: dict[str, Observer] = {}
        self._exclusive: list[Cluster] = []
        self.spares = Spares(self._create_a_spare)
        self._creating = threading.Lock()  # a shared cluster
        self._remover, self._removals = ThreadPoolExecutor(4), list[Future[None]]()
        self._tidying = threading.Lock()
        self._boots = 0  # of exclusive clusters, under way
        self._closing = threading.Condition()
        with cache.explained_disk_errors():
            self._alive = locks.lock(_run_lock(self.run_id))

    def shared(self, settings: Settings) -> Observer:
        with self._creating:
            if settings.reuse_key not in self._shared:
                cluster = self._agree_on_one(settings) if self._rendezvous else self._find_or_create(settings)
                observer = self._shared[settings.reuse_key] = Observer(cluster)
                self._note_environment(cluster, settings)
                if stale := cleanup.delete_leftovers(cluster.api, lambda run: not locks.is_held(_run_lock(run))):
                    progress.say(f"Removed {stale} objects that a killed run left on {cluster.record.name}")
                observer.start()
            return self._shared[settings.reuse_key]

    @contextmanager
    def exclusive(self, settings: Settings, workers: int, *, keep: bool, with_stand_ins: bool) -> Iterator[Observer]:
        """`with_stand_ins`, the node's webhook starts with the cluster, and not only once a variant needs it."""
        with self._counted_as_a_boot():
            with self._tidying:
                records.remove_leftovers()
            own = replace(settings, keep=False)
            cluster = self.spares.take(own, workers) or self._create(own, workers, with_stand_ins=with_stand_ins)
            self._exclusive.append(cluster)
        self._note_environment(cluster, settings)
        observer = Observer(cluster)
        try:
            observer.start()
            yield observer
        finally:
            observer.close()
            if keep and not stop.requested.is_set():
                self._leave(cluster)
            self._remove_exclusive(cluster)

    def boot_a_spare(self, settings: Settings, workers: int) -> None:
        self.spares.boot(replace(settings, keep=False), workers)

    def drop_spares(self) -> None:
        spares, self.spares = self.spares, Spares(self._create_a_spare)
        self._removals += [self._remover.submit(each.remove) for each in spares.give_up()]

    def close(self) -> None:
        # After an interrupt, a creation under way removes its own cluster before it ends.
        with self._creating, self._closing:
            self._closing.wait_for(lambda: not self._boots)
            self.drop_spares()
            for cluster in list(self._exclusive):
                self._remove_exclusive(cluster)
            self._remover.shutdown()
            for observer in self._shared.values():
                observer.close()
                if observer.cluster.record.kept and not observer.health.failure:
                    with suppress(HookraceError):  # the next run deletes leftovers too
                        self._delete_ours(observer.cluster.api)
                if not self._rendezvous:
                    _finish_with(observer.cluster.record)
                    observer.cluster.release()
            _run_lock(self.run_id).unlink(missing_ok=True)
            self._alive.close()
        for removal in self._removals:
            removal.result()

    @contextmanager
    def _counted_as_a_boot(self) -> Iterator[None]:
        with self._closing:
            if self._alive.closed:
                raise Interrupted
            self._boots += 1
        try:
            yield
        finally:
            with self._closing:
                self._boots -= 1
                self._closing.notify_all()

    def _delete_ours(self, api: Api) -> None:
        cleanup.delete_leftovers(api, lambda run: run == self.run_id)
        if stop.requested.is_set():
            namespaces.force_delete(api, f"{labels.RUN}={self.run_id}")
            cleanup.delete_leftovers(api, lambda run: run == self.run_id)  # a write may have been under way

    def _leave(self, cluster: Cluster) -> None:
        with self._closing:
            self._exclusive.remove(cluster)
            cluster.record.kept, cluster.record.reuse_key = (
                True,
                "to look at",
            )  # so no later run takes it for a clean one
            cluster.record.save()
            cluster.release()
        progress.say(f"The cluster {cluster.record.name} is left to look at; `hookrace down` removes it.")
        progress.say(f"export KUBECONFIG={shlex.quote(str(cluster.record.kubeconfig))}")

    def _remove_exclusive(self, cluster: Cluster) -> None:
        with self._closing:
            if cluster in self._exclusive:
                self._exclusive.remove(cluster)
                self._removals.append(self._remover.submit(cluster.remove))  # the run goes on meanwhile

    def _note_environment(self, cluster: Cluster, settings: Settings) -> None:
        if settings == self.settings or not self.environment.kubernetes:
            self.environment = cluster.record.environment

    def _find_or_create(self, settings: Settings) -> Cluster:
        with self._tidying:
            records.remove_leftovers()
        return kept_clusters.find(settings) or self._create(settings)

    def _create_a_spare(self, settings: Settings, workers: int, is_wanted: Callable[[], bool]) -> Cluster:
        return self._create(settings, workers, is_wanted, with_stand_ins=True)

    def _create(
        self,
        settings: Settings,
        workers: int = 0,
        is_wanted: Callable[[], bool] = lambda: True,
        *,
        with_stand_ins: bool = False,
    ) -> Cluster:
        began = time.monotonic()
        cluster = create.create(settings, workers, is_wanted, pod_webhook.launch if with_stand_ins else lambda _: None)
        self.spans.append(Span(name="creating a cluster", start=began, seconds=time.monotonic() - began))
        return cluster

    def _agree_on_one(self, settings: Settings) -> Cluster:
        assert self._rendezvous
        self._rendezvous.mkdir(mode=0o700, exist_ok=True)
        note = self._rendezvous / f"cluster-{cache.digest(settings.reuse_key)}"
        with locks.lock(note):
            for record in records.every():
                if record.name == note.read_text():
                    if cluster := kept_clusters.attach(record):
                        return cluster
                    raise MachineError(f"the cluster {record.name} no longer answers")
            cluster = self._find_or_create(settings)
            note.write_text(cluster.record.name)
            return cluster


def close_rendezvous(rendezvous: Path) -> None:
    names = {note.read_text() for note in rendezvous.glob("cluster-*")}
    for record in records.every():
        if record.name in names:
            _finish_with(record)


def _finish_with(record: records.Record) -> None:
    if record.kept:
        progress.say(f"The cluster {record.name} is kept; `hookrace down` removes it")
    else:
        record.remove()


def _run_lock(run_id: str) -> Path:
    return cache.root() / "runs" / cache.digest(run_id)
