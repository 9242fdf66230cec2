"""Writes the PKCS #12 and JKS keystores that cert-manager adds to a Certificate's Secret."""

import hashlib
import secrets
import struct
from collections.abc import Sequence

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.serialization import pkcs12

from hookrace.core import clock
from hookrace.stand_ins.pki import PrivateKey

_JKS_MAGIC, _JKS_VERSION, _KEY_ENTRY, _TRUSTED_ENTRY = 0xFEEDFEED, 2, 1, 2
_JKS_DIGEST_SALT = b"Mighty Aphrodite"
_JKS_KEY_PROTECTOR = bytes.fromhex("300e060a2b060104012a021101010500")  # Sun's algorithm identifier, in DER.
_SEQUENCE, _OCTET_STRING = 0x30, 0x04


def pkcs12_files(key: PrivateKey, chain: bytes, ca: bytes, password: bytes, profile: str) -> dict[str, bytes]:
    """Return the PKCS #12 keystore and truststore. `chain` and `ca` are PEM.

    The cryptography library cannot write RC2, so both legacy profiles use 3DES.
    """
    leaf, *intermediates = x509.load_pem_x509_certificates(chain)
    roots = x509.load_pem_x509_certificates(ca)
    builder = serialization.PrivateFormat.PKCS12.encryption_builder()
    if not profile.startswith("Modern"):
        builder = builder.key_cert_algorithm(pkcs12.PBES.PBESv1SHA1And3KeyTripleDESCBC).hmac_hash(hashes.SHA1())
    encryption = builder.build(password) if password else serialization.NoEncryption()
    trusted = [pkcs12.PKCS12Certificate(root, alias.encode()) for alias, root in _with_aliases(roots)]
    return {
        "keystore.p12": pkcs12.serialize_key_and_certificates(None, key, leaf, [*intermediates, *roots], encryption),
        "truststore.p12": pkcs12.serialize_java_truststore(trusted, encryption),
    }


def jks_files(key: PrivateKey, chain: bytes, ca: bytes, password: bytes, alias: str) -> dict[str, bytes]:
    """Return the JKS keystore and truststore. `chain` and `ca` are PEM.

    The format is implemented here, because the only Python library for JKS is unmaintained and needs a C compiler.
    """
    secret = password.decode("latin-1").encode("utf-16-be")
    certificates = x509.load_pem_x509_certificates(chain)
    key_entry = (
        _entry_header(_KEY_ENTRY, alias)
        + _with_length(_encrypted_key(key, secret))
        + struct.pack(">I", len(certificates))
    )
    key_entry += b"".join(map(_certificate, certificates))
    roots = _with_aliases(x509.load_pem_x509_certificates(ca))
    trusted = [_entry_header(_TRUSTED_ENTRY, name) + _certificate(root) for name, root in roots]
    return {"keystore.jks": _store([key_entry, *trusted], secret), "truststore.jks": _store(trusted, secret)}


def _with_aliases(roots: Sequence[x509.Certificate]) -> list[tuple[str, x509.Certificate]]:
    return [(f"ca-{index}" if index else "ca", root) for index, root in enumerate(roots)]


def _store(entries: Sequence[bytes], secret: bytes) -> bytes:
    body = struct.pack(">III", _JKS_MAGIC, _JKS_VERSION, len(entries)) + b"".join(entries)
    return body + hashlib.sha1(secret + _JKS_DIGEST_SALT + body).digest()


def _entry_header(tag: int, alias: str) -> bytes:
    return struct.pack(">I", tag) + _java_string(alias.lower()) + struct.pack(">Q", int(clock.now() * 1000))


def _certificate(certificate: x509.Certificate) -> bytes:
    return _java_string("X.509") + _with_length(certificate.public_bytes(serialization.Encoding.DER))


def _encrypted_key(key: PrivateKey, secret: bytes) -> bytes:
    """Encrypt a key as JKS does: XOR it with a chain of SHA-1 digests that starts from a salt."""
    plain = key.private_bytes(
        serialization.Encoding.DER, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    salt = digest = secrets.token_bytes(20)
    stream = b""
    while len(stream) < len(plain):
        digest = hashlib.sha1(secret + digest).digest()
        stream += digest
    hidden = bytes(byte ^ mask for byte, mask in zip(plain, stream, strict=False))
    content = _der(_OCTET_STRING, salt + hidden + hashlib.sha1(secret + plain).digest())
    return _der(_SEQUENCE, _JKS_KEY_PROTECTOR + content)


def _der(tag: int, content: bytes) -> bytes:
    """Return one DER element. A length above 127 is preceded by the number of its bytes."""
    size = len(content)
    length = size.to_bytes((size.bit_length() + 7) // 8)
    if size > 0x7F:
        length = bytes([0x80 | len(length)]) + length
    return bytes([tag]) + length + content


def _java_string(text: str) -> bytes:
    return struct.pack(">H", len(text.encode())) + text.encode()


def _with_length(content: bytes) -> bytes:
    return struct.pack(">I", len(content)) + content
