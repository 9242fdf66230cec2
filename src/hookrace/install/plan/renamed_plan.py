"""Applies a Renaming to a plan, for a copy of an install that shares its cluster."""

from dataclasses import replace

from hookrace.core.kube import reference
from hookrace.install.plan.misconfiguration import Misconfiguration
from hookrace.install.plan.model import CertificateWrites, Plan, StandIn
from hookrace.manifests.kinds import INITIAL_NAMESPACES
from hookrace.manifests.renaming import Renaming


def renamed_plan(plan: Plan, renaming: Renaming) -> Plan:
    """Return the renamed plan. It also supplies the prefixed copies of namespaces such as `default`."""
    initial = [reference("v1", "Namespace", name) for name in INITIAL_NAMESPACES if name in renaming.namespaces]
    return replace(
        plan,
        servers=tuple(
            replace(server, namespace=renaming.rename_namespace(server.namespace)) for server in plan.servers
        ),
        stand_ins=tuple(_renamed_stand_in(stand_in, renaming) for stand_in in plan.stand_ins),
        prerequisite_objects=tuple(renaming.rename_object(obj) for obj in [*initial, *plan.prerequisite_objects]),
        writes_by_hookrace=_renamed_work(plan.writes_by_hookrace, renaming),
        signers={
            renaming.rename_namespaced_name(certificate): renaming.rename_namespaced_name(signer)
            for certificate, signer in plan.signers.items()
        },
        misconfigurations=tuple(
            _renamed_misconfiguration(misconfiguration, renaming) for misconfiguration in plan.misconfigurations
        ),
    )


def _renamed_stand_in(stand_in: StandIn, renaming: Renaming) -> StandIn:
    certgen = stand_in.certgen
    if certgen:
        certgen = replace(
            certgen,
            secret=renaming.rename_object(certgen.secret),
            hosts=renaming.rename_dns_names(certgen.hosts),
            patched_objects=tuple(renaming.rename_object(target) for target in certgen.patched_objects),
        )
    return replace(
        stand_in,
        workload=renaming.rename_document(stand_in.workload),
        listeners=tuple(
            replace(listener, dns_names=renaming.rename_dns_names(listener.dns_names))
            for listener in stand_in.listeners
        ),
        certificate_writes=stand_in.certificate_writes and _renamed_work(stand_in.certificate_writes, renaming),
        certgen=certgen,
    )


def _renamed_work(certificate_writes: CertificateWrites, renaming: Renaming) -> CertificateWrites:
    secrets = tuple(
        replace(
            to_fill,
            secret=renaming.rename_object(to_fill.secret),
            dns_names=renaming.rename_dns_names(to_fill.dns_names),
        )
        for to_fill in certificate_writes.secrets
    )
    bundles = tuple(
        replace(
            bundle,
            holder=renaming.rename_object(bundle.holder),
            webhook_names=tuple(renaming.rename_admission_webhook(name) for name in bundle.webhook_names),
            from_secret=bundle.from_secret and renaming.rename_object(bundle.from_secret),
            redirect_to_service=bundle.redirect_to_service and renaming.rename_object(bundle.redirect_to_service),
        )
        for bundle in certificate_writes.bundles
    )
    return CertificateWrites(secrets, bundles)


def _renamed_misconfiguration(misconfiguration: Misconfiguration, renaming: Renaming) -> Misconfiguration:
    """Rename only the blocked Service, which is used on the cluster. The fault keeps its names so its id is stable."""
    service = misconfiguration.blocked_service
    if service is None:
        return misconfiguration
    return replace(
        misconfiguration, blocked_service=service._replace(namespace=renaming.rename_namespace(service.namespace))
    )
