"""Certificates that cert-manager never issues, and certificates that the input holds."""

import base64
import datetime
import warnings

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ed25519, padding, rsa
from installs.faults import BASE_INSTALL, HARDENED_INSTALL, add_document
from installs.inputs import Install
from unit.install.plan.parts import encoded, fault_names

from hookrace.core.errors import InputError
from hookrace.install.plan.certificates.cert_manager_objects import NEVER_ISSUED
from hookrace.manifests import pem
from hookrace.stand_ins.pki import Authority

CLUSTER_ISSUER = HARDENED_INSTALL.edited(
    ("kind: Issuer\nmetadata: {name: ca, namespace: tagger}", "kind: ClusterIssuer\nmetadata: {name: ca}"),
    ("issuerRef: {name: ca}", "issuerRef: {name: ca, kind: ClusterIssuer}"),
)
INJECTS_THE_ROOT = ("inject-ca-from: tagger/tagger", "inject-ca-from: tagger/root")


def faults_of(install, folder):
    plan = install.read(folder).install.plan
    assert (NEVER_ISSUED in plan.signers.values()) == bool(plan.misconfigurations)
    return fault_names(plan)


def with_spec(fields):
    return BASE_INSTALL.edited(("secretName: gate-tls, dnsNames", f"{fields}, secretName: gate-tls, dnsNames"))


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("cm_acme", "acme-for-a-service"),
        ("cm_ca_without_isca", "not-a-ca"),
        ("cm_clusterissuer_namespace", "ca-in-another-namespace"),
        ("cm_invalid_certificate", "refused-by-cert-manager"),
    ],
)
def test_the_recorded_inputs_have_one_fault_each(name, fault, tmp_path):
    assert faults_of(Install(f"../faults/gitops/{name}/w.yaml"), tmp_path) == [fault]


@pytest.mark.parametrize(
    ("invalid", "valid"),
    [
        ("duration: 90d", "duration: 2160h0m0s"),
        ("duration: 30m", "duration: 1h"),
        ("duration: soon", "duration: 1.5h"),
        ("renewBefore: 2160h", "renewBefore: 2159h"),
        ("renewBefore: 15d", "renewBefore: 360h"),
        ("renewBefore: 1m", "renewBefore: 5m"),
        ("duration: 24h, renewBefore: 48h", "duration: 48h, renewBefore: 24h"),
        ("renewBefore: 1h, renewBeforePercentage: 5", "renewBeforePercentage: 5"),
        ("duration: 1h, renewBeforePercentage: 99", "duration: 1h, renewBeforePercentage: 50"),
        (f"commonName: {'é' * 33}", f"commonName: {'a' * 64}"),
        ("commonName: a, literalSubject: CN=a", "literalSubject: CN=a"),
        (f"literalSubject: 'O=acme,CN={'a' * 65}'", f"literalSubject: 'CN={'a' * 64},O=acme'"),
        ("emailAddresses: ['Ops <ops@acme.example>']", "emailAddresses: [ops@acme.example]"),
        (
            "nameConstraints: {permitted: {dnsDomains: [svc]}}",
            "isCA: true, nameConstraints: {permitted: {dnsDomains: [svc]}}",
        ),
        ("additionalOutputFormats: [{type: DER}, {type: DER}]", "additionalOutputFormats: [{type: DER}]"),
        ("ipAddresses: [gate]", "ipAddresses: ['::1']"),
        ("privateKey: {size: 256}", "privateKey: {size: 256, algorithm: ECDSA}"),
        ("privateKey: {size: 2048, algorithm: ECDSA}", "privateKey: {size: 4096}"),
        ("signatureAlgorithm: PureEd25519", "signatureAlgorithm: SHA512WithRSA"),
        ("keystores: {jks: {create: true}}", "keystores: {jks: {create: true, password: changeit}}"),
        ("secretTemplate: {annotations: {cert-manager.io/a: b}}", "secretTemplate: {annotations: {a: b}}"),
    ],
)
def test_a_spec_that_cert_managers_webhook_refuses_is_a_fault(invalid, valid, tmp_path):
    assert faults_of(with_spec(invalid), tmp_path / "invalid") == ["refused-by-cert-manager"]
    assert faults_of(with_spec(valid), tmp_path / "valid") == []


@pytest.mark.parametrize(
    "fields", ["privateKey: {algorithm: rsa}", "usages: [serverAuth]", "renewBefore: 5", "keystores: [jks]"]
)
def test_a_value_that_cert_managers_schema_refuses_is_bad_input(fields, tmp_path):
    with pytest.raises(InputError, match=fields.partition(":")[0]):
        with_spec(fields).read(tmp_path)


@pytest.mark.parametrize(
    ("install", "faults"),
    [
        (HARDENED_INSTALL, []),
        (HARDENED_INSTALL.edited(INJECTS_THE_ROOT), []),
        (HARDENED_INSTALL.edited(("isCA: true, ", ""), INJECTS_THE_ROOT), ["not-a-ca"]),
        (HARDENED_INSTALL.edited(("87600h", "10y"), INJECTS_THE_ROOT), ["refused-by-cert-manager"]),
        (HARDENED_INSTALL.edited(("commonName: root, ", "")), ["refused-by-cert-manager"]),
        (HARDENED_INSTALL.edited(("issuerRef: {name: self}", "issuerRef: {name: ca}")), ["ca-needs-itself"]),
        (BASE_INSTALL.edited(("selfSigned", "selfsigned")), ["refused-by-cert-manager"]),
        (
            BASE_INSTALL.edited(("issuerRef: {name: self}", "issuerRef: {name: self, kind: issuer}")),
            ["refused-by-cert-manager"],
        ),
        (BASE_INSTALL.edited(("selfSigned: {}", "acme: {skipTLSVerify: true}")), ["acme-for-a-service"]),
        (BASE_INSTALL.edited(("selfSigned: {}", "vault: {path: pki}")), []),
        (CLUSTER_ISSUER, ["ca-in-another-namespace"]),
        (
            CLUSTER_ISSUER.edited(
                *((f"{name}, namespace: tagger", f"{name}, namespace: cert-manager") for name in ("self", "root"))
            ),
            [],
        ),
    ],
)
def test_a_fault_anywhere_in_the_chain_is_reported_once(install, faults, tmp_path):
    assert faults_of(install, tmp_path) == faults


@pytest.mark.parametrize(
    ("flag", "faults"), [("tagger", []), ("$(POD_NAMESPACE)", []), ("pki", ["ca-in-another-namespace"])]
)
def test_the_inputs_own_cert_manager_says_where_a_cluster_issuers_secret_is(flag, faults, tmp_path):
    controller = add_document(
        "{apiVersion: apps/v1, kind: Deployment, metadata: {name: cm, namespace: tagger}, spec: {"
        "selector: {matchLabels: {app: cm}}, template: {metadata: {labels: {app: cm}}, spec: {containers: [{"
        f"name: cert-manager-controller, image: cm, args: ['--cluster-resource-namespace={flag}']}}]}}}}}}}}"
    )
    assert faults_of(CLUSTER_ISSUER.edited(controller), tmp_path) == faults


@pytest.mark.parametrize(
    ("is_ca", "names", "faults"),
    [(True, "tls", []), (False, "tls", ["not-a-ca"]), (True, "ca", ["not-a-ca"])],
)
def test_a_ca_issuers_secret_in_the_input_must_hold_a_ca(is_ca, names, faults, tmp_path):
    authority = Authority()
    leaf, key = authority.issue(["a"])
    data = f"{names}.crt: {encoded(authority.pem if is_ca else leaf)}, {names}.key: {encoded(key)}"
    secret = add_document(
        f"{{apiVersion: v1, kind: Secret, metadata: {{name: ca, namespace: acme}}, data: {{{data}}}}}"
    )
    assert faults_of(BASE_INSTALL.edited(("selfSigned: {}", "ca: {secretName: ca}"), secret), tmp_path) == faults


@pytest.mark.parametrize(
    "edit", [("{name: self}", "{name: company, kind: ClusterIssuer}"), ("selfSigned: {}", "ca: {secretName: root}")]
)
def test_a_missing_issuer_or_ca_is_a_missing_object_and_nothing_else(edit, tmp_path):
    plan = BASE_INSTALL.edited(edit).read(tmp_path).install.plan
    assert (len(plan.missing_objects), plan.misconfigurations, plan.notes) == (1, (), ())


def self_signed(key, serial_byte):
    """cryptography writes only positive serial numbers, so one is changed in the DER and signed again."""
    name, now = x509.Name.from_rfc4514_string("CN=gate"), datetime.datetime.now(datetime.UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 0x55, now, now + datetime.timedelta(days=1))
    is_rsa = isinstance(key, rsa.RSAPrivateKey)
    made = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("gate")]), False).sign(
        key, hashes.SHA256() if is_rsa else None
    )
    signed = made.tbs_certificate_bytes.replace(b"\x02\x01\x55", bytes([2, 1, serial_byte]), 1)
    signature = key.sign(signed, padding.PKCS1v15(), hashes.SHA256()) if is_rsa else key.sign(signed)
    der = made.public_bytes(serialization.Encoding.DER)
    der = der.replace(made.tbs_certificate_bytes, signed).replace(made.signature, signature)
    return encoded(b"-----BEGIN CERTIFICATE-----\n" + base64.encodebytes(der) + b"-----END CERTIFICATE-----\n")


@pytest.mark.parametrize("serial_byte", [0, 0xFF, 7])
@pytest.mark.parametrize("new_key", [lambda: rsa.generate_private_key(65537, 2048), ed25519.Ed25519PrivateKey.generate])
def test_a_serial_number_that_is_not_positive_is_read_without_a_warning(new_key, serial_byte):
    key = new_key()
    with warnings.catch_warnings(action="error"):
        (certificate,) = pem.certificates(self_signed(key, serial_byte))
        assert (pem.dns_names(certificate), pem.has_expired(certificate)) == (["gate"], False)
        assert pem.is_trusted([certificate], pem.certificates(self_signed(key, 9)))
        assert not pem.is_trusted([certificate], pem.certificates(self_signed(new_key(), serial_byte)))


@pytest.mark.parametrize("content", [b"", b"MA==", b"MIIB", b"!"])
def test_a_damaged_certificate_is_none(content):
    assert pem.certificates(encoded(b"-----BEGIN CERTIFICATE-----\n" + content + b"\n-----END CERTIFICATE-----")) == []
