"""The stand-in for cert-manager, on the fake API server and the fake clock."""

import base64
import shutil
import subprocess

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import pkcs12
from cryptography.x509.oid import ExtendedKeyUsageOID
from unit.fakes.api import call_failure
from unit.samples import configuration, webhook

from hookrace.cluster.api import RequestRefused
from hookrace.core.kube import has_condition, reference
from hookrace.core.labels import ALLOW_DIRECT_INJECTION, INJECT_CA_FROM, INJECT_CA_FROM_SECRET
from hookrace.install.plan import BundleToFill, CertificateWrites, Plan
from hookrace.install.plan.certificates.cert_manager_objects import NEVER_ISSUED, SELF_SIGNED
from hookrace.stand_ins import StandInMemory
from hookrace.stand_ins.cert_manager.controller import CertManager
from hookrace.stand_ins.schedule import Delays

SECRET = reference("v1", "Secret", "tls", "acme")
ISSUER = reference("cert-manager.io/v1", "Issuer", "self", "acme")
PLAN = Plan([], signers={"acme/gate": SELF_SIGNED})


def certificate(name="gate", **spec):
    spec = {"secretName": "tls", "dnsNames": ["gate.acme.svc"], "issuerRef": {"name": "self"}} | spec
    return reference("cert-manager.io/v1", "Certificate", name, "acme") | {"spec": spec}


def annotated(obj, annotation=INJECT_CA_FROM, source="acme/gate"):
    return obj | {"metadata": obj["metadata"] | {"annotations": {annotation: source}}}


class Bench:
    """A cluster with a namespace and a self-signing Issuer, and the stand-in."""

    def __init__(self, rig):
        self.rig, self.server, self.clock = rig, rig.server, rig.clock
        self.memory, self.delays = StandInMemory(), Delays()
        rig.record_namespaces("acme")
        for kind in ("Issuer", "Certificate"):
            self.server.serve_kind("cert-manager.io/v1", kind)
        self.add(reference("v1", "Namespace", "acme"), ISSUER)
        self.cert_manager = self.for_the_next_lab()
        self.cert_manager.use_plan(PLAN)

    def for_the_next_lab(self):
        return CertManager(self.rig.connection.api, self.rig.recorder, self.memory, self.delays)

    def add(self, *objects):
        for obj in objects:
            self.rig.connection.api.create(obj)

    def run(self, seconds=0):
        """Reconcile as the controller's loop would, for that long."""
        for _ in range(3):
            self.cert_manager.reconcile()
        for _ in range(round(seconds * 10)):
            self.clock.advance(0.1001)
            self.cert_manager.reconcile()

    def live(self, obj):
        return self.rig.connection.api.find(obj)

    def files(self, secret="tls"):
        live = self.live(reference("v1", "Secret", secret, "acme"))
        return {name: base64.b64decode(content) for name, content in live.get("data", {}).items()} if live else {}

    def ca_bundles(self):
        webhooks = self.live(configuration())["webhooks"]
        return [base64.b64decode(webhook["clientConfig"].get("caBundle", "")) for webhook in webhooks]


@pytest.fixture
def bench(rig):
    return Bench(rig)


def issued(bench, **spec):
    bench.add(certificate(**spec))
    bench.run()
    return bench.files()


@pytest.mark.parametrize(
    ("private_key", "header", "size"),
    [
        ({}, b"RSA PRIVATE KEY", 2048),
        ({"encoding": "PKCS8", "size": 3072}, b"BEGIN PRIVATE KEY", 3072),
        ({"algorithm": "ECDSA", "size": 384}, b"EC PRIVATE KEY", 384),
        ({"algorithm": "Ed25519"}, b"BEGIN PRIVATE KEY", None),
    ],
)
@pytest.mark.parametrize("role", [{}, {"isCA": True, "commonName": "root", "dnsNames": []}])
def test_the_key_is_as_requested_and_by_default_rsa_in_pkcs1(bench, private_key, header, size, role):
    files = issued(bench, privateKey=private_key, **role)
    key = serialization.load_pem_private_key(files["tls.key"], None)
    assert (header in files["tls.key"], getattr(key, "key_size", None)) == (True, size)
    certificate = x509.load_pem_x509_certificate(files["tls.crt"])
    assert certificate.public_key() == key.public_key()
    certificate.verify_directly_issued_by(x509.load_pem_x509_certificate(files["ca.crt"]))
    assert certificate.extensions.get_extension_for_class(x509.BasicConstraints).value.ca == bool(role)


def test_by_default_a_certificate_has_no_subject_and_no_extended_usage(bench):
    plain = x509.load_pem_x509_certificate(issued(bench)["tls.crt"])
    assert not plain.subject
    assert not any(isinstance(extension.value, x509.ExtendedKeyUsage) for extension in plain.extensions)


def test_the_subject_and_usages_are_the_certificates(bench):
    files = issued(bench, commonName="gate", subject={"organizations": ["acme"]}, usages=["server auth", "client auth"])
    mutual = x509.load_pem_x509_certificate(files["tls.crt"])
    assert mutual.subject.rfc4514_string() == "CN=gate,O=acme"
    usages = mutual.extensions.get_extension_for_class(x509.ExtendedKeyUsage).value
    assert list(usages) == [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]


@pytest.mark.parametrize(("shipped", "kind"), [([], "kubernetes.io/tls"), ([SECRET | {"type": "Opaque"}], "Opaque")])
def test_a_new_secret_is_of_type_tls_and_a_shipped_one_keeps_its_type(bench, shipped, kind):
    bench.add(*shipped)
    issued(bench)
    assert bench.live(SECRET)["type"] == kind


def test_a_keystore_that_is_switched_off_is_not_written(bench):
    files = issued(bench, keystores={"jks": {"create": False, "password": "a"}})
    assert files.keys() == {"tls.crt", "tls.key", "ca.crt"}


def test_additional_formats_hold_the_same_key(bench):
    files = issued(bench, additionalOutputFormats=[{"type": "DER"}, {"type": "CombinedPEM"}])
    assert files["tls-combined.pem"] == files["tls.key"] + b"\n" + files["tls.crt"]
    public_key = x509.load_pem_x509_certificate(files["tls.crt"]).public_key()
    assert serialization.load_der_private_key(files["key.der"], None).public_key() == public_key


def test_a_keystore_waits_for_its_password(bench):
    keystores = {"pkcs12": {"create": True, "passwordSecretRef": {"name": "store", "key": "word"}}}
    assert issued(bench, keystores=keystores) == {}
    bench.add(reference("v1", "Secret", "store", "acme") | {"data": {"word": base64.b64encode(b"changeit").decode()}})
    bench.run()
    files = bench.files()
    store = pkcs12.load_pkcs12(files["keystore.p12"], b"changeit")
    assert store.cert.certificate == x509.load_pem_x509_certificate(files["tls.crt"])
    with pytest.raises(ValueError, match="password"):
        pkcs12.load_pkcs12(files["truststore.p12"], b"another")


def test_a_jks_keystore_holds_the_certificate_and_its_truststore_the_ca(bench):
    files = issued(bench, keystores={"jks": {"create": True, "password": "changeit"}})
    for store, pem in (("keystore.jks", "tls.crt"), ("truststore.jks", "ca.crt")):
        assert files[store].startswith(bytes.fromhex("feedfeed"))
        assert x509.load_pem_x509_certificate(files[pem]).public_bytes(serialization.Encoding.DER) in files[store]


@pytest.mark.skipif(not shutil.which("keytool"), reason="only Java can say that it reads them")
@pytest.mark.parametrize(("kind", "suffix"), [("jks", "jks"), ("pkcs12", "p12")])
def test_java_reads_the_keystores(bench, kind, suffix, tmp_path):
    files = issued(bench, keystores={kind: {"create": True, "password": "changeit"}})

    def entries_copied_from(name, password="changeit"):
        (tmp_path / name).write_bytes(files[name])
        source = ["-srckeystore", name, "-srcstorepass", password]
        target = ["-destkeystore", f"{name}.{password}", "-deststorepass", "changeit"]
        command = ["keytool", "-J-Duser.language=en", "-importkeystore", "-noprompt", *source, *target]
        output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False).stderr
        return output.count("successfully imported.")

    assert entries_copied_from(f"keystore.{suffix}") == (2 if kind == "jks" else 1)
    assert entries_copied_from(f"truststore.{suffix}") == 1
    assert entries_copied_from(f"keystore.{suffix}", "another") == 0


def test_the_certificate_and_then_the_ca_bundle_come_as_late_as_they_are_told_to(bench):
    bench.delays.certificate_seconds, bench.delays.injection_seconds = 5, 3
    bench.add(certificate(), annotated(configuration()))
    bench.run(4.8)
    assert not bench.files()
    assert not has_condition(bench.live(certificate()), "Ready")
    bench.run(0.4)
    assert has_condition(bench.live(certificate()), "Ready")
    bench.run(2.5)
    assert bench.ca_bundles() == [b""]
    assert bench.cert_manager.is_injection_pending(bench.live(configuration()))
    bench.run(1.5)
    assert bench.ca_bundles() == [bench.files()["ca.crt"]]
    assert not bench.cert_manager.is_injection_pending(bench.live(configuration()))


def test_nothing_is_issued_until_the_scenarios_condition_holds(bench):
    bench.delays.may_issue = lambda: bench.clock.elapsed > 2
    bench.add(certificate())
    bench.run(1.5)
    assert not bench.files()
    bench.run(1)
    assert bench.files()


def test_a_certificate_waits_for_its_issuer(bench):
    assert issued(bench, issuerRef={"name": "later"}) == {}
    bench.add(reference("cert-manager.io/v1", "Issuer", "later", "acme"))
    bench.run()
    assert bench.files()


def test_an_invalid_certificate_of_the_install_is_not_issued(bench):
    assert issued(bench, duration="90d") == {}


@pytest.mark.parametrize(("only_leaf_certificates", "keeps_the_root"), [(True, True), (False, False)])
def test_a_leaf_is_signed_by_its_ca_and_a_renewal_of_leaves_keeps_that_ca(
    bench, only_leaf_certificates, keeps_the_root
):
    bench.cert_manager.use_plan(Plan([], signers={"acme/root": SELF_SIGNED, "acme/gate": "acme/root"}))
    bench.add(certificate(), certificate("root", secretName="root", isCA=True, commonName="root", dnsNames=[]))
    bench.run()
    before = bench.files()
    bench.cert_manager.renew(
        new_ca=True, keep_old_ca=False, seconds=None, only_leaf_certificates=only_leaf_certificates
    )
    after = bench.files()
    root = x509.load_pem_x509_certificate(bench.files("root")["tls.crt"])
    x509.load_pem_x509_certificate(after["tls.crt"]).verify_directly_issued_by(root)
    assert after["tls.crt"] != before["tls.crt"]
    assert (after["ca.crt"] == before["ca.crt"]) == keeps_the_root


@pytest.mark.parametrize("keep_old_ca", [True, False])
def test_a_renewal_can_keep_the_old_ca_in_the_bundle(bench, keep_old_ca):
    old_ca = issued(bench)["ca.crt"]
    bench.cert_manager.renew(new_ca=True, keep_old_ca=keep_old_ca, seconds=None)
    assert bench.files()["ca.crt"] != old_ca
    assert (old_ca in bench.files()["ca.crt"]) == keep_old_ca


def test_a_renewal_ignores_a_broken_webhook_and_no_other_refusal(bench):
    issued(bench)
    bench.server.fail("apply", "Secret", call_failure(), times=1)
    bench.cert_manager.renew(new_ca=False, keep_old_ca=False, seconds=None)
    bench.server.fail("apply", "Secret", code=403, message="forbidden")
    with pytest.raises(RequestRefused):
        bench.cert_manager.renew(new_ca=False, keep_old_ca=False, seconds=None)


@pytest.mark.parametrize("placeholder", [None, {}, {"tls.crt": "Cg==", "tls.key": "Cg=="}])
def test_a_deleted_or_overwritten_secret_is_issued_again_each_time_and_a_sound_one_is_not(bench, placeholder):
    issued(bench)
    for _ in range(2):
        before = bench.files()
        bench.run(1)
        assert bench.files() == before
        bench.server.remove(SECRET)
        if placeholder is not None:
            bench.add(SECRET | {"data": placeholder})
        bench.run(1)
        assert (bench.live(SECRET) is None) == (placeholder is None)  # A deleted Secret takes a moment longer.
        bench.run(1.5)
        assert bench.files()["tls.crt"] != before["tls.crt"]
        assert bench.files()["ca.crt"] == before["ca.crt"]


@pytest.mark.parametrize(
    ("plan", "is_issued"),
    [
        (PLAN, True),
        (Plan([], signers={"acme/gate": NEVER_ISSUED}), False),
        (Plan([], runs_own_cert_manager=True), False),
    ],
)
def test_the_next_lab_on_a_cluster_keeps_to_the_plan_before_it_is_given_one(bench, plan, is_issued):
    bench.cert_manager.use_plan(plan)
    bench.add(certificate())
    successor = bench.for_the_next_lab()
    successor.reconcile()
    successor.renew(new_ca=True, keep_old_ca=True, seconds=None)
    assert bool(bench.files()) == is_issued
    assert has_condition(bench.live(ISSUER), "Ready") != plan.runs_own_cert_manager


@pytest.mark.parametrize("is_allowed", [True, False])
def test_a_ca_is_injected_from_a_secret_only_if_the_secret_allows_it(bench, is_allowed):
    bench.add(annotated(configuration(), INJECT_CA_FROM_SECRET, "acme/tls"))
    files = issued(bench, secretTemplate={"annotations": {ALLOW_DIRECT_INJECTION: "true"} if is_allowed else {}})
    assert bench.ca_bundles() == [files["ca.crt"] if is_allowed else b""]


def test_a_webhook_that_hookrace_redirects_gets_no_ca(bench):
    redirect = BundleToFill(
        configuration(), ["outside.example.com"], redirect_to_service=reference("v1", "Service", "added")
    )
    bench.cert_manager.use_plan(
        Plan([], signers=PLAN.signers, writes_by_hookrace=CertificateWrites(bundles=[redirect]))
    )
    bench.add(annotated(configuration(webhook(), webhook("outside.example.com"))))
    issued(bench)
    (injection,) = bench.server.requests_for("apply", "ValidatingWebhookConfiguration")
    assert [injected["name"] for injected in injection.body["webhooks"]] == ["guard.example.com"]


def test_after_a_renewal_a_crd_is_waited_for_until_it_has_the_new_ca(bench):
    spec = {
        "group": "acme.example",
        "scope": "Namespaced",
        "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [{"name": "v1", "served": True, "storage": True}],
        "conversion": {"strategy": "Webhook", "webhook": {"clientConfig": {"url": "https://127.0.0.1"}}},
    }
    crd = reference("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.acme.example") | {"spec": spec}
    bench.add(annotated(crd))
    issued(bench)
    assert bench.cert_manager.has_injected_everywhere()
    bench.rig.observer.detach(bench.rig.recorder)  # The watch falls behind.
    bench.cert_manager.renew(new_ca=True, keep_old_ca=True, seconds=None, only_leaf_certificates=True)
    assert not bench.cert_manager.has_injected_everywhere()
    bench.rig.observer.attach(bench.rig.recorder)
    bench.rig.recorder.record_object_state(bench.live(SECRET), gone=False)
    assert not bench.cert_manager.has_injected_everywhere()
    bench.run()
    assert bench.cert_manager.has_injected_everywhere()
