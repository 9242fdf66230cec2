"""Reads from a timeline which certificates a server's pods served after a renewal."""

from hookrace.checks.framework.evidence import Evidence
from hookrace.core import events
from hookrace.install.plan import Server


def old_certificates_served(evidence: Evidence, server: Server) -> list[events.CertificateServed]:
    """Return an event for each of the server's pods that kept the old certificate."""
    return [served for served in evidence.pod_events(server, events.CertificateServed) if served.serves == "old"]
