"""OLD interface."""

from hookrace.core.kube import Object
from hookrace.install.plan.certificates.cert_manager_objects import covers
from hookrace.install.plan.certificates.cert_manager_validation import refused_by_cert_manager
from hookrace.install.plan.misconfiguration import Misconfiguration
from hookrace.install.plan.old_interface import as_old
from hookrace.install.plan.old_types import Contradiction

__all__ = ["covers", "refusal_of"]


def refusal_of(obj: Object) -> Contradiction | None:
    fault = refused_by_cert_manager(obj)
    return as_old(Misconfiguration(fault, (), "", 0)) if fault else None
