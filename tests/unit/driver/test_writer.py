"""Writing objects within a lab's scope."""

import pytest
from unit.driver.rig import Rig
from unit.fakes.api import call_failure, denial

from hookrace.cluster.api import RequestRefused, UnknownKind
from hookrace.core import events, labels
from hookrace.core.errors import InputError
from hookrace.core.kube import annotations_of, labels_of, namespace_of, reference
from hookrace.driver.scenario_errors import WaitFailed

SETTINGS = reference("v1", "ConfigMap", "settings")
GATE = reference("apps/v1", "Deployment", "gate") | {"spec": {"replicas": 1, "template": {}}}
WIDGET = reference("example.com/v1", "Widget", "first")


@pytest.fixture
def shared(tmp_path, fake_clock):
    rig = Rig(tmp_path, fake_clock, exclusive=False)
    yield rig
    rig.close()


def test_an_object_gets_the_labs_labels_and_namespace(rig):
    rig.writer.apply(SETTINGS)
    stored = rig.writer.get(SETTINGS)
    assert (namespace_of(stored), labels_of(stored)[labels.LAB]) == (rig.scope.namespace, rig.scope.lab_id)
    assert labels_of(SETTINGS) == {}


def test_a_write_that_a_webhook_refuses_is_repeated_each_second(rig):
    rig.server.fail("apply", "ConfigMap", call_failure(), times=2)
    rig.server.fail("apply", "ConfigMap", denial(), times=1)
    rig.writer.apply(SETTINGS)
    assert rig.server.names("ConfigMap") == ["settings"]
    assert 3 <= rig.clock.elapsed < 3.3


def test_any_other_refusal_is_raised_at_once(rig):
    rig.server.fail("apply", "ConfigMap", code=422, message="data is invalid")
    with pytest.raises(RequestRefused, match="data is invalid"):
        rig.writer.apply(SETTINGS)
    assert len(rig.server.requests_for("apply", "ConfigMap")) == 1


def test_a_refused_deletion_ends_at_its_timeout(rig):
    rig.writer.apply(SETTINGS)
    rig.server.fail("delete", "ConfigMap", call_failure())
    with pytest.raises(WaitFailed):
        rig.writer.delete(SETTINGS, timeout=3)
    assert rig.server.names("ConfigMap") == ["settings"]


def test_a_restart_changes_the_pod_template(rig):
    rig.writer.apply(GATE)
    rig.writer.restart(GATE)
    assert annotations_of(rig.writer.get(GATE)["spec"]["template"])
    assert rig.recorder.has_phase("restart")


def test_a_single_try_is_recorded_under_its_label(rig):
    rig.server.fail("create", "ConfigMap", denial(), times=1)
    assert not rig.writer.try_write("first", SETTINGS, None, "")
    assert rig.writer.try_write("second", SETTINGS, None, "")
    assert rig.writer.try_write("third", SETTINGS, {"data": {"a": "b"}}, "")
    results = [(write.label, write.result, write.bad) for write in rig.recorder.events(events.Write)]
    assert results == [("first", "fail", True), ("second", "pass", False), ("third", "pass", False)]


def test_a_kind_that_is_served_a_moment_later_is_waited_for(rig):
    rig.clock.call_later(4, lambda: rig.server.serve_kind("example.com/v1", "Widget"))
    rig.writer.apply(WIDGET)
    assert rig.server.names("Widget") == ["first"]


def test_a_kind_that_is_never_served_is_an_error(rig):
    with pytest.raises(UnknownKind):
        rig.writer.apply(WIDGET)


def test_a_pod_whose_webhook_is_down_is_touched_through_its_status(rig):
    pod = reference("v1", "Pod", "gate-0", "acme")
    rig.server.add(pod)
    rig.server.fail("patch", "Pod", call_failure())
    rig.writer.touch([pod])
    assert [request.code for request in rig.server.requests_for("patch", "Pod/status")] == [200]


def test_objects_that_outlive_the_namespaces_are_remembered(rig):
    held = reference("v1", "ConfigMap", "held")
    held["metadata"]["finalizers"] = ["example.com/hold"]
    for obj in (SETTINGS, held, reference("rbac.authorization.k8s.io/v1", "ClusterRole", "reader")):
        rig.writer.apply(obj)
    assert [ref.name for ref in rig.writer.cluster_scoped_objects] == ["reader"]
    assert [obj["metadata"]["name"] for obj in rig.writer.objects_with_finalizers] == ["held"]


def test_an_installs_object_stays_as_written_on_an_exclusive_cluster(rig):
    obj = reference("v1", "ConfigMap", "settings", "acme")
    assert rig.writer.prepare_install_object(obj) == reference("v1", "ConfigMap", "settings", "acme")


def test_a_shared_cluster_keeps_a_lab_out_of_other_namespaces(shared):
    with pytest.raises(InputError, match="kube-system"):
        shared.writer.apply(reference("v1", "ConfigMap", "settings", "kube-system"))
    assert shared.server.names("ConfigMap") == []


def test_a_shared_cluster_confines_a_webhook_to_its_lab(shared):
    configuration = reference("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "gate")
    shared.writer.apply(configuration | {"webhooks": [{"name": "gate.example.com"}]})
    (webhook,) = shared.writer.get(configuration)["webhooks"]
    assert webhook["namespaceSelector"] == {"matchLabels": {labels.LAB: shared.scope.lab_id}}
