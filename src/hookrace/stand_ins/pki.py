"""Throwaway certificate authorities and serving certificates."""

import base64
import datetime
import ipaddress
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.asymmetric.types import CertificatePublicKeyTypes
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from hookrace.core import clock

PrivateKey = rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey | ed25519.Ed25519PrivateKey

_YEAR_SECONDS = 365 * 86_400


@dataclass(frozen=True)
class IssuedCertificate:
    """A serving certificate, its private key and its CA, each in PEM."""

    certificate: bytes
    key: bytes = field(repr=False)
    ca: bytes


@dataclass(frozen=True)
class SigningRequest:
    """A certificate that is yet to be signed."""

    subject: x509.Name
    key: PrivateKey
    seconds: float
    extensions: Sequence[x509.ExtensionType]


class Authority:
    """A root CA, or an intermediate CA below `parent`. `request` describes the CA's own certificate."""

    def __init__(self, parent: "Authority | None" = None, request: SigningRequest | None = None) -> None:
        default_name = _common_name(f"hookrace stand-in CA {secrets.token_hex(4)}")
        if request is None:
            is_a_ca = x509.BasicConstraints(ca=True, path_length=None)
            request = SigningRequest(default_name, _new_key(), _YEAR_SECONDS, [is_a_ca])
        self.key = request.key
        self._name = request.subject or default_name
        self.pem = (parent or self)._sign(replace(request, subject=self._name))
        self.root: bytes = parent.root if parent else self.pem
        self.intermediates: bytes = self.pem + parent.intermediates if parent else b""

    def issue(
        self, dns_names: Sequence[str], addresses: Sequence[str] = (), seconds: float = _YEAR_SECONDS
    ) -> tuple[bytes, bytes]:
        """Return a new serving certificate and its private key, in PEM."""
        key = _new_key()
        names: list[x509.GeneralName] = [x509.DNSName(name) for name in dns_names]
        names += [x509.IPAddress(ipaddress.ip_address(address)) for address in addresses]
        extensions: list[x509.ExtensionType] = [x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH])]
        if names:
            extensions.append(x509.SubjectAlternativeName(names))
        chain = self.chain_for(SigningRequest(_common_name("hookrace webhook"), key, seconds, extensions))
        key_format = serialization.PrivateFormat.PKCS8
        return chain, key.private_bytes(serialization.Encoding.PEM, key_format, serialization.NoEncryption())

    def reissue(self, certificate: x509.Certificate) -> bytes:
        """Return a serving certificate with the same names and the same key, in PEM."""
        extensions: list[x509.ExtensionType] = [
            x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH])
        ]
        extensions += [
            entry.value for entry in certificate.extensions if isinstance(entry.value, x509.SubjectAlternativeName)
        ]
        return self._sign_public_key(certificate.subject, certificate.public_key(), _YEAR_SECONDS, extensions)

    def chain_for(self, request: SigningRequest) -> bytes:
        """Sign the request, and return the certificate followed by the intermediate CAs above it."""
        return self._sign(request) + self.intermediates

    def _sign(self, request: SigningRequest) -> bytes:
        return self._sign_public_key(request.subject, request.key.public_key(), request.seconds, request.extensions)

    def _sign_public_key(
        self,
        subject: x509.Name,
        key: CertificatePublicKeyTypes,
        seconds: float,
        extensions: Sequence[x509.ExtensionType],
    ) -> bytes:
        now = datetime.datetime.fromtimestamp(clock.now(), datetime.UTC)
        builder = x509.CertificateBuilder(
            issuer_name=self._name,
            subject_name=subject,
            public_key=key,
            serial_number=x509.random_serial_number(),
            not_valid_before=now - datetime.timedelta(hours=1),  # The node's clock may be behind.
            not_valid_after=now + datetime.timedelta(seconds=seconds),
        )
        for extension in extensions:
            is_the_only_name = isinstance(extension, x509.SubjectAlternativeName) and not subject
            critical = is_the_only_name or isinstance(extension, x509.BasicConstraints | x509.KeyUsage)
            builder = builder.add_extension(extension, critical)
        digest = None if isinstance(self.key, ed25519.Ed25519PrivateKey) else hashes.SHA256()
        return builder.sign(self.key, digest).public_bytes(serialization.Encoding.PEM)


class GeneratorCa:
    """The CA that signs all certificates that do not come from cert-manager, such as those of a certgen Job."""

    def __init__(self) -> None:
        self._data_by_hosts: dict[tuple[str, ...], dict[str, str]] = {}

    @property
    def bundle(self) -> str:
        """Return the CA's certificate as a caBundle."""
        return encoded(self._authority.pem)

    def secret_data(self, hosts: Sequence[str], aliases: Mapping[str, str] | None = None) -> dict[str, str]:
        """Return the `data` of a TLS Secret for these DNS names and IP addresses. It stays the same until `renew`.

        `aliases` maps additional Secret keys to the standard key whose value they get: tls.crt, tls.key or ca.crt.
        """
        if tuple(hosts) not in self._data_by_hosts:
            addresses = [host for host in hosts if _is_ip_address(host)]
            certificate, key = self._authority.issue([host for host in hosts if host not in addresses], addresses)
            issued = {"tls.crt": encoded(certificate), "tls.key": encoded(key), "ca.crt": self.bundle}
            self._data_by_hosts[tuple(hosts)] = issued
        data = self._data_by_hosts[tuple(hosts)]
        return data | {alias: data[standard_key] for alias, standard_key in (aliases or {}).items()}

    def renew(self, hosts: Sequence[str]) -> None:
        """Make `secret_data` return a new certificate for these hosts from now on."""
        self._data_by_hosts.pop(tuple(hosts), None)

    @cached_property
    def _authority(self) -> Authority:
        return Authority()


def encoded(content: bytes) -> str:
    """Return the content in base64, as a Secret or a caBundle holds it."""
    return base64.b64encode(content).decode()


def _new_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP256R1())


def _common_name(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])


def _is_ip_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True
