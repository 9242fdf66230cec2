"""The advice and patches of `wrong-certificate`. It has no assumptions."""

from hookrace.core.kube import Object, annotations_of, describe, name_of, namespace_of
from hookrace.core.labels import DIRECT_INJECTION, INJECT_FROM, INJECT_FROM_SECRET
from hookrace.install.plan.certificates import certificate_faults
from hookrace.install.plan.misconfiguration import Fault
from hookrace.install.plan.similar_names import namespaced_name
from hookrace.manifests.strategic_merge import patch_for


def advice_for(fault: Fault) -> str:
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


def patches_for(fault: Fault) -> list[Object]:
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
