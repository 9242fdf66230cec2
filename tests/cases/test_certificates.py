"""The stand-in for cert-manager on a cluster: which certificates it refuses, and how it injects and renews."""

import base64

import pytest
from e2e.check_command import check_all, check_one
from e2e.outcome_queries import events, reused_the_install
from installs import images, real_server_faults
from installs.faults import BASE_INSTALL, CONVERSION_ONLY, HARDENED_INSTALL, add_document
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
EXCLUDE_OWN_NAMESPACE = ("key: guard/ignore, operator: DoesNotExist", "key: guarded, operator: Exists")
UNUSED_AND_INVALID = add_document(
    "{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: metrics, namespace: acme}, "
    "spec: {secretName: metrics, dnsNames: [metrics], duration: 90d, issuerRef: {name: self}}}"
)
PLACEHOLDER_SECRET = add_document("{apiVersion: v1, kind: Secret, metadata: {name: gate-tls, namespace: acme}}")
NEW_IMAGE = ("gate:1", "gate:2")
ANOTHER_SECRET_NAME = ("spec: {secretName: gate-tls,", "spec: {secretName: another,")
ONE_WEBHOOK = Install("../faults/flux/ks-drop-entry/app/all.yaml")
TWO_WEBHOOKS = Install("../faults/flux/ks-drop-entry/old/app/all.yaml")
MANY_FIELDS = ", ".join(f"f{number}: {{type: string}}" for number in range(6000))
LARGE_CRD = CONVERSION_ONLY.edited(("size: {type: integer}", MANY_FIELDS))


@pytest.fixture(scope="module")
def issuer_checks(tmp_path_factory):
    runs = {
        "unused": Run(BASE_INSTALL.edited(UNUSED_AND_INVALID), "cold-start"),
        "ca-issuer": Run(HARDENED_INSTALL, "rotation"),
    }
    for name, (_, *fixes) in NEVER_ISSUED.items():
        install = Install(f"../faults/gitops/{name}/w.yaml").edited(EXCLUDE_OWN_NAMESPACE)
        runs |= {name: Run(install, "cold-start"), f"{name}-fixed": Run(install.edited(*fixes), "cold-start")}
    return check_all(runs, tmp_path_factory.mktemp("inputs"), "issued")


@pytest.mark.parametrize("name", NEVER_ISSUED)
def test_a_certificate_that_cert_manager_never_issues_is_not_issued(issuer_checks, name):
    (error,) = issuer_checks[name].findings_at_least("error")
    assert (error.id, NEVER_ISSUED[name][0] in error.key) == ("wrong-certificate", True), error
    assert "w-tls" not in [
        event.data["secret"] for event in events(issuer_checks[name].variants[0], "certificate-issued")
    ]
    assert issuer_checks[f"{name}-fixed"].findings_at_least("error") == []
    assert all(webhook.exercised for webhook in issuer_checks[f"{name}-fixed"].webhooks)


def test_an_invalid_certificate_has_its_field_named(issuer_checks):
    (error,) = issuer_checks["cm_invalid_certificate"].findings_at_least("error")
    assert "commonName" in error.summary


def test_an_invalid_certificate_is_an_error_even_if_no_webhook_needs_it(issuer_checks):
    (error,) = issuer_checks["unused"].findings_at_least("error")
    assert (error.id, error.basis, "Certificate/metrics" in error.summary) == ("wrong-certificate", "read", True)
    assert issuer_checks["ca-issuer"].findings_at_least("warning") == []


def test_only_a_server_side_upgrade_fails_when_it_drops_an_injected_webhook(tmp_path):
    """As measured with cainjector v1.21.1."""
    upgrade = ONE_WEBHOOK.upgraded_from(TWO_WEBHOOKS)
    runs = {
        "server-side": Run(upgrade.with_options(tool="flux"), "upgrade"),
        "client-side": Run(upgrade.with_options(tool="argocd"), "upgrade"),
        "adds-one": Run(TWO_WEBHOOKS.upgraded_from(ONE_WEBHOOK).with_options(tool="flux"), "upgrade"),
    }
    checked = check_all(runs, tmp_path, "dropped-webhook")
    assert "sideEffects: Required value" in checked["server-side"].only_finding("upgrade-fails").summary
    assert checked["client-side"].findings_at_least("error") == checked["adds-one"].findings_at_least("error") == []


def test_the_certgen_stand_in_honours_patch_mode_and_does_not_trim_hosts(tmp_path):
    may_not_update = CERTGEN.edited(("verbs: [get, update, patch]", "verbs: [get, patch]"))
    with_patch_mode = may_not_update.edited(("--patch-failure-policy=Fail", "--patch-mode=patch"))
    hosts_with_a_space = CERTGEN.edited(("gate,gate.acme.svc", "gate, gate.acme.svc"))
    installs = {"applies": with_patch_mode, "updates": may_not_update, "spaced": hosts_with_a_space}
    checked = check_all({name: Run(install, "cold-start") for name, install in installs.items()}, tmp_path, "certgen")
    assert "cannot update" in checked["updates"].only_finding("install-fails").summary
    assert checked["applies"].findings_at_least("error") == []
    assert all(webhook.exercised for webhook in checked["applies"].webhooks)
    assert checked["spaced"].ids("error") == {"wrong-certificate"}


def test_a_renewal_loses_no_calls_for_a_large_crd(tmp_path):
    checked = check_one(Run(LARGE_CRD, "rotation"), tmp_path, "large")
    assert checked.findings_at_least("warning") == []
    # The control: calls are lost once the old CA is dropped at once, as before cert-manager 1.19.
    assert checked.only_finding("rotation-gap").severity == "info"


def test_the_stand_in_renews_nothing_beside_a_real_issuer_on_a_reused_cluster(tmp_path):
    with_own_issuer = real_server_faults.TAGGER_WITH_READINESS_PROBE.edited(
        add_document((INSTALLS.parents[1] / "fixtures/issuer/crds.yaml").read_text()),
        add_document(real_server_faults.ISSUER_DEPLOYMENT),
    )
    run = Run(with_own_issuer.with_images(images.healthy, images.issuer), "cold-start,hang,drain")
    checked = check_one(run, tmp_path, "own")
    assert any(map(reused_the_install, checked.variants))
    issuances = [event for variant in checked.variants for event in events(variant, "certificate-issued")]
    assert issuances
    assert [event for event in issuances if event.data["renewal"]] == []
    assert checked.ids("error") == {"install-fails"}  # One `kubectl apply` cannot create both a CRD and its objects.


def test_a_secret_that_an_upgrade_prunes_is_issued_again_only_if_a_certificate_still_names_it(tmp_path):
    """The new pods mount the Secret, which only the earlier version shipped as a placeholder."""
    earlier = BASE_INSTALL.edited(PLACEHOLDER_SECRET)
    upgraded = BASE_INSTALL.edited(NEW_IMAGE).upgraded_from(earlier).with_options(tool="flux")
    installs = {"certificate-kept": upgraded, "certificate-moved": upgraded.edited(ANOTHER_SECRET_NAME)}
    checked = check_all({name: Run(install, "upgrade") for name, install in installs.items()}, tmp_path, "pruned")
    assert checked["certificate-kept"].ids("error") == set()
    assert len(events(checked["certificate-kept"].variants[0], "certificate-issued")) >= 2
    assert "upgrade-fails" in checked["certificate-moved"].ids("error")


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
