"""Calls that never succeed: wrong-service and wrong-certificate."""

import pytest
from installs import faults
from installs.faults import BASE_INSTALL, add_document
from installs.inputs import Install
from unit.checks.replay import (
    GATE,
    GATE_KEY,
    GATE_SERVER,
    failed_call,
    found,
    found_in,
    ids_of,
    in_order,
    only_finding,
    outcome_of,
    patched,
    timeline_of,
    with_error,
    without,
)

from hookrace.checks.findings import findings
from hookrace.core import events

MISWIRED = {
    name: fault
    for name, fault in (faults.BASIC_FAULTS | faults.EXTRA_FAULTS).items()
    if fault.finding.startswith("wrong-")
}


def with_every_misconfiguration_confirmed(subject):
    failures = [
        events.WebhookCallFailed(key=misconfiguration.webhook_keys[0], misconfiguration=misconfiguration.id, error="no")
        for misconfiguration in subject.install.plan.misconfigurations
        if not misconfiguration.is_known_only_from_manifests
    ]
    return found_in(in_order(*failures, events.ReleaseUp()), subject)


@pytest.mark.parametrize("name", MISWIRED)
def test_a_confirmed_misconfiguration_is_a_finding_whose_patch_removes_it(name, tmp_path):
    fault = MISWIRED[name]
    subject = fault.install.read(tmp_path)
    finding = only_finding(with_every_misconfiguration_confirmed(subject), fault.finding)
    assert (finding.severity, bool(finding.patch) != bool(finding.proof)) == (fault.severity, True)
    if finding.patch:
        assert not patched(subject, finding).install.plan.misconfigurations


def test_a_misconfiguration_that_no_call_confirms_is_no_finding():
    assert found("target-port", without("target-port", "webhook-call-failed")) == []


@pytest.mark.parametrize(
    ("error", "rule_id"),
    [
        ("x509: certificate signed by unknown authority", "wrong-certificate"),
        ("server gave HTTP response to HTTPS client", "wrong-service"),
        ("the server could not find the requested resource", "wrong-service"),
        ("connection refused", "wrong-service"),
        ("an error on the server", "never-answers"),
    ],
)
def test_where_the_input_explains_nothing_the_error_decides_the_rule(tmp_path, error, rule_id):
    failure = events.WebhookCallFailed(key=GATE_KEY, error=failed_call(error))
    outcome = outcome_of(in_order(failure, events.DeadlineMissed(reason="broken")))
    (finding,) = findings([outcome], BASE_INSTALL.read(tmp_path))
    assert (finding.id, finding.severity, finding.untested) == (rule_id, "error", GATE)


def test_a_server_whose_certificate_is_never_trusted_keeps_the_first_releases_key(tmp_path):
    call = events.Admission(
        result="refused", webhook=GATE, verb="create", resource="widgets", error=failed_call("x509")
    )
    outcome = outcome_of(in_order(call, events.DeadlineMissed(reason="answer", **GATE_SERVER)))
    (finding,) = findings([outcome], BASE_INSTALL.read(tmp_path))
    assert finding.every_key == ["wrong-certificate:Deployment/acme/gate", "never-answers:Deployment/acme/gate"]


def test_the_advice_names_the_host_only_if_a_program_made_its_certificate_for_another_host():
    recording = "cert-named-after-secret"
    untrusted = with_error(timeline_of(recording), "admission", failed_call("x509: signed by unknown authority"))
    (wrong_name,), (wrong_ca,) = found(recording), found(recording, untrusted)
    assert (wrong_name.id, wrong_ca.id) == ("wrong-certificate", "wrong-certificate")
    assert ("gate.acme.svc" in wrong_name.fix, "gate.acme.svc" in wrong_ca.fix) == (True, False)


def test_a_closed_port_is_blamed_only_if_the_servers_ports_were_seen():
    assert ids_of(found("listener-moved", without("listener-moved", "ports-seen"))) == ["never-answers"]


OTHER_WORKLOAD = (
    "{apiVersion: apps/v1, kind: Deployment, metadata: {name: ui, namespace: acme}, spec: {selector: {matchLabels: "
    "{app: gate, part: ui}}, template: {metadata: {labels: {app: gate, part: ui}}, spec: {containers: "
    "[{name: ui, image: 'example.invalid/ui:1'}]}}}}"
)
MORE_MISTAKES = {
    "the webhook calls another name": ("wrong-service", ("service: {name: gate,", "service: {name: gates,")),
    "the selector misses the pods": ("wrong-service", ("{selector: {app: gate},", "{selector: {app: gates},")),
    "the selector matches other pods too": ("wrong-service", add_document(OTHER_WORKLOAD)),
    "the Service lacks the port": ("wrong-service", ("{port: 443, targetPort", "{port: 8443, targetPort")),
    "the targetPort is not declared": ("wrong-service", ("targetPort: 9443", "targetPort: tls")),
    "the issuer is misnamed": ("wrong-certificate", ("issuerRef: {name: self}", "issuerRef: {name: selfs}")),
    "it is for client auth": (
        "wrong-certificate",
        ("secretName: gate-tls, dns", "usages: [client auth], secretName: gate-tls, dns"),
    ),
    "it fills another Secret": ("wrong-certificate", ("secretName: gate-tls, dns", "secretName: other, dns")),
    "the CA is injected from nowhere": (
        "wrong-certificate",
        ("inject-ca-from: acme/gate", "inject-ca-from: acme/none"),
    ),
}


@pytest.mark.parametrize("name", MORE_MISTAKES)
def test_the_patch_corrects_a_mistake_that_has_one_right_answer(name, tmp_path):
    rule_id, edit = MORE_MISTAKES[name]
    subject = BASE_INSTALL.edited(edit).read(tmp_path)
    finding = only_finding(with_every_misconfiguration_confirmed(subject), rule_id)
    assert finding.patch
    assert not patched(subject, finding).install.plan.misconfigurations


@pytest.mark.parametrize(
    ("install", "basis"), [(Install("cases/issues-its-own/install.yaml"), "stand-in"), (BASE_INSTALL, "observed")]
)
def test_a_wrong_namespace_rests_on_the_stand_in_if_the_server_writes_its_own_client_config(install, basis, tmp_path):
    subject = install.edited(("service: {name: gate, namespace: acme", "service: {name: gate, namespace: later"))
    finding = only_finding(with_every_misconfiguration_confirmed(subject.read(tmp_path)), "wrong-service")
    assert (finding.severity, finding.basis) == ("error", basis)
