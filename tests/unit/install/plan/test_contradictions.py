"""What is taken for a contradiction, and what for something that lies outside the input."""

import base64

import pytest
from e2e.faults import CONFIGURATION, FIRST, MORE, SOUND, bad, document, on_the_webhook
from e2e.together import HERE, LATER

from hookrace import Subject
from hookrace.checks.variants import choose
from hookrace.core.errors import InputError
from hookrace.stand_ins.pki import Authority

WIRING = ("wrong-certificate", "wrong-service", "blocked-by-network-policy")
MISWIRED = {name: each for name, each in (FIRST | MORE).items() if each.finding in WIRING}
ELSEWHERE = ("service: {name: gate, namespace: acme", "service: {name: policy, namespace: platform")
NO_INJECTION = ("cert-manager.io/inject-ca-from:", "note:")
PATCHER = document(
    "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: a}, rules: "
    "[{apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations], verbs: [patch]}]}"
)


def plan_of(install, folder):
    return install.read(folder / "input").installable.plan


@pytest.mark.parametrize("fault", MISWIRED.values(), ids=MISWIRED)
def test_a_fault_is_suspected_and_its_fix_is_not(fault, tmp_path):
    (found,) = plan_of(fault.install, tmp_path / "bad").contradictions
    assert (found.id, found.certain) == (fault.finding, fault.severity == "error")
    assert plan_of(fault.install.edited(*fault.followed), tmp_path / "fixed").contradictions == []


@pytest.mark.parametrize(
    "case", ["cert-wrong-dnsnames", "targetport-wrong", "selector-typo", "service-lacks-port", "selector-too-wide"]
)
def test_nothing_is_repaired(case, tmp_path):
    subject = bad(case).read(tmp_path)
    (release,) = subject.installable.batches
    assert [each.obj for each in release.documents] == subject.documents
    assert subject.installable.plan.contradictions


def test_a_caller_that_trusts_only_the_inputs_own_server_must_call_that(tmp_path):
    (found,) = plan_of(SOUND.edited(ELSEWHERE), tmp_path).contradictions
    assert (found.id, "name: gate and namespace: acme" in found.fix) == ("wrong-service", True)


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
                document("{apiVersion: v1, kind: Secret, metadata: {name: gate-tls, namespace: acme}}"),
            ],
            "holds its certificate",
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
    plan = plan_of(SOUND.edited(*edits), tmp_path)
    assert plan.contradictions == []
    assert any(note in each for each in plan.notes)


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
def test_an_install_that_can_work_contradicts_nothing(edits, tmp_path):
    assert plan_of(SOUND.edited(*edits), tmp_path).contradictions == []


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
    install = bad("networkpolicy-port").edited(("[{ports: [{port: 443}]}]", rules))
    assert bool(plan_of(install, tmp_path).contradictions) == blocked


def static(*, name="gate.acme.svc", signed=True, seconds=3600):
    ca = Authority()
    certificate, key, bundle = (
        base64.b64encode(each).decode()
        for each in (*ca.issue([name], seconds=seconds), (ca if signed else Authority()).pem)
    )
    data = f"{{tls.crt: {certificate}, tls.key: {key}}}"
    secret = f"{{apiVersion: v1, kind: Secret, metadata: {{name: gate-tls, namespace: acme}}, data: {data}}}"
    return SOUND.edited(
        ("kind: Certificate", "kind: Unrelated"),
        NO_INJECTION,
        ("clientConfig: {", f"clientConfig: {{caBundle: {bundle}, "),
        document(secret),
    )


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"name": "gate.default.svc"}, "lacks the DNS name"),
        ({"signed": False}, "not signed"),
        ({"seconds": -60}, "expired"),
    ],
)
def test_a_certificate_in_the_files_is_checked_and_left_as_it_is(fault, words, tmp_path):
    plan = plan_of(static(**fault), tmp_path / "bad")
    assert [words in each.what for each in plan.contradictions] == [True]
    assert (plan.supplied.secrets, plan.supplied.bundles) == ((), ())
    assert plan_of(static(), tmp_path / "good").contradictions == []


def test_later_parts_keep_their_stage(tmp_path):
    subject = SOUND.edited(on_the_webhook("timeoutSeconds: 3"), (CONFIGURATION, LATER + CONFIGURATION)).read(tmp_path)
    _, later = subject.installable.batches
    assert [each.obj["kind"] for each in later.documents] == ["ValidatingWebhookConfiguration"]


def test_a_later_part_must_add_something(tmp_path):
    for name in ("a.yaml", "b.yaml"):
        (tmp_path / name).write_text((HERE / SOUND.path).read_text())
    with pytest.raises(InputError, match=r"--then .*b\.yaml holds no object"):
        Subject.read(tmp_path / "a.yaml", then=[tmp_path / "b.yaml"])
    with pytest.raises(InputError, match="given twice"):
        Subject.read(tmp_path / "a.yaml", then=[tmp_path / "a.yaml"])


@pytest.mark.parametrize(
    ("only", "given", "platforms"),
    [([], "AKS", {"aks"}), (["enforcer"], [], {"aks"}), ([], [], set()), ([], ["gke", "aks"], {"aks", "gke"})],
)
def test_platforms_can_be_repeated(only, given, platforms):
    assert choose(only, given).platforms == platforms


@pytest.mark.parametrize(("given", "why"), [(["eks"], "cannot be 'eks'"), (["none", "gke"], "none goes with no other")])
def test_an_unknown_platform_is_refused(given, why):
    with pytest.raises(InputError, match=why):
        choose([], given)
