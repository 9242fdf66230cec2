import base64
import datetime

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from unit.samples import crd

from hookrace.manifests import pem
from hookrace.manifests.conversion_bundles import has_placeholder_bundle

NEW_KEY = {
    "ec": lambda: ec.generate_private_key(ec.SECP256R1()),
    "ed25519": ed25519.Ed25519PrivateKey.generate,
    "rsa": lambda: rsa.generate_private_key(65537, 2048),
}


def issue(name, signing_key, extension, *, days=1):
    """Return a base64-encoded certificate that is issued by "ca". It has the signing key's public key."""
    now = datetime.datetime.now(datetime.UTC)
    builder = x509.CertificateBuilder(
        issuer_name=x509.Name.from_rfc4514_string("CN=ca"),
        subject_name=x509.Name.from_rfc4514_string(f"CN={name}"),
        public_key=signing_key.public_key(),
        serial_number=7,
        not_valid_before=now - datetime.timedelta(days=9),
        not_valid_after=now + datetime.timedelta(days=days),
    ).add_extension(extension, critical=False)
    digest = None if isinstance(signing_key, ed25519.Ed25519PrivateKey) else hashes.SHA256()
    return base64.b64encode(builder.sign(signing_key, digest).public_bytes(serialization.Encoding.PEM)).decode()


def authority(key, **options):
    return issue("ca", key, x509.BasicConstraints(ca=True, path_length=None), **options)


def leaf(key):
    return issue("server", key, x509.SubjectAlternativeName([x509.DNSName("guard.guard.svc")]))


@pytest.mark.parametrize("algorithm", NEW_KEY)
def test_a_certificate_is_trusted_only_by_the_ca_that_signed_it(algorithm):
    key, other_key = NEW_KEY[algorithm](), NEW_KEY[algorithm]()
    chain = pem.certificates(leaf(key))
    assert pem.is_trusted(chain, pem.certificates(authority(key)))
    assert not pem.is_trusted(chain, pem.certificates(authority(other_key)))


def test_names_role_and_expiry_are_read():
    key = NEW_KEY["ec"]()
    (server,), (old_ca,) = pem.certificates(leaf(key)), pem.certificates(authority(key, days=-1))
    assert (pem.dns_names(server), pem.is_ca(server), pem.has_expired(server)) == (["guard.guard.svc"], False, False)
    assert (pem.dns_names(old_ca), pem.is_ca(old_ca), pem.has_expired(old_ca)) == ([], True, True)


@pytest.mark.parametrize(("bundle", "is_placeholder"), [("Cg==", True), ("${CA}", True), ("", False), (None, False)])
def test_a_ca_bundle_without_a_certificate_is_a_placeholder(bundle, is_placeholder):
    bundle = authority(NEW_KEY["ec"]()) if bundle is None else bundle
    assert has_placeholder_bundle(crd(conversion={"webhook": {"clientConfig": {"caBundle": bundle}}})) == is_placeholder
