import queue
import threading

import pytest
from unit.fakes.api import FakeApiServer, Status
from unit.recording.samples import pod

from hookrace.core.kube import name_of
from hookrace.recording.watch import Watch


class Seen:
    def __init__(self):
        self._queue = queue.Queue()

    def deliver_change(self, obj, *, gone):
        self._queue.put(("gone" if gone else "changed", name_of(obj)))

    def report_watch_gap(self, kind, since, why):
        self._queue.put(("gap", kind))

    def next(self, count=1):
        return [self._queue.get(timeout=20) for _ in range(count)]


@pytest.fixture
def server():
    return FakeApiServer(pod("first"))


@pytest.fixture
def seen(server, fake_clock):
    """Return what a watch on pods delivers, once it has connected."""
    sink, closed = Seen(), threading.Event()
    thread = threading.Thread(target=Watch(server.api, "v1", "Pod", sink).run, args=(closed,), daemon=True)
    thread.start()
    assert sink.next() == [("changed", "first")]
    server.add(pod("second"))
    assert sink.next() == [("changed", "second")]
    yield sink
    closed.set()
    server.end_watches()


def test_it_lists_once_and_then_follows_changes(server, seen):
    server.remove(pod("first"))
    assert seen.next() == [("gone", "first")]
    assert len(server.requests_for("list", "Pod")) == 1


def test_a_watch_that_the_server_ends_resumes_without_a_gap(server, seen):
    server.end_watches()
    server.add(pod("third"))
    assert seen.next() == [("changed", "third")]


def test_after_an_expired_version_it_delivers_only_what_it_has_missed(server, seen, fake_clock):
    server.end_watches(Status(410, "Expired", "too old resource version"))
    fake_clock.wait_for_sleepers()
    server.remove(pod("first"))
    server.add(pod("third"))
    fake_clock.elapsed += 0.5
    assert seen.next(3) == [("gone", "first"), ("changed", "third"), ("gap", "Pod")]
