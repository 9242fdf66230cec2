"""Throwaway certificate authorities and serving certificates."""

import datetime
import ipaddress
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

PrivateKey = rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey | ed25519.Ed25519PrivateKey

_YEAR = 365 * 86_400


@dataclass(frozen=True)
class IssuedCertificate:
    """Each in PEM."""

    certificate: bytes
    key: bytes = field(repr=False)
    ca: bytes


@dataclass(frozen=True)
class Request:
    """A certificate that is yet to be signed."""

    subject: x509.Name
    key: PrivateKey
    seconds: float
    extensions: Sequence[x509.ExtensionType]


class Authority:
    """A root, or an intermediate below `parent`. `request` is for its own certificate."""

    def __init__(self, parent: "Authority | None" = None, request: Request | None = None) -> None:
        name = _name(f"hookrace stand-in CA {secrets.token_hex(4)}")
        request = request or Request(name, _new_key(), _YEAR, [x509.BasicConstraints(ca=True, path_length=None)])
        self.key, self._name = request.key, request.subject or name
        self.pem = (parent or self)._sign(replace(request, subject=self._name))
        self.root: bytes = parent.root if parent else self.pem
        self.intermediates: bytes = self.pem + parent.intermediates if parent else b""

    def issue(
        self, dns_names: Sequence[str], addresses: Sequence[str] = (), seconds: float = _YEAR
    ) -> tuple[bytes, bytes]:
        """A serving certificate and its key."""
        key = _new_key()
        names: list[x509.GeneralName] = [x509.DNSName(each) for each in dns_names]
        names += [x509.IPAddress(ipaddress.ip_address(each)) for each in addresses]
        extensions: list[x509.ExtensionType] = [x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH])]
        extensions += [x509.SubjectAlternativeName(names)] if names else []
        return self.chain_for(Request(_name("hookrace webhook"), key, seconds, extensions)), _pem(key)

    def chain_for(self, request: Request) -> bytes:
        """The signed certificate, followed by the intermediate CAs above it."""
        return self._sign(request) + self.intermediates

    def _sign(self, request: Request) -> bytes:
        now = datetime.datetime.now(datetime.UTC)
        builder = x509.CertificateBuilder(
            issuer_name=self._name,
            subject_name=request.subject,
            public_key=request.key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - datetime.timedelta(hours=1),  # the node's clock may be behind
            not_valid_after=now + datetime.timedelta(seconds=request.seconds),
        )
        for extension in request.extensions:
            is_the_only_name = isinstance(extension, x509.SubjectAlternativeName) and not request.subject
            critical = is_the_only_name or isinstance(extension, x509.BasicConstraints | x509.KeyUsage)
            builder = builder.add_extension(extension, critical)
        digest = None if isinstance(self.key, ed25519.Ed25519PrivateKey) else hashes.SHA256()
        return builder.sign(self.key, digest).public_bytes(serialization.Encoding.PEM)


def _new_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP256R1())


def _pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])
