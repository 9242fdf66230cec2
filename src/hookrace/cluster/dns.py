"""The cluster's DNS, for real images. Stand-ins ask for no name, so other clusters boot without it."""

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
    """Returns once a pod's query would be answered."""
    api = cluster.api
    if not api.find(POD):
        text = (bundled("fixtures") / "dns" / "coredns.yaml").read_text().replace("${image}", _image(cluster))
        for obj in yaml.safe_load_all(text):
            if obj["kind"] == "Pod":  # so that it outlasts a worker
                obj["spec"]["nodeName"] = cluster.control_plane
            api.apply(obj)
    poll(lambda: has_condition(api.get(POD), "Ready"), "the cluster's DNS", _READY_SECONDS, interval=0.2)
    proxying = "until iptables-save -t nat | grep -q 'kube-dns:dns.*DNAT'; do sleep 0.1; done"
    cluster.engine.execute(cluster.control_plane, proxying, timeout=_READY_SECONDS)


def _image(cluster: Cluster) -> str:
    node = cluster.api.get(reference("v1", "Node", cluster.control_plane))
    if dig(node, "status", "nodeInfo", "architecture") == "amd64":
        cluster.load_image(dns_image.archive())
        return dns_image.NAME
    # Nothing is pinned for other processors, but kind's node images come with one.
    for name in cluster.engine.execute(cluster.control_plane, "ctr -n k8s.io images ls -q").split():
        if "/coredns" in name:
            return name
    raise MachineError("a real image needs a cluster DNS, and this node image has no CoreDNS. Use one of kind's own.")
