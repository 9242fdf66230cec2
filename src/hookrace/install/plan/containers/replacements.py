"""Decides what runs in each container: the real image, the sample webhook server, kubectl, or an idle stand-in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from hookrace.core.kube import Object, describe
from hookrace.install.plan.assumptions import substitution
from hookrace.install.plan.certificates.certificate_plan import CertificatePlan, CertificateWriter
from hookrace.install.plan.containers.server_stand_in import plan_server_stand_in
from hookrace.install.plan.install_programs import InstallPrograms
from hookrace.install.plan.model import CertificateWrites, FailingProbe, Overrides, StandIn
from hookrace.install.plan.wiring.backends import Wiring
from hookrace.install.plan.wiring.service_faults import format_labels
from hookrace.install.plan.workloads import ContainerRef, workloads_in
from hookrace.install.user_images import PULLED_IMAGE_PREFIX
from hookrace.manifests.pod_templates import containers_of, pod_spec_of, runs_to_completion

_NEVER_READY = {"readinessProbe": {"tcpSocket": {"port": 1}}}  # Nothing listens on port 1.


@dataclass(frozen=True)
class Replacements:
    """The stand-ins for all the containers of an install."""

    stand_ins: Sequence[StandIn]
    failing_probes: Sequence[FailingProbe]
    substitutions: Sequence[str]


def plan_containers(
    programs: InstallPrograms,
    certificate_plans: Sequence[CertificatePlan],
    certificate_writes: Mapping[CertificateWriter, CertificateWrites],
    wiring: Wiring,
    overrides: Overrides,
) -> Replacements:
    served_by_container: dict[ContainerRef, list[CertificatePlan]] = {}
    for certificate in certificate_plans:
        served_by_container.setdefault(certificate.serving_port.container_ref, []).append(certificate)
    added = {
        certificate.serving_port.workload.ref: certificate.serving_port.workload
        for certificate in certificate_plans
        if certificate.serving_port.replaces_external_server
    }

    stand_ins, substitutions = [], []
    failing_probes: list[FailingProbe] = []
    for workload in [*workloads_in(programs.manifest), *added.values()]:
        for container in containers_of(pod_spec_of(workload.obj)):
            if programs.runs_real_image(container):
                substitutions.append(substitution(workload.obj, _describe_real(programs, container)))
                continue
            ref = ContainerRef(workload.ref, container["name"])
            stand_in = StandIn(workload, container, runs_to_completion(workload.obj, container))
            if ref in served_by_container:
                server = plan_server_stand_in(programs.manifest, served_by_container[ref], overrides)
                stand_in = replace(server.stand_in, pod_labels=_pod_labels(wiring, served_by_container[ref]))
                failing_probes += server.failing_probes
                substitutions += [substitution(workload.obj, change) for change in server.changes]
                if stand_in.pod_labels:
                    substitutions.append(substitution(workload.obj, _describe_labels(stand_in)))
            elif workload.ref in wiring.unintended_workloads and not stand_in.runs_to_completion:
                # Keep the pod unready, so that the Service sends it no webhook calls.
                stand_in = replace(stand_in, container_fields=_NEVER_READY)
            stand_in = replace(
                stand_in,
                certificate_writes=certificate_writes.get(ref),
                certgen=programs.certgens.get(ref),
                kubectl_arguments=programs.kubectl_arguments.get(ref, ()),
            )
            stand_ins.append(stand_in)
            if workload.ref not in added:
                substitutions.append(substitution(workload.obj, f"container {ref.name} {_describe(stand_in)}"))
    return Replacements(tuple(stand_ins), tuple(failing_probes), substitutions)


def _pod_labels(wiring: Wiring, certificate_plans: Sequence[CertificatePlan]) -> dict[str, str]:
    """Return the labels that the called Services select, and that the real server would add to its own pod."""
    labels: dict[str, str] = {}
    for certificate in certificate_plans:
        for client_config in certificate.serving_port.client_configs:
            labels |= wiring.labels_added_at_run_time(client_config.service, certificate.serving_port.workload)
    return labels


def _describe_labels(stand_in: StandIn) -> str:
    return (
        f"hookrace labels each of its pods {format_labels(stand_in.pod_labels)}, as its Service requires, "
        "assuming that the real program labels its own pod at run time"
    )


def _describe_real(programs: InstallPrograms, container: Object) -> str:
    node_image = programs.real_images[container["image"]]
    if node_image.startswith(PULLED_IMAGE_PREFIX):
        return f"container {container['name']} runs the pulled image {container['image']}"
    return f"container {container['name']} runs the given image {node_image}"


def _describe(stand_in: StandIn) -> str:
    """Return the rest of a sentence that starts with the container's name."""
    if stand_in.kubectl_arguments:
        return "runs the real kubectl, using the pod's ServiceAccount"
    if stand_in.certgen:
        return "is replaced by a stand-in for kube-webhook-certgen that follows the same flags"
    text = (
        "is replaced by a stand-in that exits successfully"
        if stand_in.runs_to_completion
        else "is replaced by an idle stand-in"
    )
    if stand_in.listeners:
        text = (
            "is replaced by the built-in sample webhook server, on port "
            f"{', '.join(str(listener.port) for listener in stand_in.listeners)}"
        )
    if stand_in.certificate_writes:
        filled = [describe(to_fill.secret) for to_fill in stand_in.certificate_writes.secrets]
        if stand_in.certificate_writes.bundles:
            filled.append("the caBundle")
        text += f", and fills {' and '.join(filled)} using the pod's ServiceAccount"
    return text
