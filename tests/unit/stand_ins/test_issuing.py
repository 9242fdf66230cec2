"""What the stand-in issuer writes. A dictionary stands in for the API server."""

import base64
import shutil
import subprocess
import time
from types import SimpleNamespace

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import pkcs12
from cryptography.x509.oid import ExtendedKeyUsageOID

from hookrace.core.kube import ObjectRef, reference
from hookrace.install.plan import Plan
from hookrace.install.plan.certificates.cert_manager_objects import NEVER_ISSUED, SELF_SIGNED
from hookrace.stand_ins.ca_store import Lags, Memory
from hookrace.stand_ins.cert_manager.issuer import Issuer

SECRET = reference("v1", "Secret", "tls", "acme")
PLAN = Plan([], signers={"acme/gate": SELF_SIGNED})


class Objects:
    """Both the API server and the recorder of the issuer."""

    def __init__(self, *objects, **spec):
        self.objects, self.writes = {}, []
        spec = {"secretName": "tls", "dnsNames": ["gate.acme.svc"], "issuerRef": {"name": "self"}} | spec
        issuer = reference("cert-manager.io/v1", "Issuer", "self", "acme")
        for obj in (issuer, reference("cert-manager.io/v1", "Certificate", "gate", "acme") | {"spec": spec}, *objects):
            self.add(obj)

    def add(self, obj):
        self.objects[ObjectRef.of(obj)] = obj

    def find(self, obj):
        return self.objects.get(ObjectRef.of(obj))

    latest = get = find

    def every(self, *kinds):
        return [obj for obj in self.objects.values() if obj["kind"] in kinds]

    def apply(self, obj, manager):
        self.writes.append(obj)
        if obj["kind"] == "Secret":
            self.add(obj)

    def patch(self, obj, *_, **__):
        self.writes.append(obj)

    def issuer(self, plan=PLAN, memory=None):
        issuer = Issuer(SimpleNamespace(api=self, recorder=self), memory or Memory(), Lags())
        if plan:
            issuer.follow(plan)
        return issuer

    def files(self):
        return {name: base64.b64decode(content) for name, content in self.find(SECRET)["data"].items()}


def issued(**spec):
    objects = Objects(**spec)
    objects.issuer().reconcile()
    return objects.files()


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
def test_the_key_is_what_the_certificate_asks_for_and_by_default_rsa_in_pkcs1(private_key, header, size, role):
    files = issued(privateKey=private_key, **role)
    key = serialization.load_pem_private_key(files["tls.key"], None)
    assert (header in files["tls.key"], getattr(key, "key_size", None)) == (True, size)
    certificate = x509.load_pem_x509_certificate(files["tls.crt"])
    assert certificate.public_key() == key.public_key()
    certificate.verify_directly_issued_by(x509.load_pem_x509_certificate(files["ca.crt"]))
    assert certificate.extensions.get_extension_for_class(x509.BasicConstraints).value.ca == bool(role)


def test_the_subject_and_usages_are_the_certificates_and_by_default_there_are_none():
    plain = x509.load_pem_x509_certificate(issued()["tls.crt"])
    assert not plain.subject
    assert not any(isinstance(extension.value, x509.ExtendedKeyUsage) for extension in plain.extensions)
    files = issued(commonName="gate", subject={"organizations": ["acme"]}, usages=["server auth", "client auth"])
    mutual = x509.load_pem_x509_certificate(files["tls.crt"])
    assert mutual.subject.rfc4514_string() == "CN=gate,O=acme"
    usages = mutual.extensions.get_extension_for_class(x509.ExtendedKeyUsage).value
    assert list(usages) == [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]


@pytest.mark.parametrize(("shipped", "kind"), [([], "kubernetes.io/tls"), ([SECRET | {"type": "Opaque"}], "Opaque")])
def test_a_new_secret_is_of_type_tls_and_a_shipped_one_keeps_its_type(shipped, kind):
    objects = Objects(*shipped)
    objects.issuer().reconcile()
    assert objects.find(SECRET)["type"] == kind


def test_further_formats_are_written_only_if_asked_for():
    assert issued(keystores={"jks": {"create": False, "password": "a"}}).keys() == {"tls.crt", "tls.key", "ca.crt"}
    files = issued(additionalOutputFormats=[{"type": "DER"}, {"type": "CombinedPEM"}])
    assert files["tls-combined.pem"] == files["tls.key"] + b"\n" + files["tls.crt"]
    public_key = x509.load_pem_x509_certificate(files["tls.crt"]).public_key()
    assert serialization.load_der_private_key(files["key.der"], None).public_key() == public_key


def test_a_keystore_waits_for_its_password():
    objects = Objects(keystores={"pkcs12": {"create": True, "passwordSecretRef": {"name": "store", "key": "word"}}})
    issuer = objects.issuer()
    issuer.reconcile()
    assert objects.find(SECRET) is None
    objects.add(reference("v1", "Secret", "store", "acme") | {"data": {"word": base64.b64encode(b"changeit")}})
    issuer.reconcile()
    files = objects.files()
    store = pkcs12.load_pkcs12(files["keystore.p12"], b"changeit")
    assert store.cert.certificate == x509.load_pem_x509_certificate(files["tls.crt"])
    with pytest.raises(ValueError, match="password"):
        pkcs12.load_pkcs12(files["truststore.p12"], b"another")


@pytest.mark.skipif(not shutil.which("keytool"), reason="only Java can say that it reads them")
@pytest.mark.parametrize(("kind", "suffix"), [("jks", "jks"), ("pkcs12", "p12")])
def test_java_reads_the_keystores(kind, suffix, tmp_path):
    files = issued(keystores={kind: {"create": True, "password": "changeit"}})

    def entries_copied_from(name, password="changeit"):
        (tmp_path / name).write_bytes(files[name])
        source = ["-srckeystore", name, "-srcstorepass", password]
        target = ["-destkeystore", f"{name}.{password}", "-deststorepass", "changeit"]
        command = ["keytool", "-J-Duser.language=en", "-importkeystore", "-noprompt", *source, *target]
        said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False).stderr
        return said.count("successfully imported.")

    assert entries_copied_from(f"keystore.{suffix}") == (2 if kind == "jks" else 1)
    assert entries_copied_from(f"truststore.{suffix}") == 1
    assert entries_copied_from(f"keystore.{suffix}", "another") == 0


@pytest.mark.parametrize("data", [None, {}, {"tls.crt": "Cg==", "tls.key": "Cg=="}])
def test_a_deleted_or_overwritten_secret_is_issued_again_each_time_and_a_sound_one_is_not(data):
    objects = Objects()
    issuer = objects.issuer()
    issuer.reconcile()
    for _ in range(2):
        before = objects.files()
        issuer.reconcile()
        assert objects.files() == before
        if data is None:
            del objects.objects[ObjectRef.of(SECRET)]
        else:
            objects.add(SECRET | {"data": data})
        issuer.reconcile()
        assert (objects.find(SECRET) is None) == (data is None)  # a deleted one only after a moment
        time.sleep(issuer.reconcile() or 0)
        issuer.reconcile()
        assert objects.files()["tls.crt"] != before["tls.crt"]
        assert objects.files()["ca.crt"] == before["ca.crt"]


@pytest.mark.parametrize(
    ("plan", "is_issued"),
    [(PLAN, True), (Plan([], signers={"acme/gate": NEVER_ISSUED}), False), (Plan([], brings_issuer=True), False)],
)
def test_on_a_cluster_that_is_taken_over_it_keeps_to_the_plan_before_it_is_told_to(plan, is_issued):
    objects, memory = Objects(), Memory()
    objects.issuer(plan, memory)
    successor = objects.issuer(None, memory)
    successor.reconcile()
    successor.renew(new_ca=True, keep_old_ca=True, seconds=None)
    assert bool(objects.find(SECRET)) == is_issued
    assert bool(objects.writes) != plan.brings_issuer


def test_after_a_renewal_a_crd_is_waited_for_until_it_has_the_new_ca():
    crd = reference("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.acme.example")
    crd["metadata"] |= {"uid": "1", "annotations": {"cert-manager.io/inject-ca-from": "acme/gate"}}
    objects = Objects(crd | {"spec": {"conversion": {"webhook": {"clientConfig": {}}}}})
    issuer = objects.issuer()
    issuer.reconcile()
    assert issuer.has_injected_everywhere()
    before = objects.find(SECRET)
    issuer.renew(new_ca=True, keep_old_ca=True, seconds=None, leaves=True)
    after = objects.find(SECRET)
    objects.add(before)  # as the watch still has it
    assert not issuer.has_injected_everywhere()
    objects.add(after)
    assert not issuer.has_injected_everywhere()
    issuer.reconcile()
    assert issuer.has_injected_everywhere()
