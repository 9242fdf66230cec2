"""Makes the plan. Each step is a pure function that takes the results of earlier steps and returns its own part."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType

from hookrace.core.kube import Object
from hookrace.install.plan.assumptions import certificate_assumptions
from hookrace.install.plan.certificates.certificate_plan import CertificatePlan, writes_by_writer
from hookrace.install.plan.certificates.certificate_sources import plan_certificate
from hookrace.install.plan.client_configs import client_configs_in
from hookrace.install.plan.containers.replacements import plan_containers
from hookrace.install.plan.install_programs import InstallPrograms
from hookrace.install.plan.misconfiguration import Misconfiguration, merge_equal_faults
from hookrace.install.plan.missing.missing_objects import find_missing_objects
from hookrace.install.plan.missing.placeholder_objects import plan_node_labels, plan_placeholders
from hookrace.install.plan.missing.required_objects import secret_ref
from hookrace.install.plan.missing.runtime_writers import RuntimeWriters
from hookrace.install.plan.model import CertificateWrites, Overrides, Plan, StandIn
from hookrace.install.plan.server_builder import plan_servers, real_workloads
from hookrace.install.plan.wiring.network_policies import check_network_policies
from hookrace.install.plan.wiring.resolution import resolve_wiring
from hookrace.install.plan.wiring.serving_ports import (
    ServingPort,
    serving_ports_in_the_install,
    serving_ports_of_added_servers,
    with_intended_services,
)
from hookrace.install.plan.workloads import workloads_in
from hookrace.manifests.manifest import Document, Manifest
from hookrace.manifests.pod_templates import runs_to_completion

_NO_OVERRIDES = Overrides()


def plan_for(
    manifest: Manifest, real_images: Mapping[str, str] = MappingProxyType({}), overrides: Overrides = _NO_OVERRIDES
) -> Plan:
    """Plan how to run the manifest. `real_images` maps each image that really runs to its name on the node."""
    programs = InstallPrograms.read(manifest, real_images)

    # Follow each webhook to its Service, workload and container.
    client_configs = client_configs_in(manifest)
    wiring = resolve_wiring(programs, client_configs)
    client_configs = with_intended_services(wiring, client_configs)
    serving_ports = [
        *serving_ports_in_the_install(wiring, client_configs),
        *serving_ports_of_added_servers(wiring, client_configs),
    ]

    # Decide what provides each certificate and caBundle, and what runs in each container.
    certificate_plans = [plan_certificate(programs, serving_port) for serving_port in serving_ports]
    certificate_writes = writes_by_writer(certificate_plans)
    writes_by_hookrace = certificate_writes.get(None, CertificateWrites())
    containers = plan_containers(programs, certificate_plans, certificate_writes, wiring, overrides)

    # Find the objects that the install needs but does not create.
    writers = RuntimeWriters(programs)
    missing = find_missing_objects(writers, certificate_plans, writes_by_hookrace)
    workloads = [workload.obj for workload in workloads_in(manifest) if workload.has_a_version_in_the_input]
    secrets = {
        secret_ref(certificate.serving_port.namespace, certificate.supply.secret_name)
        for certificate in certificate_plans
    }
    placeholders = plan_placeholders(writers, workloads, _added_objects(serving_ports), secrets)
    node_labels = plan_node_labels(manifest)

    never_ready = {workload for missing_object in missing for workload in missing_object.unready_workloads}
    never_ready |= {probe.workload for probe in containers.failing_probes if probe.name != "livenessProbe"}
    misconfigurations = [
        *(_with_masked_faults(misconfiguration, certificate_plans) for misconfiguration in wiring.misconfigurations),
        *check_network_policies(wiring, client_configs),
        *(misconfiguration for certificate in certificate_plans for misconfiguration in certificate.misconfigurations),
    ]
    assumptions = certificate_assumptions(programs.issuers, certificate_plans)
    substitutions = [
        *assumptions.substitutions,
        *containers.substitutions,
        *placeholders.substitutions,
        *node_labels.substitutions,
    ]
    return Plan(
        servers=plan_servers(programs, wiring, certificate_plans, never_ready, overrides),
        stand_ins=containers.stand_ins,
        real_images=real_images,
        real_workloads=real_workloads(programs),
        prerequisite_objects=placeholders.objects,
        writes_by_hookrace=writes_by_hookrace,
        node_labels=node_labels.labels,
        signers=programs.issuers.signers,
        misconfigurations=tuple(merged for merged in merge_equal_faults(misconfigurations) if merged.webhook_keys),
        missing_objects=missing,
        failing_probes=containers.failing_probes,
        unrun_jobs=_jobs_that_do_not_run(containers.stand_ins),
        substitutions=tuple(dict.fromkeys(substitutions)),
        notes=tuple(dict.fromkeys(assumptions.notes)),
        runs_own_cert_manager=programs.runs_cert_manager,
    )


def _added_objects(serving_ports: Sequence[ServingPort]) -> list[Object]:
    """Return the Service and the Deployment of each stand-in for a server outside the install."""
    objects = []
    for serving_port in serving_ports:
        if serving_port.added_service:
            objects += [serving_port.added_service, serving_port.workload.obj]
    return objects


def _with_masked_faults(
    misconfiguration: Misconfiguration, certificate_plans: Sequence[CertificatePlan]
) -> Misconfiguration:
    """Attach the faults that will appear once this misconfiguration is corrected.

    If a webhook is corrected to call the intended Service, the Certificate needs that Service's DNS name too.
    """
    webhooks = set(misconfiguration.webhook_keys)
    masked = [
        certificate.masked_fault
        for certificate in certificate_plans
        if certificate.masked_fault and webhooks.intersection(certificate.serving_port.webhook_keys)
    ]
    return replace(misconfiguration, masked_faults=tuple(masked))


def _jobs_that_do_not_run(stand_ins: Sequence[StandIn]) -> tuple[Document, ...]:
    skipped = [stand_in.workload for stand_in in stand_ins if not stand_in.runs_its_command]
    return tuple({workload.ref: workload for workload in skipped if runs_to_completion(workload.obj)}.values())
