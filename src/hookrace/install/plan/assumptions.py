"""Writes the sentences that tell the user which certificates, caBundles and external servers hookrace supplies."""

from collections.abc import Sequence
from dataclasses import dataclass

from hookrace.core.kube import Object, describe
from hookrace.install.plan.certificates.cert_manager_objects import EXTERNAL_CA
from hookrace.install.plan.certificates.certificate_plan import BundleWrite, CertificatePlan
from hookrace.install.plan.certificates.issuer_graph import IssuerGraph
from hookrace.install.plan.client_configs import ClientConfig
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


def certificate_assumptions(issuers: IssuerGraph, certificate_plans: Sequence[CertificatePlan]) -> Assumptions:
    substitutions, notes = _issuer_substitutions(issuers), []
    # List the servers that hookrace adds first, because redirecting a webhook is the largest change to the install.
    for certificate in sorted(
        certificate_plans, key=lambda certificate: not certificate.serving_port.replaces_external_server
    ):
        workload, secret_write = certificate.serving_port.workload, certificate.secret_write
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
            if write.redirect_to_service:
                substitutions.append(_redirection(issuers.manifest, write.client_configs[0], write.redirect_to_service))
                if called := write.client_configs[0].service:
                    gap = f"the server behind Service {called.namespace}/{called.name} is missing"
                    notes.append(_untested_dependency_note(write.bundle_holder.obj, gap))
            elif write.writer is None:
                substitutions.append(_bundle_substitution(write))
                if write.bundle_holder.is_in_the_files:
                    gap = "the input does not show that its caBundle fits the server's certificate"
                    notes.append(_untested_dependency_note(write.bundle_holder.obj, gap))
        if certificate.certificate and certificate.supply.source == "own":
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
    written = [client_config.ca_bundle for client_config in write.client_configs if client_config.ca_bundle]
    if not written or not write.bundle_holder.is_in_the_files:
        return substitution(write.bundle_holder.obj, "hookrace fills its caBundle")
    is_real = any(pem.certificates(bundle) for bundle in written)
    why = "the original CA's private key is not in the input" if is_real else "the original caBundle is a placeholder"
    return substitution(
        write.bundle_holder.obj, f"edited, so that its caBundle trusts hookrace's stand-in server, because {why}"
    )


def _redirection(manifest: Manifest, client_config: ClientConfig, added_service: Object) -> str:
    webhook = client_config.webhook_name or "its conversion webhook"
    change = f"edited, so that {webhook} calls a stand-in server that hookrace adds ({namespaced_name(added_service)})"
    return substitution(
        client_config.bundle_holder.obj, f"{change}, because {Wiring(manifest).why_no_endpoints(client_config.service)}"
    )
