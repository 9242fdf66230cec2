"""Starts CoreDNS, which only real images need. Stand-ins resolve no names, so a cluster boots without it."""

import yaml

from hookrace.cluster.cluster import Cluster
from hookrace.core.bundled import bundled
from hookrace.core.errors import MachineError
from hookrace.core.kube import dig, has_condition, reference
from hookrace.core.polling import poll
from hookrace.machine import dns_image

POD = reference("v1", "Pod", "hookrace-dns", "kube-system")
_READY_SECONDS = 120


def start(cluster: Cluster) -> None:
    """Start CoreDNS unless it is running, and return once a pod's query would be answered."""
    if not cluster.api.find(POD):
        _apply_manifest(cluster)
    poll(lambda: has_condition(cluster.api.get(POD), "Ready"), "the cluster's DNS", _READY_SECONDS, interval=0.2)
    wait_for_kube_proxy = "until iptables-save -t nat | grep -q 'kube-dns:dns.*DNAT'; do sleep 0.1; done"
    cluster.engine.execute(cluster.control_plane, wait_for_kube_proxy, timeout=_READY_SECONDS)


def _apply_manifest(cluster: Cluster) -> None:
    template = (bundled("fixtures") / "dns" / "coredns.yaml").read_text()
    for obj in yaml.safe_load_all(template.replace("${image}", _ensure_image(cluster))):
        if obj["kind"] == "Pod":
            obj["spec"]["nodeName"] = cluster.control_plane  # A scenario may kill a worker.
        cluster.api.apply(obj)


def _ensure_image(cluster: Cluster) -> str:
    """Return the name of a CoreDNS image that the nodes have."""
    node = cluster.api.get(reference("v1", "Node", cluster.control_plane))
    if dig(node, "status", "nodeInfo", "architecture") == "amd64":
        cluster.load_image(dns_image.archive())
        return dns_image.NAME
    # No CoreDNS is pinned for other processors, but kind's node images include it.
    for name in cluster.engine.execute(cluster.control_plane, "ctr -n k8s.io images ls -q").split():
        if "/coredns" in name:
            return name
    raise MachineError("a real image needs a cluster DNS, and this node image has no CoreDNS. Use one of kind's own.")
