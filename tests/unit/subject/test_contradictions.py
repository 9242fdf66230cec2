"""What is taken for a contradiction, and what for something that lies outside the input."""

import base64

import pytest
from e2e.faults import CONFIGURATION, FIRST, MORE, SOUND, bad, document, on_the_webhook
from e2e.together import HERE, LATER

from hookrace import Subject
from hookrace.check.situations import choose, variants_of
from hookrace.errors import InputError
from hookrace.lab.pki import Authority
from hookrace.subject.subject import installable_of

WIRING = ("wrong-certificate", "wrong-service", "blocked-by-network-policy")
MISWIRED = {name: each for name, each in (FIRST | MORE).items() if each.finding in WIRING}
NO_INJECTION = ("cert-manager.io/inject-ca-from:", "note:")
PATCHER = document(
    "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: a}, rules: "
    "[{apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations], verbs: [patch]}]}"
)


def as_written(install, folder, repair=False):
    return installable_of(install.read(folder / "input").with_overrides(repair=repair))


def objects(install):
    return {(each.obj["kind"], each.obj["metadata"]["name"]): each.obj for each in install.documents}


@pytest.mark.parametrize("fault", MISWIRED.values(), ids=MISWIRED)
def test_a_fault_is_suspected_and_its_fix_is_not(fault, tmp_path):
    (found,) = as_written(fault.install, tmp_path / "bad").contradictions
    assert (found.id, found.certain) == (fault.finding, fault.severity == "error")
    assert fault.advice in found.fix
    assert as_written(fault.install.edited(*fault.followed), tmp_path / "fixed").contradictions == []


@pytest.mark.parametrize(
    "case", ["cert-wrong-dnsnames", "targetport-wrong", "selector-typo", "service-lacks-port", "selector-too-wide"]
)
def test_it_runs_as_written_and_is_repaired_only_in_words_too(case, tmp_path):
    subject = bad(case).read(tmp_path)
    written = {each["kind"]: each["spec"] for each in subject.documents if each["kind"] in ("Service", "Certificate")}

    def is_as_written(repair):
        documents = installable_of(subject.with_overrides(repair=repair)).documents
        return all(
            each.obj["spec"] == written[each.obj["kind"]]
            for each in documents
            if each.file and each.obj["kind"] in written
        )

    assert (is_as_written(False), is_as_written(True)) == (True, False)
    assert any(
        "repaired, so that the rest can be tested" in each for each in subject.with_overrides(repair=True).substitutions
    )


@pytest.mark.parametrize(("case", "kept"), [("selector-typo", True), ("targetport-wrong", False)])
def test_other_scenarios_keep_what_can_never_work(case, kept, tmp_path):
    assert bool(installable_of(bad(case).read(tmp_path)).contradictions) == kept


def test_a_contradiction_cannot_be_passed_by_leaving_out_cold_start(tmp_path):
    def ran(install):
        return [each.params["situation"] for each in variants_of(install.read(tmp_path), choose(["outage"]))]

    assert (ran(bad("selector-typo")), ran(SOUND)) == (["cold-start", "outage"], ["outage"])


@pytest.mark.parametrize(
    ("edits", "note"),
    [
        ([("issuerRef: {name: self}", "issuerRef: {name: company, kind: ClusterIssuer}")], "ClusterIssuer/company"),
        ([("service: {name: gate, namespace: acme", "service: {name: policy, namespace: platform")], "platform/policy"),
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
    install = as_written(SOUND.edited(*edits), tmp_path)
    assert install.contradictions == []
    assert any(note in each for each in install.notes)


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
    assert as_written(SOUND.edited(*edits), tmp_path).contradictions == []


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
    assert bool(as_written(install, tmp_path).contradictions) == blocked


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
    install = as_written(static(**fault), tmp_path / "bad")
    assert [words in each.what for each in install.contradictions] == [True]
    assert objects(install)["Secret", "gate-tls"]["data"].keys() == {"tls.crt", "tls.key"}
    assert objects(install)["ValidatingWebhookConfiguration", "gate"]["webhooks"][0]["clientConfig"]["caBundle"]
    assert "Certificate" not in {kind for kind, _ in objects(install)}
    assert as_written(static(), tmp_path / "good").contradictions == []


def test_later_parts_keep_their_stage(tmp_path):
    install = as_written(
        SOUND.edited(on_the_webhook("timeoutSeconds: 3"), (CONFIGURATION, LATER + CONFIGURATION)), tmp_path
    )
    assert [each.obj["kind"] for each in install.documents if each.stage] == ["ValidatingWebhookConfiguration"]


def test_a_later_part_must_add_something(tmp_path):
    for name in ("a.yaml", "b.yaml"):
        (tmp_path / name).write_text((HERE / SOUND.path).read_text())
    with pytest.raises(InputError, match=r"--then .*b\.yaml holds no object"):
        Subject.read(tmp_path / "a.yaml", then=[tmp_path / "b.yaml"])
    with pytest.raises(InputError, match="given twice"):
        Subject.read(tmp_path / "a.yaml", then=[tmp_path / "a.yaml"])


def test_an_unknown_platform_is_refused():
    assert (choose([], "AKS").on_aks, choose(["enforcer"]).on_aks, choose([]).on_aks) == (True, True, False)
    with pytest.raises(InputError, match="--platform cannot be 'gke'"):
        choose([], "gke")
