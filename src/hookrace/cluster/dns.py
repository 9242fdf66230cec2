"""Starts CoreDNS on demand. A cluster boots without DNS, because only the user's real images resolve names."""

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
    """Start CoreDNS unless it is already running, and wait until pods can resolve names."""
    if not cluster.api.find(POD):
        _apply_manifest(cluster)
    poll(lambda: has_condition(cluster.api.get(POD), "Ready"), "the cluster's DNS", _READY_SECONDS, interval=0.2)
    wait_for_kube_proxy = "until iptables-save -t nat | grep -q 'kube-dns:dns.*DNAT'; do sleep 0.1; done"
    cluster.engine.execute(cluster.control_plane, wait_for_kube_proxy, timeout=_READY_SECONDS)


def _apply_manifest(cluster: Cluster) -> None:
    template = (bundled("fixtures") / "dns" / "coredns.yaml").read_text()
    for obj in yaml.safe_load_all(template.replace("${image}", _ensure_image(cluster))):
        if obj["kind"] == "Pod":
            # Avoid the workers, because a scenario may kill a worker.
            obj["spec"]["nodeName"] = cluster.control_plane
        cluster.api.apply(obj)


def _ensure_image(cluster: Cluster) -> str:
    """Return the name of a CoreDNS image that the nodes have."""
    node = cluster.api.get(reference("v1", "Node", cluster.control_plane))
    if dig(node, "status", "nodeInfo", "architecture") == "amd64":
        cluster.load_image(dns_image.archive())
        return dns_image.NAME
    # hookrace has a CoreDNS package only for amd64. On other architectures, use the image in kind's node image.
    for name in cluster.engine.execute(cluster.control_plane, "ctr -n k8s.io images ls -q").split():
        if "/coredns" in name:
            return name
    raise MachineError(
        "running real images requires cluster DNS, but this node image does not include CoreDNS. Use an "
        "official kindest/node image."
    )
