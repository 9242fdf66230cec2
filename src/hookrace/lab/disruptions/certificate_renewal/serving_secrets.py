"""Finds the Secrets whose certificates the servers really present."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from hookrace.core.kube import Object, dig, name_of, namespace_of
from hookrace.install.plan import CertificateSupply, Server
from hookrace.install.plan.certificates.secret_contents import standard_key_for
from hookrace.manifests import pem


class WebhookPort(NamedTuple):
    """A port of a server's pods that the API server calls."""

    server: Server
    number: int

    @property
    def host(self) -> str:
        return f"{self.server.service_names[0]}.{self.server.namespace}.svc"


@dataclass
class ServingSecret:
    """A Secret as it was before the renewal, and the ports that presented its certificate."""

    original: Object
    certificate_key: str  # The data key that holds the serving certificate.
    ports: list[WebhookPort] = field(default_factory=list)

    @property
    def name(self) -> str:
        return name_of(self.original)

    @property
    def title(self) -> str:
        return f"Secret {namespace_of(self.original)}/{self.name}"

    @property
    def servers(self) -> list[Server]:
        return list({port.server.key: port.server for port in self.ports}.values())

    @property
    def supply(self) -> CertificateSupply | None:
        """Return what the manifests say about the Secret's origin, if they link the Secret to a server."""
        supplies = (supply for server in self.servers for supply in server.certificate_supplies)
        return next((supply for supply in supplies if supply.secret_name == self.name), None)

    @property
    def has_binary_file(self) -> bool:
        """Return True if the Secret has a file that is not text, such as a Java keystore."""
        return any(b"\0" in base64.b64decode(value) for value in self.original["data"].values())

    @property
    def old_chain(self) -> list[pem.Certificate]:
        return self.chain_in(self.original)

    def chain_in(self, secret: Object | None) -> list[pem.Certificate]:
        """Return the serving certificate in a version of the Secret, followed by its intermediate CAs."""
        return pem.certificates(dig(secret, "data", self.certificate_key, default=""))


def find_serving_secret(port: WebhookPort, served: pem.Certificate, secrets: Sequence[Object]) -> ServingSecret | None:
    """Return the Secret that holds the served certificate. The server may mount it, or read it through the API."""
    planned = {supply.secret_name for supply in port.server.certificate_supplies}
    matches = [
        ServingSecret(secret, key)
        for secret in secrets
        if namespace_of(secret) == port.server.namespace
        for key in keys_holding(served, secret)
    ]
    return min(matches, key=lambda match: (match.name not in planned, match.certificate_key != "tls.crt"), default=None)


def keys_holding(certificate: pem.Certificate, secret: Object) -> list[str]:
    """Return the data keys that start with the certificate, except those where a self-signed one acts as the CA."""
    return [
        key
        for key, value in dig(secret, "data", default={}).items()
        if pem.certificates(value)[:1] == [certificate] and standard_key_for(key) != "ca.crt"
    ]
