"""The finding `certificate-not-reloaded`: a server goes on serving its old certificate after a renewal."""

from collections.abc import Iterator, Sequence

from hookrace.checks.common.lost_calls import exercised_webhooks
from hookrace.checks.common.patches import serving_container
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Patch, Problem, workload_title
from hookrace.checks.framework.rules import Rule
from hookrace.checks.rotation.served_certificates import old_certificates_served
from hookrace.core import events, phases
from hookrace.core.kube import annotations_of
from hookrace.install.plan import Server
from hookrace.manifests.pod_templates import pod_spec_of, secret_sources, template_of

RULE = Rule(
    "certificate-not-reloaded",
    "warning",
    situations=["rotation"],
    description=(
        "The server goes on serving its old certificate after the certificate is renewed. Webhook calls fail once the "
        "old certificate expires or its CA leaves the caBundle, until someone restarts the pods."
    ),
    how_detected=(
        "hookrace has the certificate renewed, makes the kubelet refresh the mounted Secret, and confirms on the node "
        "that the kubelet has. It then opens new TLS connections to each pod for at least 15 s."
    ),
    how_to_fix=(
        "Make the server load the certificate again when the file changes, or exit so that the kubelet restarts it. "
        "Mount the Secret without subPath."
    ),
)

_RELOAD_OR_RESTART = (
    "Make the server load the certificate again when it changes: in Go, set tls.Config.GetCertificate, as "
    "controller-runtime's certwatcher does. Or have the pods restarted when the Secret changes. If a controller "
    "outside the input already does that, accept this finding."
)
_WITHOUT_SUB_PATH = "Mount the Secret as a folder, without subPath, and make the server reload the changed files."


@RULE.detects(phase=phases.RENEW)
def old_certificate_still_served(evidence: Evidence) -> Iterator[Problem]:
    for server in evidence.servers:
        if stale := old_certificates_served(evidence, server):
            yield _problem(evidence, server, stale)


def _problem(evidence: Evidence, server: Server, stale: Sequence[events.CertificateServed]) -> Problem:
    secret = stale[0].secret
    volumes = {
        volume["name"]
        for volume in pod_spec_of(evidence.workload_of(server)).get("volumes", [])
        if any(name == secret for name, _ in secret_sources(volume))
    }
    mounts = [
        mount for mount in serving_container(evidence, server).get("volumeMounts", []) if mount["name"] in volumes
    ]
    uses_sub_path = bool(mounts) and all(mount.get("subPath") or mount.get("subPathExpr") for mount in mounts)
    delivery = "the kubelet had put the new one into the pod's volume" if mounts else "the new one was in the Secret"
    summary = (
        f"After the certificate in Secret {server.namespace}/{secret} was renewed, {workload_title(server.ref)} still "
        f"served the old certificate {min(served.seconds for served in stale):.0f} s after {delivery}. "
    )
    if uses_sub_path:
        summary += "The container mounts that volume with subPath, and such a mount never gets an update. "
    checksum = _checksum_annotation(evidence, server, secret)
    if checksum:
        summary += (
            f"That is harmless if the pods' annotation {checksum} changes with the certificate, and so rolls them."
        )
    else:
        summary += "Calls will fail once the old certificate expires or its CA leaves the caBundle."
    return Problem(
        evidence.locate_at_workload(exercised_webhooks(evidence, server)),
        summary,
        _WITHOUT_SUB_PATH if uses_sub_path else _RELOAD_OR_RESTART,
        [*evidence.timeline.events(events.CertificateRenewed, about=server.ref), *stale[:3]],
        Patch(
            no_patch_reason="only you know which paths the server reads"
            if uses_sub_path
            else "the change is in the server's program"
        ),
        severity="warning" if server.runs_real_image and not checksum else "info",
        assumption=None if server.runs_real_image else "the real server reads its certificate from that mount",
    )


def _checksum_annotation(evidence: Evidence, server: Server, secret: str) -> str:
    """Return the annotation with which a chart usually rolls its pods, if only a deploy can change the certificate."""
    if not any(supply.source == "static" and supply.secret_name == secret for supply in server.certificate_supplies):
        return ""
    annotations = annotations_of(template_of(evidence.workload_of(server)))
    return next((name for name in annotations if "checksum" in name.lower()), "")
