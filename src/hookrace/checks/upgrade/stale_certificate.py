"""Recognizes an upgrade that gave a server a new certificate, which its running pods did not load."""

from hookrace.checks.framework.evidence import Evidence
from hookrace.core import events, phases
from hookrace.core.error_classifier import CallError
from hookrace.install.plan import Server


def explain_stale_certificate(evidence: Evidence, server: Server | None, error: CallError | None) -> str:
    """Return the cause of the failing calls as a sentence, or an empty string if their cause is another one."""
    if server is None or error is not CallError.UNKNOWN_AUTHORITY:
        return ""
    upgrade = evidence.phase(phases.UPGRADE)
    if evidence.pod_events(server, events.PodTerminating, after=upgrade.t):
        return ""
    secrets = {supply.secret_name for supply in server.certificate_supplies}
    for issued in evidence.events_since(phases.UPGRADE, events.CertificateIssued):
        if issued.renewal and issued.namespace == server.namespace and issued.secret in secrets:
            return (
                f"The upgrade put a new certificate into Secret {server.namespace}/{issued.secret} and replaced no "
                "pod. The running pods go on serving a certificate that the caBundle no longer trusts."
            )
    return ""
