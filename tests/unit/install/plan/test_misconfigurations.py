"""What is taken for a misconfiguration, and what for something that lies outside the install."""

import pytest
from installs.faults import BASE_INSTALL, CONFIGURATION_START, add_document, add_webhook_field, faulty_case
from installs.inputs import INSTALLS, THEN_SEPARATOR
from unit.install.plan.miswired import FAULT_TYPES, MISWIRED

from hookrace import Subject
from hookrace.core.errors import InputError
from hookrace.install.plan import service_faults

ELSEWHERE = ("service: {name: gate, namespace: acme", "service: {name: policy, namespace: platform")
NO_INJECTION = ("cert-manager.io/inject-ca-from:", "note:")
PATCHER = add_document(
    "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: a}, rules: "
    "[{apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations], verbs: [patch]}]}"
)


def plan_of(install, folder):
    return install.read(folder / "input").install.plan


@pytest.mark.parametrize("case", MISWIRED.values(), ids=MISWIRED)
def test_a_fault_is_found_and_is_gone_once_it_is_corrected(case, tmp_path):
    (misconfiguration,) = plan_of(case.install, tmp_path / "bad").misconfigurations
    assert isinstance(misconfiguration.fault, FAULT_TYPES[case.finding])
    assert misconfiguration.fails_with_any_server == (case.severity == "error")
    assert misconfiguration.fault.ref.name in misconfiguration.description
    assert plan_of(case.install.edited(*case.control), tmp_path / "fixed").misconfigurations == ()


@pytest.mark.parametrize(
    "case", ["cert-wrong-dnsnames", "targetport-wrong", "selector-typo", "service-lacks-port", "selector-too-wide"]
)
def test_nothing_is_repaired(case, tmp_path):
    subject = faulty_case(case).read(tmp_path)
    (release,) = subject.install.batches
    assert [shipped.obj for shipped in release.documents] == subject.documents
    assert subject.install.plan.misconfigurations


def test_a_caller_that_trusts_only_the_inputs_own_server_must_call_that(tmp_path):
    (misconfiguration,) = plan_of(BASE_INSTALL.edited(ELSEWHERE), tmp_path).misconfigurations
    assert isinstance(misconfiguration.fault, service_faults.WrongServiceCalled)
    assert (misconfiguration.fault.ref.namespace, misconfiguration.fault.ref.name) == ("acme", "gate")


@pytest.mark.parametrize(
    ("edits", "note"),
    [
        (
            [ELSEWHERE, ("issuerRef: {name: self}", "issuerRef: {name: company, kind: ClusterIssuer}")],
            "platform/policy",
        ),
        ([NO_INJECTION, ("clientConfig: {", "clientConfig: {caBundle: Cg==, ")], "caBundle"),
        (
            [
                ("kind: Certificate", "kind: Unrelated"),
                add_document("{apiVersion: v1, kind: Secret, metadata: {name: gate-tls, namespace: acme}}"),
            ],
            "provides its serving certificate",
        ),
        (
            [
                ("issuerRef: {name: self}", "issuerRef: {name: company, kind: ClusterIssuer}"),
                ("from: acme/gate", "from: pki/root"),
            ],
            "caBundle",
        ),
    ],
)
def test_what_the_outside_may_provide_is_a_note(edits, note, tmp_path):
    plan = plan_of(BASE_INSTALL.edited(*edits), tmp_path)
    assert plan.misconfigurations == ()
    assert any(note in line for line in plan.notes)


@pytest.mark.parametrize(
    "edits",
    [
        [("        ports: [{name: https, containerPort: 9443}]\n", "")],
        [
            ("{name: https, containerPort: 9443}", "{name: metrics, containerPort: 8443}"),
            ("port: 9443}, period", "port: 8443}, period"),
        ],
        [
            ("containerPort: 9443}]", "containerPort: 10250}]\n        args: [--webhook-port=9443]"),
            ("port: 9443}, period", "port: 10250}, period"),
        ],
        [("dnsNames: [gate.acme.svc]", "dnsNames: ['*.ACME.svc']")],
        [NO_INJECTION, PATCHER],
    ],
)
def test_an_install_that_can_work_has_no_misconfiguration(edits, tmp_path):
    assert plan_of(BASE_INSTALL.edited(*edits), tmp_path).misconfigurations == ()


@pytest.mark.parametrize(
    ("rules", "blocked"),
    [
        ("[]", True),
        ("[{}]", False),
        ("[{ports: [{port: https}]}]", False),
        ("[{ports: [{port: 9000, endPort: 9500}]}]", False),
        ("[{ports: [{port: 9443, protocol: UDP}]}]", True),
        ("[{from: [{ipBlock: {cidr: 10.0.0.0/8}}]}]", False),
        ("[{from: [{namespaceSelector: {}}], ports: [{port: 9443}]}]", True),
    ],
)
def test_network_policies_are_read_as_a_plugin_does(rules, blocked, tmp_path):
    install = faulty_case("networkpolicy-port").edited(("[{ports: [{port: 443}]}]", rules))
    assert bool(plan_of(install, tmp_path).misconfigurations) == blocked


def test_later_parts_keep_their_stage(tmp_path):
    subject = BASE_INSTALL.edited(
        add_webhook_field("timeoutSeconds: 3"), (CONFIGURATION_START, THEN_SEPARATOR + CONFIGURATION_START)
    ).read(tmp_path)
    _, later = subject.install.batches
    assert [shipped.obj["kind"] for shipped in later.documents] == ["ValidatingWebhookConfiguration"]


def test_a_later_part_must_add_something(tmp_path):
    for name in ("a.yaml", "b.yaml"):
        (tmp_path / name).write_text((INSTALLS / BASE_INSTALL.path).read_text())
    with pytest.raises(InputError, match=r"--then .*b\.yaml contains no object"):
        Subject.read(tmp_path / "a.yaml", then=[tmp_path / "b.yaml"])
    with pytest.raises(InputError, match="given twice"):
        Subject.read(tmp_path / "a.yaml", then=[tmp_path / "a.yaml"])
