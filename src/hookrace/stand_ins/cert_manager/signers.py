"""The stand-in issuer's CAs, and which of them signs a Certificate."""

from hookrace.core.kube import Object, dig, name_of, namespace_of
from hookrace.driver.state import LabState
from hookrace.install.plan import namespaced_name, refused_by_cert_manager
from hookrace.install.plan.certificates.cert_manager_objects import EXTERNAL_CA, SELF_SIGNED, signing_chain
from hookrace.stand_ins.ca_store import Memory
from hookrace.stand_ins.cert_manager.certificate_spec import request_for
from hookrace.stand_ins.pki import Authority


class Signers:
    """The plan says who signs each of the install's Certificates. One CA signs all the others."""

    def __init__(self, state: LabState, memory: Memory) -> None:
        self._state, self._memory = state, memory
        self.planned = memory.signers

    def is_ready_for(self, certificate: Object) -> bool:
        """It is valid, its Issuer exists, and the CA above it has been issued."""
        signer = self._signer_of(certificate)
        # A scenario's own Certificate is not in the plan. It may last only seconds, so that it expires in the run.
        if namespaced_name(certificate) in self.planned and refused_by_cert_manager(certificate):
            return False
        is_issued = signer == SELF_SIGNED or signer in self._memory.cas
        return signer.startswith(EXTERNAL_CA) or (is_issued and self._has_issuer(certificate))

    def is_ca(self, certificate: Object) -> bool:
        return bool(dig(certificate, "spec", "isCA") and namespaced_name(certificate) in self.planned)

    def only_signs(self, certificate: Object) -> bool:
        """True for a CA Certificate that names no host. Its Secret holds the CA's own certificate and key."""
        spec = certificate["spec"]
        return self.is_ca(certificate) and not (spec.get("dnsNames") or spec.get("ipAddresses"))

    def ca_for(self, certificate: Object) -> Authority:
        """The one that signs it, or that it is."""
        signer, own = self._signer_of(certificate), namespaced_name(certificate)
        above = None if signer == SELF_SIGNED else self._ca(signer)
        if self.is_ca(certificate):
            return self._ca(own, above, certificate["spec"] if self.only_signs(certificate) else None)
        if above is None:
            self._memory.of_leaves.add(own)
        return above or self._ca(own)

    def replace(self, *, only_self_signed: bool) -> None:
        """A self-signed leaf is its own CA, so any renewal replaces that."""
        memory = self._memory
        memory.cas = {name: ca for name, ca in memory.cas.items() if only_self_signed and name not in memory.of_leaves}

    def top_down(self, certificates: list[Object]) -> list[Object]:
        return sorted(certificates, key=lambda each: len(signing_chain(namespaced_name(each), self.planned)))

    def _signer_of(self, certificate: Object) -> str:
        return self.planned.get(namespaced_name(certificate), EXTERNAL_CA)

    def _has_issuer(self, certificate: Object) -> bool:
        ref, homes = dig(certificate, "spec", "issuerRef"), ("", namespace_of(certificate))
        issuers = self._state.recorder.every(dig(ref, "kind") or "Issuer")
        return any(name_of(each) == dig(ref, "name") and namespace_of(each) in homes for each in issuers)

    def _ca(self, name: str, parent: Authority | None = None, spec: Object | None = None) -> Authority:
        if name not in self._memory.cas:
            self._memory.cas[name] = Authority(parent, request_for(spec) if spec else None)
        return self._memory.cas[name]
