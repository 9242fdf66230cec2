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
        servers=tuple(replace(server, namespace=renaming.namespace(server.namespace)) for server in plan.servers),
        stand_ins=tuple(_renamed_stand_in(stand_in, renaming) for stand_in in plan.stand_ins),
        prerequisite_objects=tuple(renaming.obj(obj) for obj in [*initial, *plan.prerequisite_objects]),
        supplied=_renamed_work(plan.supplied, renaming),
        signers={
            renaming.namespaced_name(certificate): renaming.namespaced_name(signer)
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
            secret=renaming.obj(certgen.secret),
            hosts=renaming.dns_names(certgen.hosts),
            patches=tuple(renaming.obj(target) for target in certgen.patches),
        )
    return replace(
        stand_in,
        workload=renaming.document(stand_in.workload),
        listeners=tuple(
            replace(listener, dns_names=renaming.dns_names(listener.dns_names)) for listener in stand_in.listeners
        ),
        work=stand_in.work and _renamed_work(stand_in.work, renaming),
        certgen=certgen,
    )


def _renamed_work(work: CertificateWrites, renaming: Renaming) -> CertificateWrites:
    secrets = tuple(
        replace(to_fill, secret=renaming.obj(to_fill.secret), dns_names=renaming.dns_names(to_fill.dns_names))
        for to_fill in work.secrets
    )
    bundles = tuple(
        replace(
            bundle,
            owner=renaming.obj(bundle.owner),
            webhooks=tuple(renaming.admission_webhook_name(name) for name in bundle.webhooks),
            from_secret=bundle.from_secret and renaming.obj(bundle.from_secret),
            redirect=bundle.redirect and renaming.obj(bundle.redirect),
        )
        for bundle in work.bundles
    )
    return CertificateWrites(secrets, bundles)


def _renamed_misconfiguration(misconfiguration: Misconfiguration, renaming: Renaming) -> Misconfiguration:
    """Rename only the blocked Service, which is used on the cluster. The fault keeps its names so its id is stable."""
    service = misconfiguration.blocked_service
    if service is None:
        return misconfiguration
    return replace(misconfiguration, blocked_service=service._replace(namespace=renaming.namespace(service.namespace)))
