"""What the stand-ins know for as long as their cluster lives, and how late they are told to be."""

import base64
import ipaddress
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from hookrace.core.kube import ObjectRef
from hookrace.install.plan import Plan
from hookrace.stand_ins.pki import Authority
from hookrace.stand_ins.schedule import Due


@dataclass
class Lags:
    certificate: float = 0
    injection: float = 0
    may_issue: Callable[[], bool] = lambda: True


@dataclass
class Memory:
    due: Due = field(default_factory=dict)
    plan: Plan | None = None  # the latest, so that the issuer knows it from the first moment of the next variant
    signers: dict[str, str] = field(default_factory=dict)  # of every plan so far
    repairs: Counter[ObjectRef] = field(default_factory=Counter)  # tells one loss of a Secret from the next
    cas: dict[str, Authority] = field(default_factory=dict)  # by a Certificate's namespace/name, or an outside issuer
    of_leaves: set[str] = field(default_factory=set)  # those of them that a self-signed leaf is
    roots: dict[ObjectRef, bytes] = field(default_factory=dict)  # what each Certificate's `ca.crt` holds
    _issued: dict[tuple[str, ...], dict[str, str]] = field(default_factory=dict)

    @cached_property
    def _authority(self) -> Authority:
        return Authority()

    @property
    def ca(self) -> str:
        """It signs all that cert-manager is not asked for. In base64."""
        return base64.b64encode(self._authority.pem).decode()

    def files_for(self, hosts: Sequence[str]) -> dict[str, str]:
        """As a Secret holds them, and the same each time."""
        if (key := tuple(hosts)) not in self._issued:
            addresses = [each for each in hosts if _is_an_address(each)]
            pair = self._authority.issue([each for each in hosts if each not in addresses], addresses)
            certificate, private = (base64.b64encode(each).decode() for each in pair)
            self._issued[key] = {"tls.crt": certificate, "tls.key": private, "ca.crt": self.ca}
        return self._issued[key]


def _is_an_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True
