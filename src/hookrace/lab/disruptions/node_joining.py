"""The requests with which a new node joins a cluster, before any pod can run on it."""

from hookrace.core.kube import namespace_of
from hookrace.install.probes import Probe


def is_needed_to_join(probe: Probe) -> bool:
    """Return True if the probe asks for a kubelet's certificate, registers a Node, or writes a node's Lease."""
    if probe.audience != "system" or probe.subresource:
        return False
    if probe.resource == "leases":
        return namespace_of(probe.obj) == "kube-node-lease" and probe.operation in ("CREATE", "UPDATE")
    return probe.resource in ("certificatesigningrequests", "nodes") and probe.is_creation
