import pytest
from unit.recording.samples import container, pod, terminated

from hookrace.core import labels
from hookrace.recording import pod_events
from hookrace.recording.mutation import ExpectedInjection

READY = [{"type": "Ready", "status": "True"}]
TERMINATING = {"deletionTimestamp": "2024-01-01T00:00:00Z"}


def changes(old, new, lane="workload"):
    return list(pod_events.changes(old, new, lane, ExpectedInjection()))


def kinds(old, new):
    return [event.kind for event in changes(old, new)]


def test_the_life_of_a_pod():
    running = pod(containerStatuses=[container()], conditions=READY)
    assert kinds(None, pod()) == ["pod-created"]
    assert kinds(pod(), running) == ["container-started", "pod-ready"]
    assert kinds(running, running) == []
    assert kinds(running, pod(metadata=TERMINATING)) == ["pod-terminating", "pod-unready"]


def test_an_exit_is_reported_once_although_the_status_shows_it_twice():
    running = pod(containerStatuses=[container()])
    exited = pod(containerStatuses=[container(state=terminated(message="no token"))])
    restarted = pod(containerStatuses=[container("run-2", restarts=1, lastState=terminated())])
    (exit_event,) = changes(running, exited)
    assert (exit_event.exit_code, exit_event.log, exit_event.bad) == (1, ["no token"], True)
    assert kinds(exited, restarted) == ["container-restarted"]
    assert kinds(running, restarted) == ["container-exited", "container-restarted"]


def test_an_exit_is_not_bad_if_the_pod_was_told_to_stop():
    old = pod(metadata=TERMINATING, containerStatuses=[container()])
    (exited,) = changes(old, pod(metadata=TERMINATING, containerStatuses=[container(state=terminated(code=143))]))
    assert not exited.bad


def test_a_missing_image_is_reported_once():
    waiting = pod(containerStatuses=[container(None, state={"waiting": {"reason": "ErrImageNeverPull"}})])
    assert [event.image for event in changes(pod(), waiting)] == ["web:1"]
    assert kinds(waiting, waiting) == []


def test_the_schedulers_remarks_on_preemption_are_left_out():
    condition = {"reason": "Unschedulable", "message": "0/1 nodes are available. preemption: not helpful"}
    assert [event.message for event in changes(pod(), pod(conditions=[condition]))] == ["0/1 nodes are available."]


@pytest.mark.parametrize(
    ("pod_labels", "lane", "mutated", "missing"),
    [
        ({labels.IDENTITY: "true"}, "workload", False, labels.IDENTITY_VARIABLE),
        ({labels.IDENTITY: "true", labels.IDENTITY_VARIABLE: "x"}, "workload", True, None),
        ({labels.IDENTITY: "true"}, "webhook", False, None),
        ({}, "workload", False, None),
    ],
)
def test_only_a_selected_pod_of_the_workload_can_miss_the_mark(pod_labels, lane, mutated, missing):
    (created,) = changes(None, pod(metadata={"labels": pod_labels}), lane)
    assert (created.mutated, created.missing, created.bad) == (mutated, missing, bool(missing))


@pytest.mark.parametrize(
    ("owners", "workload"),
    [
        ([], "Pod/web"),
        ([{"kind": "ReplicaSet", "name": "shop-5d8f", "controller": True}], "Deployment/shop"),
        ([{"kind": "Job", "name": "migrate", "controller": True}], "Job/migrate"),
    ],
)
def test_a_pods_workload(owners, workload):
    metadata = {"ownerReferences": owners, "labels": {"pod-template-hash": "5d8f"}}
    assert pod_events.owner_of(pod(metadata=metadata)) == workload
