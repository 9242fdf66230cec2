"""The driver's pieces on an in-memory cluster, for the tests of everything that drives a cluster.

    from unit.driver.rig import fake_clock, rig      # in a conftest.py, with both names in __all__

    def test_something(rig):
        rig.server.fail("apply", "ConfigMap", call_failure(), times=2)       # see unit.fakes.api
        rig.writer.apply(config_map)
        assert rig.clock.elapsed >= 2

The recorder sees each change of the server at once. No audit log is read: a test adds the `Admission` events it needs.
"""

from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

import pytest
from unit.fakes.api import call_failure
from unit.fakes.clock import FakeClock, fake_clock
from unit.fakes.cluster import FakeCluster

from hookrace.cluster.settings import ClusterSettings
from hookrace.core import labels
from hookrace.core.kube import CONFIGURATION_KINDS, ObjectRef, labels_of, name_of
from hookrace.driver.background import BackgroundTasks
from hookrace.driver.connection import Connection
from hookrace.driver.deadline import Deadline
from hookrace.driver.object_waits import ObjectWaits
from hookrace.driver.retry import RetryQueue
from hookrace.driver.scope import LabScope
from hookrace.driver.waiter import Waiter
from hookrace.driver.writer import Writer
from hookrace.recording.audit import parse_time
from hookrace.recording.health import ClusterHealth
from hookrace.recording.recorder import Recorder

__all__ = ["FakeObserver", "Rig", "fake_clock", "rig"]


class QuietAuditLog:
    """An audit log that has always delivered everything."""

    clock_offset = 0.0
    reason = ""  # why any call failed open

    def catch_up(self):
        pass

    def delivering(self, audit_id):
        return nullcontext()

    def local_time(self, stamp):
        return parse_time(stamp)

    def reason_for_failing_open(self, webhook, answered):
        return self.reason


class FakeObserver:
    """An Observer without threads, of a cluster on which each webhook configuration is in force at once."""

    def __init__(self, cluster: FakeCluster) -> None:
        self.cluster = cluster
        self.health = ClusterHealth(cluster)
        self.audit_log = QuietAuditLog()
        self.recorders: list[Recorder] = []
        self._objects = {ObjectRef.of(node): node for node in cluster.server.objects("Node")}
        cluster.server.on_change(self._show)
        cluster.server.before("create", "RuntimeClass", self._refuse_marker_object)
        for kind in CONFIGURATION_KINDS:
            cluster.server.before("write", kind, _set_webhook_defaults)

    def attach(self, recorder):
        if recorder not in self.recorders:
            self.recorders.append(recorder)
        for obj in list(self._objects.values()):
            if recorder.wants(obj) and not recorder.latest_state(obj):
                recorder.record_object_state(obj, gone=False, is_inherited=True)

    def detach(self, recorder):
        self.recorders = [attached for attached in self.recorders if attached is not recorder]

    finish_recording = detach

    def keep_logs(self, recorder, pod):
        recorder.logs[ObjectRef.of(pod), "main"] = f"the log of {name_of(pod)}"

    def stalls_since(self, began):
        return []

    def _show(self, obj, gone):
        self._objects[ObjectRef.of(obj)] = obj
        if gone:
            del self._objects[ObjectRef.of(obj)]
        for recorder in self.recorders:
            if recorder.wants(obj):
                recorder.record_object_state(obj, gone=gone)

    def _refuse_marker_object(self, request):
        token = labels_of(request.body).get(labels.MARKER)
        if token and any(labels_of(obj).get(labels.MARKER) == token for obj in list(self._objects.values())):
            raise call_failure(f"m{token}.marker.hookrace.dev")


def _set_webhook_defaults(request):
    for webhook in (request.body or {}).get("webhooks") or []:
        webhook.setdefault("failurePolicy", "Fail")
        webhook.setdefault("timeoutSeconds", 10)
        webhook.setdefault("clientConfig", {})


class Rig:
    """One of each piece, for the lab `hr000000`."""

    def __init__(self, folder: Path, clock: FakeClock, *, exclusive: bool = True, workers: int = 0) -> None:
        self.clock = clock
        self.cluster = FakeCluster(folder, workers=workers)
        self.server = self.cluster.server
        self.observer = FakeObserver(self.cluster)
        self.connection = Connection(self.observer, ClusterSettings(), "hr000000")
        self.scope = LabScope(self.connection.api, "run", "hr000000", has_cluster_to_itself=exclusive)
        lanes = {self.scope.namespace: "workload", self.scope.webhook_namespace: "webhook"}
        self.recorder = Recorder("hr000000", lanes, records_whole_cluster=exclusive)
        self.deadline = Deadline(self.recorder)
        self.background = BackgroundTasks(self.recorder, self.observer.health)
        self.waiter = Waiter(self.recorder, self.deadline, self.background)
        self.writer = Writer(self.connection, self.scope, self.recorder, self.waiter)
        self.object_waits = ObjectWaits(self.connection, self.scope, self.recorder, self.waiter)
        self.retry_queue = RetryQueue(self.waiter, self.background)
        self.observer.attach(self.recorder)

    def record_namespaces(self, *names: str) -> None:
        """Make the recorder see the objects in these namespaces too."""
        self.recorder.namespaces.update(dict.fromkeys(names, "install"))
        self.observer.attach(self.recorder)

    def close(self) -> None:
        self.background.close()


@pytest.fixture
def rig(tmp_path: Path, fake_clock: FakeClock) -> Iterator[Rig]:
    """Return the pieces of a lab that has its cluster to itself."""
    pieces = Rig(tmp_path, fake_clock)
    yield pieces
    pieces.close()
