"""Compares the port on which a real server is called with the ports on which its pod was seen to listen."""

from dataclasses import dataclass

from hookrace.checks.framework.evidence import Evidence
from hookrace.core import events
from hookrace.install.plan import Server


@dataclass(frozen=True)
class ClosedPort:
    """The Service's targetPort is `port`, but the server listens only on the loopback address or on another port."""

    server: Server
    port: int
    scan: events.PortsSeen


def closed_port(evidence: Evidence, server: Server | None) -> ClosedPort | None:
    """Return the targetPort that is closed, if the last port scan also shows where the server listens instead."""
    if not server or not (scans := evidence.pod_events(server, events.PortsSeen)):
        return None
    scan = scans[-1]
    closed = [port for port in server.port_by_webhook.values() if port not in scan.ports]
    if closed and (closed[0] in scan.on_loopback or scan.with_tls):
        return ClosedPort(server, closed[0], scan)
    return None
