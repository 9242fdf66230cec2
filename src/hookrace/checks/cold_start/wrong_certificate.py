"""The finding `wrong-certificate`: the API server cannot trust the server's certificate."""

from collections.abc import Iterator

from hookrace.checks.common.failed_starts import StartFailure, describe_failed_start, failed_start, quotes_last_call
from hookrace.checks.common.failing_calls import (
    OWN_INSTALL,
    every_call_failed,
    is_certificate_failure,
    unexplained_failing_calls,
)
from hookrace.checks.common.misconfigurations import confirmed_misconfigurations, misconfiguration_problem
from hookrace.checks.common.phrases import quote_call_error
from hookrace.checks.common.rule_assumptions import certificate_assumption
from hookrace.checks.common.timeouts import blocks_other_situations, left_untested
from hookrace.checks.common.unrun_jobs import UnrunJobs, affected_objects_and_secrets
from hookrace.checks.framework.caveats import USUAL_CAVEATS
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Affected, Problem, Symptom
from hookrace.checks.framework.rules import Reads, Rule
from hookrace.core import migration
from hookrace.core.kube import Object, annotations_of, describe, name_of, namespace_of
from hookrace.core.labels import DIRECT_INJECTION, INJECT_FROM, INJECT_FROM_SECRET
from hookrace.install.plan import CertificateFault, Fault, certificate_faults, namespaced_name, refused_by_cert_manager
from hookrace.manifests.strategic_merge import patch_for

RULE = Rule(
    "wrong-certificate",
    "error",
    situations=["cold-start"],
    means="The API server cannot trust the server's certificate, so no call succeeds.",
    shown="The install runs as written, with the certificate and the caBundle that it asks for, and a real call fails.",
    fix="Give the Certificate the name SERVICE.NAMESPACE.svc, and inject the caBundle from that same Certificate.",
    makes_redundant=[Symptom.FAILING_CALLS],
    caveats=[*USUAL_CAVEATS, UnrunJobs(affected_objects_and_secrets)],
)

_GENERAL_ADVICE = "Give the server a certificate for its Service's name, and put that certificate's CA in the caBundle."


@RULE.detects(OWN_INSTALL)
def misconfigured_certificates(evidence: Evidence) -> Iterator[Problem]:
    for confirmed in confirmed_misconfigurations(evidence, CertificateFault):
        fault = confirmed.misconfiguration.fault
        yield misconfiguration_problem(evidence, confirmed, _advice_for(fault), _patches_for(fault))


@RULE.detects(OWN_INSTALL)
def calls_failing_on_the_certificate(evidence: Evidence) -> Iterator[Problem]:
    """Nothing in the input says why these calls fail, but the API server's error does."""
    for calls in unexplained_failing_calls(evidence):
        if is_certificate_failure(evidence, calls):
            yield every_call_failed(
                evidence,
                calls,
                _GENERAL_ADVICE,
                assumption=certificate_assumption(calls.server),
                earlier_keys=[migration.AS_NEVER_ANSWERS] if calls.server and calls.server.real else [],
            )


@RULE.detects(OWN_INSTALL)
def objects_that_cert_manager_rejects(evidence: Evidence) -> Iterator[Problem]:
    """An invalid Certificate or Issuer fails the install even if no webhook needs it, and then no call shows it."""
    if evidence.plan.brings_issuer:  # The install's own cert-manager rejects them on the timeline.
        return
    used_by_a_webhook = {misconfiguration.id for misconfiguration in evidence.plan.misconfigurations}
    for document in evidence.documents:
        fault = refused_by_cert_manager(document.obj) if document.is_installed else None
        if fault and fault.id not in used_by_a_webhook:
            yield Problem(
                Affected.in_document(document, describe(document.obj)),
                f"{fault.description} So the install fails on a cluster that has cert-manager.",
                _advice_for(fault),
                key_detail=fault.id,
            )


@RULE.detects(Reads.INSTALL | Reads.ABANDONED_START)
def server_never_trusted(evidence: Evidence) -> Iterator[Problem]:
    """The server runs, and every call failed on its certificate until the wait timed out."""
    start = failed_start(evidence, StartFailure.BAD_CERTIFICATE)
    if not start or not start.last_failed_call:
        return
    summary = describe_failed_start(evidence, start)
    if not quotes_last_call(evidence, start):
        summary += f" The API server said: {quote_call_error(start.last_failed_call.error)}"
    yield Problem(
        evidence.at_webhooks(start.webhooks),
        summary,
        _GENERAL_ADVICE,
        start.events,
        untested=left_untested(evidence),
        earlier_keys=[migration.AS_NEVER_ANSWERS],
        makes_redundant=[Symptom.SERVER_DOWN] if blocks_other_situations(evidence) else [],
    )


def _advice_for(fault: Fault) -> str:
    """Return how to correct a CertificateFault."""
    match fault:
        case certificate_faults.RefusedByCertManager():
            return f"Correct that in {describe(fault.obj)}."
        case certificate_faults.CaNeedsItself():
            return f"Have a SelfSigned Issuer sign Certificate {namespaced_name(fault.ca_certificate)}."
        case certificate_faults.CaInAnotherNamespace(actual_namespace=actual, expected_namespace=expected):
            return (
                f"Use an Issuer in namespace {actual}, or move the CA to namespace {expected}. "
                f"If your cert-manager runs with --cluster-resource-namespace={actual}, accept this finding."
            )
        case certificate_faults.NotACa() if fault.ref.kind == "Certificate":
            return f"Set isCA: true on Certificate {namespaced_name(fault.obj)}."
        case certificate_faults.NotACa():
            return "Put a CA's certificate and key under those two names."
        case certificate_faults.AcmeForAService():
            return "Use a SelfSigned or a CA Issuer for it."
        case certificate_faults.IssuerMisnamed(intended_issuer=issuer):
            return f"Set its issuerRef to kind: {issuer['kind']} and name: {name_of(issuer)}."
        case certificate_faults.IssuerInAnotherNamespace():
            return f"Put {describe(fault.intended_issuer)} in namespace {namespace_of(fault.obj)}."
        case certificate_faults.DnsNameMissing():
            return f"Add {fault.listed_hosts} to its dnsNames."
        case certificate_faults.ClientAuthOnly():
            return "Add server auth to its usages."
        case certificate_faults.SecretNotMounted():
            return f"Set its secretName to {fault.mounted_secret}."
        case certificate_faults.CertificateInAnotherNamespace():
            return f"Put it and its Issuer in namespace {fault.server_namespace}."
        case certificate_faults.InjectionNotAllowed():
            source = namespaced_name(fault.source)
            return f'Add {DIRECT_INJECTION}: "true" to the secretTemplate annotations of Certificate {source}.'
        case certificate_faults.InjectionFault():
            return f"Annotate {describe(fault.obj)} with {INJECT_FROM}: {namespaced_name(fault.served)}."
        case certificate_faults.IssuedWithoutDnsName():
            return f"Make it with {fault.listed_hosts} among its alternative names."
        case certificate_faults.CertificateExpired():
            return "Make a new one, or have cert-manager issue and renew it."
        case certificate_faults.CaExpired():
            return "Make a new CA and certificate, or have cert-manager issue and renew them."
        case certificate_faults.SecretWithheld():
            return f'Annotate that Secret with {DIRECT_INJECTION}: "true".'
        case certificate_faults.StaticTrustFault():
            return "Fill caBundle from the CA that signs this certificate. In a chart, call genCA once for both."
        case certificate_faults.MayNotInject():
            return f"Let the program that makes the certificate update {describe(fault.obj)}, by a ClusterRole."
        case certificate_faults.MayNotFill():
            return f"Let the program that makes the certificate update Secret {name_of(fault.obj)}."
        case certificate_faults.SecretNotCreated():
            return f"Give its Jobs --secret-name={fault.mounted_secret}."
    raise AssertionError(f"wrong-certificate has no advice for {fault.name}")


def _patches_for(fault: Fault) -> list[Object]:
    """Return the patches that correct a CertificateFault. There are none if the fix needs a new object or right."""
    match fault:
        case certificate_faults.InjectionNotAllowed():
            return [patch_for(fault.source, {"spec": {"secretTemplate": {"annotations": {DIRECT_INJECTION: "true"}}}})]
        case certificate_faults.InjectionFault():
            return [_inject_from(fault.obj, fault.served)]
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
    """Point the annotation at the Certificate, and remove the other annotation and any fixed caBundle."""
    annotations: Object = {INJECT_FROM_SECRET: None} if INJECT_FROM_SECRET in annotations_of(owner) else {}
    change: Object = {"metadata": {"annotations": annotations | {INJECT_FROM: namespaced_name(certificate)}}}
    fixed = [webhook["name"] for webhook in owner.get("webhooks", []) if webhook["clientConfig"].get("caBundle")]
    if fixed:
        change["webhooks"] = [{"name": name, "clientConfig": {"caBundle": None}} for name in fixed]
    return patch_for(owner, change)
