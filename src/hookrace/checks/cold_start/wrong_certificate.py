"""The finding `wrong-certificate`: the API server cannot trust the server's certificate."""

from collections.abc import Iterator, Sequence

from hookrace.checks.cold_start.untrusted_replicas import problems_of_untrusted_replicas
from hookrace.checks.common.failed_starts import StartFailure, describe_failed_start, failed_start, quotes_last_call
from hookrace.checks.common.failing_calls import (
    FRESH_INSTALL_TIMELINES,
    is_certificate_failure,
    problem_for_failing_calls,
    unexplained_failing_calls,
)
from hookrace.checks.common.misconfigurations import confirmed_misconfigurations, misconfiguration_problem
from hookrace.checks.common.phrases import join_names, quote_call_error
from hookrace.checks.common.rule_assumptions import certificate_assumption
from hookrace.checks.common.timeouts import blocks_other_situations, describe_what_is_untested
from hookrace.checks.common.unrun_jobs import UnrunJobs, affected_objects_and_secrets
from hookrace.checks.framework.caveats import MISCONFIGURATION_CAVEATS, USUAL_CAVEATS
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Affected, Problem, Symptom
from hookrace.checks.framework.rules import Reads, Rule
from hookrace.core import migration
from hookrace.core.error_classifier import CallError
from hookrace.core.kube import Object, annotations_of, describe, name_of, namespace_of
from hookrace.core.labels import ALLOW_DIRECT_INJECTION, INJECT_CA_FROM, INJECT_CA_FROM_SECRET
from hookrace.install.plan import (
    CertificateFault,
    Fault,
    Server,
    certificate_faults,
    namespaced_name,
    refused_by_cert_manager,
)
from hookrace.manifests.manifest import Webhook
from hookrace.manifests.strategic_merge import patch_for

RULE = Rule(
    "wrong-certificate",
    "error",
    situations=["cold-start"],
    description=(
        "The API server does not trust the webhook server's TLS certificate, so every call to the webhook fails."
    ),
    how_detected=(
        "hookrace runs the install with the certificate and the caBundle that your manifests specify, and a webhook "
        "call fails."
    ),
    how_to_fix=(
        "Add SERVICE.NAMESPACE.svc to the Certificate's dnsNames, and inject the caBundle from the same Certificate."
    ),
    makes_redundant=[Symptom.FAILING_CALLS],
    caveats=[*USUAL_CAVEATS, UnrunJobs(affected_objects_and_secrets)],
)

_GENERAL_ADVICE = (
    "Give the server a certificate that is valid for its Service's DNS name, and put the CA of that certificate in "
    "the webhook's caBundle."
)


@RULE.detects(FRESH_INSTALL_TIMELINES, caveats=[*MISCONFIGURATION_CAVEATS, UnrunJobs(affected_objects_and_secrets)])
def misconfigured_certificates(evidence: Evidence) -> Iterator[Problem]:
    for confirmed in confirmed_misconfigurations(evidence, CertificateFault):
        fault = confirmed.misconfiguration.fault
        yield misconfiguration_problem(evidence, confirmed, _advice_for(fault), _patches_for(fault))


@RULE.detects(FRESH_INSTALL_TIMELINES)
def calls_failing_on_the_certificate(evidence: Evidence) -> Iterator[Problem]:
    """Report calls that fail with a certificate error, although no misconfiguration was found in the input."""
    for calls in unexplained_failing_calls(evidence):
        if is_certificate_failure(evidence, calls):
            yield problem_for_failing_calls(
                evidence,
                calls,
                _advice_for_error(calls.events[0].call_error, calls.server, calls.webhooks),
                assumption=certificate_assumption(calls.server),
                legacy_keys=[migration.LEGACY_KEY_NEVER_ANSWERS]
                if calls.server and calls.server.runs_real_image
                else [],
            )


@RULE.detects(FRESH_INSTALL_TIMELINES)
def objects_that_cert_manager_rejects(evidence: Evidence) -> Iterator[Problem]:
    """Report invalid Certificates and Issuers that no webhook uses. They fail the install, but no call shows that."""
    if (
        evidence.plan.runs_own_cert_manager
    ):  # The install includes cert-manager, so `install-fails` reports the rejection.
        return
    used_by_a_webhook = {misconfiguration.id for misconfiguration in evidence.plan.misconfigurations}
    for document in evidence.documents:
        fault = refused_by_cert_manager(document.obj) if document.is_in_first_install else None
        if fault and fault.id not in used_by_a_webhook:
            yield Problem(
                Affected.in_document(document, describe(document.obj)),
                f"{fault.description} The install therefore fails on a cluster that has cert-manager.",
                _advice_for(fault),
                key_detail=fault.id,
            )


@RULE.detects()
def untrusted_replicas(evidence: Evidence) -> Iterator[Problem]:
    return problems_of_untrusted_replicas(evidence)


@RULE.detects(Reads.INSTALL | Reads.UNTIL_SERVER_GIVEN_UP)
def server_never_trusted(evidence: Evidence) -> Iterator[Problem]:
    """Report a running server whose calls all failed with a certificate error until the situation timed out."""
    start = failed_start(evidence, StartFailure.BAD_CERTIFICATE)
    if not start or not start.last_failed_call:
        return
    summary = describe_failed_start(evidence, start)
    if not quotes_last_call(evidence, start):
        summary += f" The API server reported: {quote_call_error(start.last_failed_call.error)}"
    yield Problem(
        evidence.locate_at_configuration(start.webhooks),
        summary,
        _advice_for_error(start.lasting_error, start.server, start.webhooks),
        start.events,
        what_is_untested=describe_what_is_untested(evidence),
        legacy_keys=[migration.LEGACY_KEY_NEVER_ANSWERS],
        makes_redundant=[Symptom.SERVER_DOWN] if blocks_other_situations(evidence) else [],
    )


def _advice_for_error(error: CallError | None, server: Server | None, webhooks: Sequence[Webhook]) -> str:
    """Return how to correct a certificate of which only the API server's error is known."""
    services = [service for webhook in webhooks if (service := webhook.service)]
    hosts = dict.fromkeys(f"{service.name}.{service.namespace}.svc" for service in services)
    if error is CallError.CERTIFICATE_WRONG_NAME and hosts and server and "own" in server.certificate_sources:
        return (
            f"A program of the install makes this certificate, and does not make it for {join_names(hosts)}. Pass the "
            "Service's name and namespace to that program, or give the Service the name that the program expects."
        )
    return _GENERAL_ADVICE


def _advice_for(fault: Fault) -> str:
    """Return how to correct a CertificateFault."""
    match fault:
        case certificate_faults.RefusedByCertManager():
            return f"Correct the invalid fields of {describe(fault.obj)}."
        case certificate_faults.CaNeedsItself():
            return f"Use a SelfSigned Issuer to sign Certificate {namespaced_name(fault.ca_certificate)}."
        case certificate_faults.CaInAnotherNamespace(actual_namespace=actual, expected_namespace=expected):
            return (
                f"Use an Issuer in namespace {actual}, or move the CA to namespace {expected}. "
                f"If your cert-manager runs with --cluster-resource-namespace={actual}, accept this finding."
            )
        case certificate_faults.NotACa() if fault.ref.kind == "Certificate":
            return f"Set isCA: true on Certificate {namespaced_name(fault.obj)}."
        case certificate_faults.NotACa():
            return f"Put a CA certificate in tls.crt, and its private key in tls.key, of {describe(fault.obj)}."
        case certificate_faults.AcmeForAService():
            return f"Use a SelfSigned Issuer or a CA Issuer for {describe(fault.obj)}."
        case certificate_faults.IssuerMisnamed(intended_issuer=issuer):
            return f"Set the issuerRef of {describe(fault.obj)} to kind: {issuer['kind']} and name: {name_of(issuer)}."
        case certificate_faults.IssuerInAnotherNamespace():
            return f"Put {describe(fault.intended_issuer)} in namespace {namespace_of(fault.obj)}."
        case certificate_faults.DnsNameMissing():
            return f"Add {fault.listed_hosts} to the dnsNames of {describe(fault.obj)}."
        case certificate_faults.ClientAuthOnly():
            return f'Add "server auth" to the usages of {describe(fault.obj)}.'
        case certificate_faults.SecretNotMounted():
            return f"Set the secretName of {describe(fault.obj)} to {fault.mounted_secret}."
        case certificate_faults.CertificateInAnotherNamespace():
            return f"Move {describe(fault.obj)} and its Issuer to namespace {fault.server_namespace}."
        case certificate_faults.InjectionNotAllowed():
            source = namespaced_name(fault.source)
            return f'Add {ALLOW_DIRECT_INJECTION}: "true" to the secretTemplate annotations of Certificate {source}.'
        case certificate_faults.InjectionFault():
            return f"Annotate {describe(fault.obj)} with {INJECT_CA_FROM}: {namespaced_name(fault.server_certificate)}."
        case certificate_faults.IssuedWithoutDnsName():
            return f"Generate a new certificate with {fault.listed_hosts} among its subject alternative names."
        case certificate_faults.CertificateExpired():
            return "Generate a new certificate, or let cert-manager issue and renew the certificate."
        case certificate_faults.CaExpired():
            return "Generate a new CA and a new certificate, or let cert-manager issue and renew both."
        case certificate_faults.SecretForbidsInjection():
            return f'Annotate {describe(fault.obj)} with {ALLOW_DIRECT_INJECTION}: "true".'
        case certificate_faults.StaticTrustFault():
            return (
                "Set caBundle to the CA that signed the server's certificate. In a Helm chart, call genCA only once, "
                "and use the result for both the certificate and the caBundle."
            )
        case certificate_faults.NobodyMayFillBundle():
            return (
                "Add a ClusterRole that allows the certificate generator's ServiceAccount to update "
                f"{describe(fault.obj)}."
            )
        case certificate_faults.NobodyMayFillSecret():
            return f"Allow the certificate generator's ServiceAccount to update Secret {name_of(fault.obj)}."
        case certificate_faults.SecretNotCreated():
            return f"Pass --secret-name={fault.mounted_secret} to the kube-webhook-certgen Jobs."
    raise AssertionError(f"wrong-certificate has no advice for {fault.name}")


def _patches_for(fault: Fault) -> list[Object]:
    """Return the patches that correct a CertificateFault, or [] if the fix needs a new object or permission."""
    match fault:
        case certificate_faults.InjectionNotAllowed():
            return [
                patch_for(fault.source, {"spec": {"secretTemplate": {"annotations": {ALLOW_DIRECT_INJECTION: "true"}}}})
            ]
        case certificate_faults.InjectionFault():
            return [_inject_from(fault.obj, fault.server_certificate)]
    change = _change_to_certificate(fault)
    return [patch_for(fault.obj, {"spec": change})] if change else []


def _change_to_certificate(fault: Fault) -> Object:
    match fault:
        case certificate_faults.NotACa() if fault.ref.kind == "Certificate":
            return {"isCA": True}
        case certificate_faults.IssuerMisnamed(intended_issuer=issuer):
            return {"issuerRef": {"kind": issuer["kind"], "name": name_of(issuer)}}
        case certificate_faults.DnsNameMissing():
            return {"dnsNames": [*fault.obj["spec"].get("dnsNames", []), *fault.hosts_to_add]}
        case certificate_faults.ClientAuthOnly():
            return {"usages": [*fault.obj["spec"]["usages"], "server auth"]}
        case certificate_faults.SecretNotMounted():
            return {"secretName": fault.mounted_secret}
    return {}


def _inject_from(owner: Object, certificate: Object) -> Object:
    """Return a patch that injects the Certificate's CA, and removes inject-ca-from-secret and any fixed caBundle."""
    annotations: Object = {INJECT_CA_FROM_SECRET: None} if INJECT_CA_FROM_SECRET in annotations_of(owner) else {}
    change: Object = {"metadata": {"annotations": annotations | {INJECT_CA_FROM: namespaced_name(certificate)}}}
    fixed = [webhook["name"] for webhook in owner.get("webhooks", []) if webhook["clientConfig"].get("caBundle")]
    if fixed:
        change["webhooks"] = [{"name": name, "clientConfig": {"caBundle": None}} for name in fixed]
    return patch_for(owner, change)
