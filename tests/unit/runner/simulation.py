"""Runs the real session, scheduler and pool on fake clusters, with scenarios that only spend simulated time."""

import threading
import time
from dataclasses import dataclass
from types import SimpleNamespace

import pytest
from unit.fakes.cluster import FakeCluster
from unit.samples import configuration, service, text_of, workload

from hookrace.cluster import create, kept_clusters
from hookrace.cluster.settings import ClusterSettings
from hookrace.core import clock, events, progress, stop
from hookrace.core.scenario_spec.scenario import scenario
from hookrace.install.subject import Subject
from hookrace.machine import capacity
from hookrace.manifests.renaming import Renaming
from hookrace.recording.recorder import Recorder
from hookrace.runner import pool, variant_run
from hookrace.runner.session import Session
from hookrace.runner.variants import Variant

BOOT_SECONDS = 2


class LockstepClock:
    """Moves the time only while every thread of the scheduler waits, so that a run always takes the same course.

    The shared FakeClock would let the polling scheduler race ahead of a thread that has only just been started.
    """

    def __init__(self):
        self.elapsed = 0.0
        self._test_thread = threading.current_thread()
        self._older_threads = set(threading.enumerate())
        self._sleepers = {}  # for each thread: the event that it waits for, its deadline, and the event that wakes it

    def now(self):
        return self.elapsed

    monotonic = now

    def wait(self, event, seconds):
        deadline = self.elapsed + seconds
        if threading.current_thread() is self._test_thread:
            self._let_threads_run()
            while not event.is_set() and self.elapsed < deadline:
                self.elapsed = min([deadline, *(due for _, due, _ in self._sleepers.values())])
                self._let_threads_run()
        else:
            woken = threading.Event()
            self._sleepers[threading.current_thread()] = (event, deadline, woken)
            while not stop.requested.is_set() and not woken.wait(0.05):
                pass
        return event.is_set()

    def threads(self):
        started = set(threading.enumerate()) - self._older_threads
        return {thread for thread in started if thread.name in ("scheduled", "scenario")}

    def _let_threads_run(self):
        while not stop.requested.is_set():
            sleepers = self._sleepers.copy()
            if self.threads() - sleepers.keys():
                time.sleep(0.00005)
                continue
            due = [thread for thread, (event, end, _) in sleepers.items() if event.is_set() or end <= self.elapsed]
            if not due:
                return
            self._sleepers.pop(due[0])[2].set()


class StubObserver:
    """The part of an Observer that the runner reads. A test sets `pod_start_seconds` to make the node busy."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.health = SimpleNamespace(
            failure=None, raise_if_failed=lambda: None, node_logs=lambda: {"node/log": "last words"}
        )
        self.heartbeat = SimpleNamespace(delay_seconds=0)
        self.pod_start_seconds = 0

    def start(self):
        pass

    def close(self):
        pass

    def longest_pod_start(self):
        return self.pod_start_seconds

    def stalls_since(self, started):
        return []


class StubLab:
    """Stands in for both a LabLifecycle and its Lab. A scenario adds events to `recorder`, or changes the fields."""

    def __init__(self, observer, settings, run_id, *, has_cluster_to_itself, inherited):
        self.observer = observer
        self.inherited = inherited
        self.recorder = Recorder(run_id, {}, records_whole_cluster=has_cluster_to_itself)
        self.renaming = Renaming()
        self.seconds_waited = {}
        self.left_finalizers = False
        self.install_is_up = True
        self.cleaned_up_at = None

    def timeline(self):
        return self.recorder.timeline()

    def open(self):
        return self

    def share_slow_leases(self, sharing):
        self.lease_sharing = sharing

    def record_untested_configurations(self, *, is_last_on_cluster):
        pass

    def hand_over(self):
        return self if self.install_is_up else None

    def record_rejection(self):
        self.recorder.add(events.DeadlineMissed(lane="cluster", text="rejected", reason="rejected"))

    def clean_up(self):
        self.cleaned_up_at = clock.monotonic()

    def do_nothing(self):
        pass

    wait_for_rollouts = raise_if_scenario_hangs = finish_recording = close = do_nothing


@dataclass
class Attempt:
    """One call of a scenario's function."""

    name: str
    lab: StubLab
    start: float
    end: float = float("inf")

    @property
    def cluster(self):
        return self.lab.observer.cluster


class Simulation:
    """A machine with two cores and room for three exclusive clusters. It logs clusters, attempts and progress."""

    def __init__(self, folder):
        self.clock = LockstepClock()
        self.clusters = []
        self.attempts = []
        self.said = []
        self.boot_failure = None
        self._folder = folder

    def create_cluster(self, settings, workers=0, *arguments, **options):
        clock.sleep(BOOT_SECONDS)
        if self.boot_failure:
            raise self.boot_failure
        cluster = FakeCluster(self._folder, workers=workers)
        cluster.record.kept = settings.keep_cluster
        cluster.record.reuse_key = settings.reuse_key
        self.clusters.append(cluster)
        return cluster

    def subject(self, *extra_objects, with_webhook=True, **options):
        """Return a new install: a server, its Service, its webhook configuration and the extra objects."""
        objects = [service(), workload(container={"image": "acme/guard:1"}), *extra_objects]
        path = self._folder / "install.yaml"
        path.write_text(text_of(*objects, configuration()) if with_webhook else text_of(*objects))
        return Subject.read(path, **options)

    def variant(self, name, seconds=1, *, then=lambda lab: None, subject=None, fields=None, **declaration):
        """Return a variant whose scenario takes `seconds`, and then calls `then(lab)`."""

        @scenario(name, **({"expected_seconds": seconds} | declaration))
        def spend_time(lab):
            attempt = Attempt(name, lab, clock.monotonic())
            self.attempts.append(attempt)
            clock.sleep(seconds)
            attempt.end = clock.monotonic()
            then(lab)

        return Variant(spend_time, {}, subject or Subject(), **(fields or {}))

    def run(self, variants, jobs=None, settings=None, **options):
        with Session(settings or ClusterSettings(), jobs, **options) as session:
            return session.run(variants)

    def attempt(self, name):
        (attempt,) = [attempt for attempt in self.attempts if attempt.name == name]
        return attempt

    def chains(self):
        """Return, for each cluster, the names of the scenarios that ran on it."""
        return [[attempt.name for attempt in self.attempts if attempt.cluster is cluster] for cluster in self.clusters]

    def most_at_a_time(self):
        return max(sum(other.start <= at.start < other.end for other in self.attempts) for at in self.attempts)


@pytest.fixture
def simulation(tmp_path, monkeypatch):
    simulation = Simulation(tmp_path)
    monkeypatch.setattr(create, "create", simulation.create_cluster)
    monkeypatch.setattr(kept_clusters, "find", lambda settings: None)
    monkeypatch.setattr(pool, "Observer", StubObserver)
    monkeypatch.setattr(variant_run, "LabLifecycle", StubLab)
    monkeypatch.setattr(capacity, "cores", lambda: 2)
    monkeypatch.setattr(capacity, "available_cores", lambda: 2)
    monkeypatch.setattr(capacity, "default_jobs", lambda: capacity.Capacity(32))
    monkeypatch.setattr(capacity, "exclusive_clusters", lambda workers: capacity.Capacity(3))
    with clock.replaced_by(simulation.clock), progress.shown_by(simulation.said.append):
        yield simulation
        stop.requested.set()
        for thread in simulation.clock.threads():
            thread.join()
    stop.requested.clear()
    stop.has_clusters_to_clean_up.clear()
