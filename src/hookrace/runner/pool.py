"""The clusters of one session. Each is found or created when it is first needed, and removed at the end."""

import secrets
import shlex
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from hookrace.cluster import create, kept_clusters, records
from hookrace.cluster.api import Api
from hookrace.cluster.cluster import Cluster
from hookrace.cluster.settings import ClusterSettings
from hookrace.core import clock, progress, stop
from hookrace.core.errors import HookraceError, Interrupted, MachineError
from hookrace.core.result import Environment, Span
from hookrace.machine import cache, locks
from hookrace.recording.observer import Observer
from hookrace.runner import leftovers
from hookrace.stand_ins.pod_swapping import pod_webhook


class ClusterPool:
    """Provides shared and exclusive clusters, each with a started `Observer`. Any thread may ask for one."""

    def __init__(self, settings: ClusterSettings, rendezvous: Path | None = None, *, short_lived: bool = False) -> None:
        """Processes that pass the same `rendezvous` folder share their clusters, until `close_rendezvous` is called.

        A `short_lived` pool runs only a few variants, so their objects are not deleted until `close`.
        """
        stop.has_clusters_to_clean_up.set()
        self.settings = settings
        self.is_short_lived = short_lived
        self.run_id = secrets.token_hex(4)
        self.environment = Environment()
        self.spans: list[Span] = []  # the duration of each activity, on the monotonic clock
        self._rendezvous = rendezvous
        self._shared: dict[str, Observer] = {}  # by the reuse key of their settings
        self._shared_lock = threading.Lock()
        self._exclusive: list[Cluster] = []
        self._exclusive_boots = 0
        self._is_closed = False
        self._exclusive_changed = threading.Condition()  # Guards the three attributes above.
        self._remover = ThreadPoolExecutor(4)
        self._removals: list[Future[None]] = []
        self._leftovers_lock = threading.Lock()
        with cache.explained_disk_errors():
            # Holding this lock shows other runs that this run is alive, so that they do not delete its objects.
            self._run_lock = locks.lock(_run_lock_file(self.run_id))

    def shared_cluster(self, settings: ClusterSettings) -> Observer:
        """Return the cluster that all variants with these settings share. A matching kept cluster is reused."""
        with self._shared_lock:
            if settings.reuse_key not in self._shared:
                if self._rendezvous:
                    cluster = self._join_rendezvous(self._rendezvous, settings)
                else:
                    cluster = self._find_kept_or_create(settings)
                observer = Observer(cluster)
                # Store the observer first, so that `close` removes the cluster if a later step fails.
                self._shared[settings.reuse_key] = observer
                self._note_environment(cluster, settings)
                _delete_objects_of_killed_runs(cluster)
                observer.start()
            return self._shared[settings.reuse_key]

    @contextmanager
    def exclusive_cluster(
        self, settings: ClusterSettings, workers: int, *, keep: bool, with_stand_ins: bool
    ) -> Iterator[Observer]:
        """Yield a new cluster, and remove it afterwards unless the user wants to `keep` it for inspection.

        `with_stand_ins` starts hookrace's own webhook, which replaces containers with stand-ins, while the cluster
        boots. Otherwise that webhook starts when a variant first needs it.
        """
        with self._exclusive_boot():
            self._remove_clusters_of_killed_runs()
            cluster = self._create(replace(settings, keep_cluster=False), workers, with_stand_ins=with_stand_ins)
            self._exclusive.append(cluster)
        self._note_environment(cluster, settings)
        observer = Observer(cluster)
        try:
            observer.start()
            yield observer
        finally:
            observer.close()
            if keep and not stop.requested.is_set():
                self._keep_for_inspection(cluster)
            else:
                self._remove_in_background(cluster)

    def close(self) -> None:
        """Delete every cluster that is not kept, and delete this run's objects from the kept clusters."""
        with self._shared_lock, self._exclusive_changed:
            # After an interrupt, a boot that is under way removes its own cluster before it ends.
            self._exclusive_changed.wait_for(lambda: not self._exclusive_boots)
            self._is_closed = True
            for cluster in list(self._exclusive):
                self._remove_in_background(cluster)
            self._remover.shutdown()
            for observer in self._shared.values():
                self._close_shared(observer)
            _run_lock_file(self.run_id).unlink(missing_ok=True)
            self._run_lock.close()
        for removal in self._removals:
            removal.result()

    def _close_shared(self, observer: Observer) -> None:
        observer.close()
        if observer.cluster.record.kept and not observer.health.failure:
            with suppress(HookraceError):  # The next run deletes whatever is left.
                self._delete_own_objects(observer.cluster.api)
        if not self._rendezvous:
            _remove_unless_kept(observer.cluster.record)
            observer.cluster.stop_using()

    def _delete_own_objects(self, api: Api) -> None:
        def is_this_run(run_id: str) -> bool:
            return run_id == self.run_id

        leftovers.delete_cluster_scoped(api, is_this_run)
        if stop.requested.is_set():
            leftovers.force_delete_namespaces(api, self.run_id)
            leftovers.delete_cluster_scoped(api, is_this_run)  # An interrupted variant may still have been writing.

    @contextmanager
    def _exclusive_boot(self) -> Iterator[None]:
        """Make `close` wait for the block, so that no cluster appears after the pool has closed."""
        with self._exclusive_changed:
            if self._is_closed:
                raise Interrupted
            self._exclusive_boots += 1
        try:
            yield
        finally:
            with self._exclusive_changed:
                self._exclusive_boots -= 1
                self._exclusive_changed.notify_all()

    def _keep_for_inspection(self, cluster: Cluster) -> None:
        with self._exclusive_changed:
            cluster.record.kept = True
            cluster.record.reuse_key = "to look at"  # No settings have this key, so no later run reuses the cluster.
            cluster.record.save()
            self._exclusive.remove(cluster)
            cluster.stop_using()
        progress.say(
            f"The cluster {cluster.record.name} is left running for you to inspect; `hookrace down` removes it."
        )
        progress.say(f"export KUBECONFIG={shlex.quote(str(cluster.record.kubeconfig))}")

    def _remove_in_background(self, cluster: Cluster) -> None:
        with self._exclusive_changed:
            if cluster in self._exclusive:  # After an interrupt, `close` may already have removed the cluster.
                self._exclusive.remove(cluster)
                self._removals.append(self._remover.submit(cluster.remove))

    def _note_environment(self, cluster: Cluster, settings: ClusterSettings) -> None:
        """Choose the result's environment: a cluster with the session's own settings, or else the first cluster."""
        if settings == self.settings or not self.environment.kubernetes:
            self.environment = cluster.record.environment

    def _remove_clusters_of_killed_runs(self) -> None:
        with self._leftovers_lock:
            records.remove_leftovers()

    def _find_kept_or_create(self, settings: ClusterSettings) -> Cluster:
        self._remove_clusters_of_killed_runs()
        return kept_clusters.find(settings) or self._create(settings)

    def _create(self, settings: ClusterSettings, workers: int = 0, *, with_stand_ins: bool = False) -> Cluster:
        started = clock.monotonic()
        once_api_is_up = pod_webhook.launch if with_stand_ins else lambda cluster: None
        cluster = create.create(settings, workers, once_api_is_up)
        self.spans.append(Span(name="creating a cluster", start=started, seconds=clock.monotonic() - started))
        return cluster

    def _join_rendezvous(self, rendezvous: Path, settings: ClusterSettings) -> Cluster:
        """Return the cluster that the processes share.

        The first process finds or creates the cluster, and writes its name to a file that the other processes read.
        """
        rendezvous.mkdir(mode=0o700, exist_ok=True)
        name_file = rendezvous / f"cluster-{cache.digest(settings.reuse_key)}"
        with locks.lock(name_file):
            for record in records.all_records():
                if record.name == name_file.read_text():
                    if cluster := kept_clusters.attach(record):
                        return cluster
                    raise MachineError(f"the cluster {record.name} no longer answers")
            cluster = self._find_kept_or_create(settings)
            name_file.write_text(cluster.record.name)
            return cluster


def close_rendezvous(rendezvous: Path) -> None:
    """Remove the shared clusters of a rendezvous, unless they are kept. Call this once all its processes are done."""
    names = {name_file.read_text() for name_file in rendezvous.glob("cluster-*")}
    for record in records.all_records():
        if record.name in names:
            _remove_unless_kept(record)


def _remove_unless_kept(record: records.ClusterRecord) -> None:
    if record.kept:
        progress.say(f"The cluster {record.name} is kept; `hookrace down` removes it")
    else:
        record.remove()


def _delete_objects_of_killed_runs(cluster: Cluster) -> None:
    deleted = leftovers.delete_cluster_scoped(cluster.api, lambda run_id: not locks.is_held(_run_lock_file(run_id)))
    if deleted:
        progress.say(f"Removed {deleted} objects that a killed run left on {cluster.record.name}")


def _run_lock_file(run_id: str) -> Path:
    return cache.root() / "runs" / cache.digest(run_id)
