"""Applies a `Renaming` to an install's plan of stand-ins, to its probes and to its workload."""

from dataclasses import replace

from hookrace.core.kube import reference
from hookrace.install.plan.model import Contradiction, Plan, StandIn, Work
from hookrace.install.probes import Probe, ProbePlan
from hookrace.install.workload import Workload
from hookrace.manifests.kinds import INITIAL_NAMESPACES
from hookrace.manifests.renaming import Renaming


def renamed_plan(plan: Plan, renaming: Renaming) -> Plan:
    """Return the renamed plan. It also supplies the prefixed copies of namespaces such as `default`."""
    initial = [reference("v1", "Namespace", name) for name in INITIAL_NAMESPACES if name in renaming.namespaces]
    return replace(
        plan,
        servers=[replace(server, namespace=renaming.namespace(server.namespace)) for server in plan.servers],
        stand_ins=[_renamed_stand_in(stand_in, renaming) for stand_in in plan.stand_ins],
        supplies=[renaming.obj(obj) for obj in [*initial, *plan.supplies]],
        supplied=_renamed_work(plan.supplied, renaming),
        signers={
            renaming.namespaced_name(certificate): renaming.namespaced_name(signer)
            for certificate, signer in plan.signers.items()
        },
        contradictions=[_renamed_contradiction(contradiction, renaming) for contradiction in plan.contradictions],
    )


def renamed_probes(probes: ProbePlan, renaming: Renaming) -> ProbePlan:
    """Return the probes with their objects renamed."""
    return replace(
        probes,
        setup=[renaming.obj(obj) for obj in probes.setup],
        probes=[_renamed_probe(probe, renaming) for probe in probes.probes],
        travellers=[_renamed_probe(probe, renaming) for probe in probes.travellers],
    )


def renamed_workload(workload: Workload, renaming: Renaming) -> Workload:
    """Return the workload with its objects renamed."""
    return replace(
        workload,
        setup=[renaming.obj(obj) for obj in workload.setup],
        writes=[_renamed_probe(probe, renaming) for probe in workload.writes],
        proofs=[_renamed_probe(probe, renaming) for probe in workload.proofs],
        pods=[replace(pods, owner=renaming.obj(pods.owner)) for pods in workload.pods],
    )


def _renamed_probe(probe: Probe, renaming: Renaming) -> Probe:
    return replace(probe, obj=renaming.obj(probe.obj), alternatives=[renaming.obj(obj) for obj in probe.alternatives])


def _renamed_stand_in(stand_in: StandIn, renaming: Renaming) -> StandIn:
    certgen = stand_in.certgen
    if certgen:
        certgen = replace(
            certgen,
            secret=renaming.obj(certgen.secret),
            hosts=renaming.dns_names(certgen.hosts),
            patches=[renaming.obj(target) for target in certgen.patches],
        )
    return replace(
        stand_in,
        workload=renaming.document(stand_in.workload),
        listeners=[
            replace(listener, dns_names=renaming.dns_names(listener.dns_names)) for listener in stand_in.listeners
        ],
        work=stand_in.work and _renamed_work(stand_in.work, renaming),
        certgen=certgen,
    )


def _renamed_work(work: Work, renaming: Renaming) -> Work:
    secrets = [
        replace(to_fill, secret=renaming.obj(to_fill.secret), dns_names=renaming.dns_names(to_fill.dns_names))
        for to_fill in work.secrets
    ]
    bundles = [
        replace(
            bundle,
            owner=renaming.obj(bundle.owner),
            webhooks=[renaming.admission_webhook_name(name) for name in bundle.webhooks],
            from_secret=bundle.from_secret and renaming.obj(bundle.from_secret),
            redirect=bundle.redirect and renaming.obj(bundle.redirect),
        )
        for bundle in work.bundles
    ]
    return Work(secrets, bundles)


def _renamed_contradiction(contradiction: Contradiction, renaming: Renaming) -> Contradiction:
    service = contradiction.dropped
    if service is None:
        return contradiction
    return replace(contradiction, dropped=service._replace(namespace=renaming.namespace(service.namespace)))
