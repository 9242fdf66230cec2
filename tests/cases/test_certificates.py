"""The stand-in issuer on a cluster: what it refuses to issue, how it injects, and what it leaves alone."""

import base64

import pytest
from e2e.check_command import check_all, check_one
from e2e.outcome_queries import events, reused_the_install
from installs import images, real_server_faults
from installs.faults import CAREFUL, ONLY_CONVERTING, SOUND, document
from installs.inputs import INSTALLS, Install, Run
from installs.stand_in_faults import CERTGEN

from hookrace import scenario

# For each case: the fault's name in the finding's key, and then the edits that fix it.
NEVER_ISSUED = {
    "cm_acme": (
        "acme-for-a-service",
        ("{acme: {server: 'https://acme.example.invalid'}}", "{selfSigned: {}}"),
    ),
    "cm_ca_without_isca": ("not-a-ca", ("commonName: root,", "commonName: root, isCA: true,")),
    "cm_clusterissuer_namespace": (
        "ca-in-another-namespace",
        ("kind: ClusterIssuer\nmetadata: {name: ca}", "kind: Issuer\nmetadata: {name: ca, namespace: guard}"),
        (", kind: ClusterIssuer}", "}"),
    ),
    "cm_invalid_certificate": ("refused-by-cert-manager", ("a" * 70, "a" * 64)),
}
SPARES_ITS_OWN = ("key: guard/ignore, operator: DoesNotExist", "key: guarded, operator: Exists")
UNUSED_AND_INVALID = document(
    "{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: metrics, namespace: acme}, "
    "spec: {secretName: metrics, dnsNames: [metrics], duration: 90d, issuerRef: {name: self}}}"
)
ONE_WEBHOOK = Install("../faults/flux/ks-drop-entry/app/all.yaml")
TWO_WEBHOOKS = Install("../faults/flux/ks-drop-entry/old/app/all.yaml")
MANY_FIELDS = ", ".join(f"f{number}: {{type: string}}" for number in range(6000))
LARGE_CRD = ONLY_CONVERTING.edited(("size: {type: integer}", MANY_FIELDS))


@pytest.fixture(scope="module")
def issued(tmp_path_factory):
    runs = {"unused": Run(SOUND.edited(UNUSED_AND_INVALID), "cold-start"), "ca-issuer": Run(CAREFUL, "rotation")}
    for name, (_, *mending) in NEVER_ISSUED.items():
        install = Install(f"../faults/gitops/{name}/w.yaml").edited(SPARES_ITS_OWN)
        runs |= {name: Run(install, "cold-start"), f"{name}-fixed": Run(install.edited(*mending), "cold-start")}
    return check_all(runs, tmp_path_factory.mktemp("inputs"), "issued")


@pytest.mark.parametrize("name", NEVER_ISSUED)
def test_a_certificate_that_cert_manager_never_issues_is_not_issued(issued, name):
    (error,) = issued[name].at_least("error")
    assert (error.id, NEVER_ISSUED[name][0] in error.key) == ("wrong-certificate", True), error
    assert "w-tls" not in [event.data["secret"] for event in events(issued[name].variants[0], "certificate-issued")]
    assert issued[f"{name}-fixed"].at_least("error") == []
    assert all(webhook.exercised for webhook in issued[f"{name}-fixed"].webhooks)


def test_an_invalid_certificate_has_its_field_named(issued):
    (error,) = issued["cm_invalid_certificate"].at_least("error")
    assert "commonName" in error.summary


def test_an_invalid_certificate_is_an_error_even_if_no_webhook_needs_it(issued):
    (error,) = issued["unused"].at_least("error")
    assert (error.id, error.basis, "Certificate/metrics" in error.summary) == ("wrong-certificate", "read", True)
    assert issued["ca-issuer"].at_least("warning") == []


def test_only_a_server_side_upgrade_fails_when_it_drops_an_injected_webhook(tmp_path):
    """As measured with cainjector v1.21.1."""
    upgrade = ONE_WEBHOOK.over(TWO_WEBHOOKS)
    runs = {
        "server-side": Run(upgrade.given(tool="flux"), "upgrade"),
        "client-side": Run(upgrade.given(tool="argocd"), "upgrade"),
        "adds-one": Run(TWO_WEBHOOKS.over(ONE_WEBHOOK).given(tool="flux"), "upgrade"),
    }
    checked = check_all(runs, tmp_path, "dropped-webhook")
    assert "sideEffects: Required value" in checked["server-side"].the("upgrade-fails").summary
    assert checked["client-side"].at_least("error") == checked["adds-one"].at_least("error") == []


def test_the_stand_in_for_certgen_heeds_its_patch_mode_and_does_not_trim_hosts(tmp_path):
    """The control, which may not update and so fails without --patch-mode, is `certgen-is-forbidden`."""
    applies = CERTGEN.edited(
        ("verbs: [get, update, patch]", "verbs: [get, patch]"), ("--patch-failure-policy=Fail", "--patch-mode=patch")
    )
    spaced = CERTGEN.edited(("gate,gate.acme.svc", "gate, gate.acme.svc"))
    runs = {"applies": Run(applies, "cold-start"), "spaced": Run(spaced, "cold-start")}
    checked = check_all(runs, tmp_path, "certgen")
    assert checked["applies"].at_least("error") == []
    assert all(webhook.exercised for webhook in checked["applies"].webhooks)
    assert checked["spaced"].ids("error") == {"wrong-certificate"}


def test_a_renewal_makes_no_gap_of_its_own_for_a_large_crd(tmp_path):
    checked = check_one(Run(LARGE_CRD, "rotation"), tmp_path, "large")
    assert checked.at_least("warning") == []
    # The control: calls are lost once the old CA is dropped at once, as before cert-manager 1.19.
    assert checked.the("rotation-gap").severity == "info"


def test_the_stand_in_writes_nothing_beside_a_real_issuer_on_a_cluster_that_is_taken_over(tmp_path):
    own = real_server_faults.PROBED.edited(
        document((INSTALLS.parents[1] / "fixtures/issuer/crds.yaml").read_text()), document(real_server_faults.ISSUER)
    )
    run = Run(own.running(images.sound, images.issuer), "cold-start,hang,drain")
    checked = check_one(run, tmp_path, "own")
    assert any(map(reused_the_install, checked.variants))
    issuances = [event for variant in checked.variants for event in events(variant, "certificate-issued")]
    assert issuances
    assert [event for event in issuances if event.data["renewal"]] == []
    assert checked.at_least("error") == []


@scenario("lost-secret", expected_seconds=15)
def lost_secret(lab):
    webhook = lab.webhook()
    lab.install(webhook.objects)
    name = webhook.certificate["spec"]["secretName"]
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "namespace": lab.webhook_namespace}}
    lab.delete(secret)
    lab.wait_for("certificate-issued", count=2, timeout=30)
    lab.patch(secret, {"data": {"tls.crt": base64.b64encode(b"placeholder").decode()}})
    lab.wait_for("certificate-issued", count=4, timeout=30)  # the placeholder counts as the third
    assert lab.get(secret)["type"] == "kubernetes.io/tls"
    lab.delete(webhook.certificate)
    lab.wait_until_gone(webhook.certificate)
    lab.delete(secret)
    lab.observe(2)
    assert lab.get(secret) is None


@pytest.mark.hookrace(lost_secret)
def test_a_deleted_or_overwritten_secret_is_issued_again_while_its_certificate_exists(outcome):
    assert (len(events(outcome, "certificate-issued")), events(outcome, "deadline-missed")) == (4, [])
    assert outcome.verdict != "error", outcome.cause
