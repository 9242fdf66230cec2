"""A whole Observer, with its threads, on a fake cluster."""

import pytest
from unit.recording.samples import HOOK, NO_ENDPOINTS, audit_entry, container, pod, terminated

from hookrace.core import clock, events
from hookrace.core.error_classifier import CallError
from hookrace.recording.observer import Observer


@pytest.fixture
def observer(cluster, node, recorder):
    cluster.server.add(pod("inherited"))
    cluster.server.serve_kind("certificates.k8s.io/v1", "CertificateSigningRequest")
    cluster.server.fail("list", "Lease", code=404)
    observer = Observer(cluster)
    observer.start()
    observer.attach(recorder)
    yield observer
    observer.close()
    cluster.server.end_watches()


def wait_for(recorder, model, count=1):
    deadline = clock.monotonic() + 20
    while True:
        revision = recorder.change_count
        if len(recorder.events(model)) >= count:
            return recorder.events(model)
        assert clock.monotonic() < deadline
        recorder.wait_for_change(revision, 1)


def test_a_recorder_gets_the_objects_that_were_there_and_then_its_own_changes(observer, cluster, recorder):
    cluster.server.add(pod("foreign", namespace="other"))
    cluster.server.add(pod("new"))
    assert [created.ref.name for created in wait_for(recorder, events.PodCreated, 2)] == ["inherited", "new"]
    assert observer.longest_pod_start() > 0


def test_an_exit_is_recorded_with_its_log(observer, cluster, recorder):
    cluster.server.before("get", "Pod/log", lambda request: "starting\nno token")
    cluster.server.add(pod(containerStatuses=[container(state=terminated())]))
    assert wait_for(recorder, events.ContainerExited)[0].log == ["starting", "no token"]


def test_completing_adds_what_only_the_logs_tell(observer, cluster, node, recorder):
    cluster.server.before("get", "Pod/log", lambda request: "2024-01-01T00:00:00Z listening on 8443")
    cluster.server.add(pod(containerStatuses=[container()]))
    wait_for(recorder, events.ContainerStarted)
    node.send_entry(audit_entry(failed_open=True))
    node.audit.stderr.send(f"{node.timestamp()} W0101 Failed calling webhook, failing open {HOOK}: {NO_ENDPOINTS}")
    recorder.add(events.DeadlineMissed())
    observer.finish_recording(recorder)
    timeline = recorder.timeline()
    assert timeline.first(events.Admission).call_error is CallError.NO_ENDPOINTS
    assert timeline.first(events.ServerListening) and timeline.first(events.LastLog)


def test_a_detached_recorder_gets_nothing_more(observer, node, recorder):
    observer.detach(recorder)
    node.send_entry(audit_entry())
    assert recorder.events(events.Admission) == []


def test_a_stall_counts_only_from_when_the_variant_began(observer):
    observer.health.stalls.add(10, 20, "the node")
    assert [(stall.t, stall.seconds) for stall in observer.stalls_since(15)][:1] == [(15, 5)]


def test_a_gap_in_a_watch_is_recorded_unless_the_scenario_caused_it(observer, recorder):
    observer.report_watch_gap("Pod", clock.now(), "connection reset")
    observer.health.outage_expected = True
    observer.report_watch_gap("Secret", clock.now(), "connection reset")
    assert [gap.subject for gap in recorder.events(events.WatchGap)] == ["Pod"]


@pytest.mark.parametrize("is_stuck", [False, True])
def test_a_static_pods_log_is_kept_only_if_something_did_not_come_up(observer, cluster, recorder, is_stuck):
    cluster.server.before("get", "Pod/log", lambda request: "2024-01-01T00:00:00Z serving")
    mirror = {"annotations": {"kubernetes.io/config.mirror": "hash"}}
    cluster.server.add(pod("etcd", metadata=mirror, containerStatuses=[container()]))
    wait_for(recorder, events.ContainerStarted)
    if is_stuck:
        recorder.add(events.DeadlineMissed())
    observer.finish_recording(recorder)
    assert ("etcd" in [ref.name for ref, _ in recorder.logs]) == is_stuck
