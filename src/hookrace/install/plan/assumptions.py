"""Writes the sentences that tell the user which certificates, caBundles and external servers hookrace supplies."""

from collections.abc import Sequence
from dataclasses import dataclass

from hookrace.core.kube import Object, describe
from hookrace.install.plan.callers import Caller
from hookrace.install.plan.certificates.cert_manager_objects import EXTERNAL_CA
from hookrace.install.plan.certificates.issuer_graph import IssuerGraph
from hookrace.install.plan.certificates.route_certificate import BundleWrite, RouteCertificate
from hookrace.install.plan.similar_names import namespaced_name
from hookrace.install.plan.wiring.backends import Wiring
from hookrace.manifests import pem
from hookrace.manifests.manifest import Manifest


@dataclass(frozen=True)
class Assumptions:
    """The sentences for Plan.substitutions and Plan.notes."""

    substitutions: Sequence[str]
    notes: Sequence[str]


def substitution(obj: Object, change: str) -> str:
    """Return a sentence that tells the user how the object is treated differently than in a real install."""
    return f"{describe(obj)}: {change}."


def certificate_assumptions(issuers: IssuerGraph, served: Sequence[RouteCertificate]) -> Assumptions:
    substitutions, notes = _issuer_substitutions(issuers), []
    # List the servers that hookrace adds first, because redirecting a webhook is the largest change to the install.
    for certificate in sorted(served, key=lambda certificate: not certificate.route.is_added):
        workload, secret_write = certificate.route.workload, certificate.secret_write
        if secret_write and secret_write.writer is None:
            substitutions.append(
                substitution(secret_write.secret.secret, "hookrace writes a serving certificate into this Secret")
            )
            if workload.is_in_the_files:
                notes.append(
                    _untested_dependency_note(
                        workload.obj, "no Certificate or Secret in the input provides its serving certificate"
                    )
                )
        for write in certificate.bundle_writes:
            if write.redirect_to:
                substitutions.append(_redirection(issuers.manifest, write.callers[0], write.redirect_to))
                if called := write.callers[0].service:
                    gap = f"the server behind Service {called.namespace}/{called.name} is missing"
                    notes.append(_untested_dependency_note(write.owner.obj, gap))
            elif write.writer is None:
                substitutions.append(_bundle_substitution(write))
                if write.owner.is_in_the_files:
                    gap = "the input does not show that its caBundle fits the server's certificate"
                    notes.append(_untested_dependency_note(write.owner.obj, gap))
        if certificate.certificate and certificate.credentials.source == "own":
            change = "issued by the install's own cert-manager, not by hookrace's stand-in for cert-manager"
            substitutions.append(substitution(certificate.certificate, change))
    return Assumptions(substitutions, notes)


def _untested_dependency_note(obj: Object, gap: str) -> str:
    return f"{describe(obj)}: {gap}. The install relies on something outside the input for this, which is not tested."


def _issuer_substitutions(issuers: IssuerGraph) -> list[str]:
    substitutions = []
    for certificate in issuers.certificates:
        issuer = issuers.issuer_of(certificate) or issuers.intended_issuer(certificate)
        if fault := issuers.why_never_issued(certificate):
            substitutions.append(
                f"{describe(certificate)}: hookrace's stand-in for cert-manager does not issue this Certificate. "
                f"{fault.description}"
            )
        elif issuer and issuers.signers[namespaced_name(certificate)].startswith(EXTERNAL_CA):
            change = f"hookrace signs {describe(certificate)} with a test CA, in place of this issuer"
            substitutions.append(substitution(issuer, change))
    return substitutions


def _bundle_substitution(write: BundleWrite) -> str:
    written = [caller.ca_bundle for caller in write.callers if caller.ca_bundle]
    if not written or not write.owner.is_in_the_files:
        return substitution(write.owner.obj, "hookrace fills its caBundle")
    is_real = any(pem.certificates(bundle) for bundle in written)
    why = "the original CA's private key is not in the input" if is_real else "the original caBundle is a placeholder"
    return substitution(
        write.owner.obj, f"edited, so that its caBundle trusts hookrace's stand-in server, because {why}"
    )


def _redirection(manifest: Manifest, caller: Caller, added_service: Object) -> str:
    webhook = caller.webhook_name or "its conversion webhook"
    change = f"edited, so that {webhook} calls a stand-in server that hookrace adds ({namespaced_name(added_service)})"
    return substitution(caller.owner.obj, f"{change}, because {Wiring(manifest).why_no_endpoints(caller.service)}")
