"""Manages the CAs of the cert-manager stand-in, and decides which CA signs each Certificate."""

from collections.abc import Sequence

from hookrace.core.kube import Object, dig, name_of, namespace_of
from hookrace.install.plan import namespaced_name, refused_by_cert_manager
from hookrace.install.plan.certificates.cert_manager_objects import (
    EXTERNAL_CA,
    SELF_SIGNED,
    requested_issuer,
    signing_chain,
)
from hookrace.recording.recorder import Recorder
from hookrace.stand_ins.cert_manager.certificate_spec import signing_request
from hookrace.stand_ins.cluster_memory import StandInMemory
from hookrace.stand_ins.pki import Authority


class Signers:
    """Looks up a Certificate's CA.

    The install's plan names the signer of each of its Certificates. All Certificates that a scenario creates share one
    CA.
    """

    def __init__(self, recorder: Recorder, memory: StandInMemory) -> None:
        self._recorder = recorder
        self._memory = memory

    def is_ready_for(self, certificate: Object) -> bool:
        """Return True if the Certificate is valid, its issuer exists, and its signing CA has been issued."""
        # Certificates that a scenario creates are not validated, so that a scenario can use a duration of a few seconds
        # to test expiry. cert-manager would reject such a short duration.
        if self._is_planned(certificate) and refused_by_cert_manager(certificate):
            return False
        signer = self._signer_of(certificate)
        if signer.startswith(EXTERNAL_CA):
            return True
        return (signer == SELF_SIGNED or signer in self._memory.authorities) and self._has_issuer(certificate)

    def is_ca(self, certificate: Object) -> bool:
        return bool(dig(certificate, "spec", "isCA")) and self._is_planned(certificate)

    def is_ca_without_hosts(self, certificate: Object) -> bool:
        """Return True for a CA Certificate that names no host. Its Secret holds the CA's own certificate and key."""
        spec = certificate["spec"]
        return self.is_ca(certificate) and not (spec.get("dnsNames") or spec.get("ipAddresses"))

    def authority_for(self, certificate: Object) -> Authority:
        """Return the CA that signs the Certificate. A CA Certificate and a self-signed leaf each have their own."""
        signer, name = self._signer_of(certificate), namespaced_name(certificate)
        parent = None if signer == SELF_SIGNED else self._authority(signer)
        if self.is_ca(certificate):
            return self._authority(name, parent, certificate["spec"] if self.is_ca_without_hosts(certificate) else None)
        if parent:
            return parent
        self._memory.self_signed_leaves.add(name)
        return self._authority(name)

    def discard_authorities(self, *, only_self_signed_leaves: bool) -> None:
        """Forget the CAs, so that the next certificates are signed by new CAs."""
        for name in list(self._memory.authorities):
            if not only_self_signed_leaves or name in self._memory.self_signed_leaves:
                del self._memory.authorities[name]

    def roots_first(self, certificates: Sequence[Object]) -> list[Object]:
        """Sort the Certificates so that each comes after the CA that signs it."""
        signers = self._memory.signers
        return sorted(certificates, key=lambda certificate: len(signing_chain(namespaced_name(certificate), signers)))

    def _is_planned(self, certificate: Object) -> bool:
        return namespaced_name(certificate) in self._memory.signers

    def _signer_of(self, certificate: Object) -> str:
        return self._memory.signers.get(namespaced_name(certificate), EXTERNAL_CA)

    def _has_issuer(self, certificate: Object) -> bool:
        kind, name = requested_issuer(certificate)
        namespaces = ("", namespace_of(certificate))
        issuers = self._recorder.objects_of_kind(kind)
        return any(name_of(issuer) == name and namespace_of(issuer) in namespaces for issuer in issuers)

    def _authority(self, name: str, parent: Authority | None = None, spec: Object | None = None) -> Authority:
        """Return the CA of that name, and create it on first use."""
        if name not in self._memory.authorities:
            self._memory.authorities[name] = Authority(parent, signing_request(spec) if spec else None)
        return self._memory.authorities[name]
