import base64

import pytest
from unit.recording.samples import HOOK, configuration
from unit.samples import obj

from hookrace.core.kube import SERVICE_LABEL, ObjectRef
from hookrace.recording import configuration_events, object_events

PEM = base64.b64encode(b"-----BEGIN CERTIFICATE-----\nabc").decode()


def changes(old, new):
    return list(object_events.changes(old, new, "webhook"))


def kinds(old, new):
    return [event.kind for event in changes(old, new)]


def deployment(available, generation=1, conditions=()):
    status = {"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "availableReplicas": available}
    status["conditions"] = list(conditions)
    return obj("apps/v1", "Deployment", "guard", "guard", metadata={"generation": generation}, status=status)


def endpoint_slice(*ready):
    endpoints = [{"conditions": {"ready": is_ready}} for is_ready in ready]
    metadata = {"labels": {SERVICE_LABEL: "guard"}}
    return obj("discovery.k8s.io/v1", "EndpointSlice", "guard-x", "guard", metadata=metadata, endpoints=endpoints)


def warning(reason, **fields):
    involved = {"apiVersion": "apps/v1", "kind": "Deployment", "namespace": "guard", "name": "guard"}
    return obj("v1", "Event", "e", "guard", type="Warning", reason=reason, involvedObject=involved, **fields)


def with_condition(kind, condition_type, status):
    return obj("v1", kind, "a", status={"conditions": [{"type": condition_type, "status": status}]})


def test_a_rollout_starts_completes_and_starts_again_with_a_new_generation():
    assert kinds(None, deployment(0)) == ["rollout-started"]
    assert kinds(deployment(0), deployment(1)) == ["rollout-complete"]
    assert kinds(deployment(1), deployment(1, generation=2)) == ["rollout-started"]


def test_an_event_refers_to_its_object_with_the_api_group():
    expected = ObjectRef("apps", "Deployment", "guard", "guard")
    assert changes(None, deployment(0))[0].ref == changes(None, warning("Failed"))[0].ref == expected


def test_a_condition_is_reported_when_it_changes():
    failing = deployment(0, conditions=[{"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate"}])
    (condition,) = changes(deployment(0), failing)
    assert (condition.bad, condition.account) == (True, "guard:default")
    assert kinds(failing, failing) == []


def test_only_ready_endpoints_count_and_a_deleted_slice_has_none():
    assert kinds(None, endpoint_slice(False)) == []
    assert [event.ready for event in changes(None, endpoint_slice(True, False))] == [1]
    assert [event.ready for event in object_events.deletion(endpoint_slice(True), "webhook")] == [0]


def test_each_repeat_of_a_failed_mount_is_an_event_up_to_a_limit():
    first, third, endless = (warning("FailedMount", message='secret "tls" not found', count=n) for n in (1, 3, 10**9))
    assert [event.secret for event in changes(first, third)] == ["tls", "tls"]
    assert len(changes(None, endless)) == 100


@pytest.mark.parametrize(
    ("event", "expected"),
    [(warning("BackOff"), []), (obj("v1", "Event", "e"), []), (obj("v1", "Event", "e", type="Warning"), ["warning"])],
)
def test_only_an_unusual_warning_is_recorded_and_its_fields_are_optional(event, expected):
    assert kinds(None, event) == expected


def test_a_certificate_is_found_under_any_key_but_that_of_a_ca():
    own, renewed, ca = (obj("v1", "Secret", "tls", data={key: PEM + key}) for key in ("cert.pem", "tls.crt", "ca.crt"))
    assert [event.renewal for event in (*changes(None, own), *changes(own, renewed))] == [False, True]
    assert kinds(None, ca) == []


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (None, obj("v1", "Service", "a"), ["service-created"]),
        (None, obj("cert-manager.io/v1", "Certificate", "a"), ["certificate-requested"]),
        (None, obj("v1", "Namespace", "a", metadata={"deletionTimestamp": "now"}), ["namespace-terminating"]),
        (None, obj("v1", "Node", "a"), ["node-joined"]),
        (with_condition("Node", "Ready", "True"), with_condition("Node", "Ready", "Unknown"), ["node-marked-lost"]),
        (with_condition("Node", "Ready", "True"), with_condition("Node", "Ready", "False"), []),
        (None, obj("v1", "CertificateSigningRequest", "a"), ["csr-filed"]),
        (obj("v1", "Csr", "a"), with_condition("CertificateSigningRequest", "Approved", "True"), ["csr-approved"]),
        (None, obj("v1", "ConfigMap", "a"), []),
    ],
)
def test_other_kinds(old, new, expected):
    assert kinds(old, new) == expected


def test_a_configuration_is_written_gets_a_ca_bundle_and_loses_it():
    bare, injected = configuration(), configuration(ca_bundle="abc")
    (written,) = configuration_events.changes(None, bare)
    assert [(webhook.name, webhook.service) for webhook in written.webhooks] == [(HOOK, "guard/guard")]
    gained, changed = configuration_events.changes(bare, injected)
    assert (gained.kind, changed.webhook, changed.webhook_field) == ("ca-injected", HOOK, "clientConfig.caBundle")
    assert next(configuration_events.changes(injected, bare)).kind == "ca-removed"


def test_a_change_is_put_down_to_the_fields_owner_and_a_removal_to_the_latest_writer():
    owned = {"f:webhooks": {f'k:{{"name":"{HOOK}"}}': {"f:namespaceSelector": {}}}}
    owner, latest = {"manager": "enforcer", "time": "1", "fieldsV1": owned}, {"manager": "helm", "time": "2"}
    selecting = configuration(namespaceSelector={"matchLabels": {}}, managed_fields=[latest, owner])
    (added,) = configuration_events.changes(configuration(), selecting)
    (removed,) = configuration_events.changes(selecting, configuration(managed_fields=[latest]))
    assert (added.manager, removed.manager) == ("enforcer", "helm")
