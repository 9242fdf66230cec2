"""The stand-in issuer's CAs, and which of them signs a Certificate."""

from hookrace.kube import Object, annotations_of, dig, name_of, namespace_of
from hookrace.lab.pki import Authority
from hookrace.lab.state import LabState
from hookrace.labels import OUTSIDE, SELF_SIGNED, SIGNER
from hookrace.subject.adapt.issuers import chain_of, id_of, signer_of


class Signers:
    """A user's Certificate says who signs it. One CA signs all the others."""

    def __init__(self, state: LabState) -> None:
        self._state = state
        self._cas: dict[str, Authority] = {}  # by a Certificate's namespace/name, or by the name of an outside issuer
        self._of_leaves: set[str] = set()

    def is_ready_for(self, certificate: Object) -> bool:
        """Its Issuer exists, and the CA above it has been issued."""
        signer = signer_of(certificate)
        return self._has_issuer(certificate) and (
            signer.startswith(OUTSIDE) or signer == SELF_SIGNED or signer in self._cas
        )

    def can_ever_sign(self, certificate: Object, certificates: list[Object]) -> bool:
        return all(map(self._has_issuer, chain_of(certificate, certificates)))

    def ca_for(self, certificate: Object) -> Authority:
        """The one that signs it, or that it is."""
        signer, own = signer_of(certificate), id_of(certificate)
        if signer == SELF_SIGNED:
            if not is_ca(certificate):
                self._of_leaves.add(own)
            return self._ca(own, None)
        above = self._ca(signer, None)
        return self._ca(own, above) if is_ca(certificate) else above

    def replace(self, *, only_self_signed: bool) -> None:
        """A self-signed leaf is its own CA, so any renewal replaces that."""
        self._cas = {name: each for name, each in self._cas.items() if only_self_signed and name not in self._of_leaves}

    def top_down(self, certificates: list[Object]) -> list[Object]:
        return sorted(certificates, key=lambda each: len(chain_of(each, certificates)))

    def _has_issuer(self, certificate: Object) -> bool:
        ref, homes = dig(certificate, "spec", "issuerRef"), ("", namespace_of(certificate))
        return signer_of(certificate).startswith(OUTSIDE) or any(
            self._state.as_written(name_of(each)) == dig(ref, "name") and namespace_of(each) in homes
            for each in self._state.recorder.every(dig(ref, "kind") or "Issuer")
        )

    def _ca(self, name: str, parent: Authority | None) -> Authority:
        if name not in self._cas:
            self._cas[name] = Authority(parent)
        return self._cas[name]


def is_ca(certificate: Object) -> bool:
    return bool(dig(certificate, "spec", "isCA") and SIGNER in annotations_of(certificate))
