"""Waiting for objects to be ready, in force and gone."""

import pytest

from hookrace.core import events
from hookrace.core.kube import SERVICE_LABEL, reference
from hookrace.driver.scenario_errors import WaitFailed

HOME = "hr000000-app"
CONFIGURATION = reference("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "gate") | {
    "webhooks": []
}
GATE = reference("apps/v1", "Deployment", "gate", HOME) | {
    "spec": {"replicas": 1, "selector": {"matchLabels": {"app": "gate"}}, "template": {"spec": {}}}
}
ROLLED_OUT = {"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1}


def test_a_deployment_is_ready_once_it_is_rolled_out(rig):
    rig.server.add(GATE)
    rig.clock.call_later(4, lambda: rig.server.set_status(GATE, **ROLLED_OUT))
    rig.object_waits.wait_until_ready(GATE, timeout=10)
    assert rig.clock.elapsed == pytest.approx(4)


def test_a_missing_image_ends_the_wait_at_once(rig):
    pod = reference("v1", "Pod", "alone", HOME) | {"spec": {"containers": [{"name": "main", "image": "absent:1"}]}}
    waiting = {"name": "main", "image": "absent:1", "restartCount": 0, "state": {"waiting": {"reason": "ErrImagePull"}}}
    rig.server.add(pod | {"status": {"containerStatuses": [waiting]}})
    with pytest.raises(WaitFailed, match="absent:1"):
        rig.object_waits.wait_until_ready(pod, timeout=60)
    assert rig.clock.elapsed == 0


def test_a_kind_without_a_watch_is_polled(rig):
    claim = reference("v1", "PersistentVolumeClaim", "data", HOME)
    rig.server.add(claim)
    rig.clock.call_later(1, lambda: rig.server.set_status(claim, phase="Bound"))
    rig.object_waits.wait_until_ready(claim, timeout=10)
    assert 1 <= rig.clock.elapsed < 1.2


def test_a_configuration_is_in_force_once_the_marker_refuses(rig):
    rig.object_waits.wait_until_in_force(CONFIGURATION)
    assert [event.ref.name for event in rig.recorder.events(events.ConfigurationInForce)] == ["gate"]
    assert [request.code for request in rig.server.requests_for("create", "RuntimeClass")] == [500]
    assert rig.server.names("ValidatingWebhookConfiguration") == []


def test_a_deleted_configuration_is_gone_only_once_it_is_out_of_force(rig):
    rig.server.add(CONFIGURATION)
    rig.clock.call_later(2, lambda: rig.server.remove(CONFIGURATION))
    rig.object_waits.wait_until_gone(CONFIGURATION, timeout=10)
    assert rig.clock.elapsed >= 2
    assert rig.server.requests_for("create", "RuntimeClass")


def test_only_the_ready_endpoints_of_that_service_count(rig):
    def add_slice(name, service, ready):
        endpoint_slice = reference("discovery.k8s.io/v1", "EndpointSlice", name, HOME)
        endpoint_slice["metadata"]["labels"] = {SERVICE_LABEL: service}
        rig.server.add(endpoint_slice | {"endpoints": [{"addresses": ["10.0.0.1"], "conditions": {"ready": ready}}]})

    add_slice("other-a", "other", True)
    add_slice("gate-a", "gate", False)
    rig.clock.call_later(3, lambda: add_slice("gate-b", "gate", True))
    rig.object_waits.wait_for_endpoints(reference("v1", "Service", "gate"), timeout=10)
    assert rig.clock.elapsed == pytest.approx(3)


def test_a_refused_pod_counts_as_requested(rig):
    refused = events.Admission(result="refused", verb="create", resource="pods", namespace=HOME)
    rig.clock.call_later(2, lambda: rig.recorder.add(refused))
    rig.object_waits.wait_for_pod_request(GATE, first_event_index=0)
    assert 2 <= rig.clock.elapsed < 2.2
