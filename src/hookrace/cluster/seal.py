"""Seals a node: adds firewall rules so that nothing on the node can connect to anything outside the cluster.

The pod network is configured only after the rules are in place, so no workload can run on an unsealed node.
"""

import json
import shlex

from hookrace.cluster.kind_config import POD_RANGE, SERVICE_RANGE

CHAIN = "HOOKRACE-SEAL"
# Docker's embedded DNS resolver forwards queries to the outside, so it must be blocked too. kind's entrypoint redirects
# the DNS queries of pods to this resolver, so these queries arrive in the INPUT chain.
_DOCKER_RESOLVER = "127.0.0.11"
_RESOLVER_RULE = f"INPUT -d {_DOCKER_RESOLVER} -j REJECT"
# This script prints "sealed" if the node is sealed. A node that was restarted has lost its rules.
CHECK_SCRIPT = f"if iptables -w -C {_RESOLVER_RULE}; then echo sealed; fi"


def script(node: str, addresses: dict[str, str]) -> str:
    """Return the shell script that seals one node. `addresses` maps every node's name to its IP address, in order."""
    pod_ranges = {name: POD_RANGE.replace("0.0/16", f"{index}.0/24") for index, name in enumerate(addresses)}
    peers = {name: address for name, address in addresses.items() if name != node}
    rules = _firewall_rules(list(addresses.values()))
    steps = [
        f"printf '%s\\n' {shlex.join(rules)} | iptables-restore --noflush",
        "sysctl -qw net.ipv4.ip_forward=1",
        "[ ! -e /proc/sys/net/ipv6 ] || sysctl -qw net.ipv6.conf.eth0.disable_ipv6=1",
        # A packet to a Service IP needs a route, or it is dropped before kube-proxy's rules can rewrite it.
        f"ip route add {SERVICE_RANGE} dev eth0",
        f"ip route add unreachable {POD_RANGE}",
        *(f"ip route add {pod_ranges[name]} via {address}" for name, address in peers.items()),
        *(f"echo '{address} {name}' >>/etc/hosts" for name, address in peers.items()),
        "mkdir -p /etc/cni/net.d",
        f"echo {shlex.quote(_cni_config(pod_ranges[node]))} >/etc/cni/net.d/10-hookrace.conflist",
    ]
    return "\n".join(steps)


def _firewall_rules(node_addresses: list[str]) -> list[str]:
    """Return the lines for iptables-restore."""
    allow_within_cluster = [
        f"-A {CHAIN} ! -o eth0 -j RETURN",
        f"-A {CHAIN} -m conntrack --ctdir REPLY -j RETURN",
        # A packet that kube-proxy has just redirected to a pod still has eth0 as its output interface, so allow by
        # destination too.
        *(f"-A {CHAIN} -d {destination} -j RETURN" for destination in (POD_RANGE, *node_addresses)),
    ]
    return [
        "*filter",
        f":{CHAIN} - [0:0]",
        f"-I OUTPUT -j {CHAIN}",
        f"-I FORWARD -j {CHAIN}",
        f"-A {CHAIN} -d {_DOCKER_RESOLVER} -j REJECT",
        *allow_within_cluster,
        f"-A {CHAIN} -j REJECT",
        f"-I {_RESOLVER_RULE}",
        "COMMIT",
        # In the filter table, kube-proxy's own rules come first and accept all masqueraded traffic, such as a NodePort
        # connection to an outside address. The mangle table drops that traffic.
        "*mangle",
        f":{CHAIN} - [0:0]",
        f"-I POSTROUTING -j {CHAIN}",
        *allow_within_cluster,
        f"-A {CHAIN} -j DROP",
        "COMMIT",
    ]


def _cni_config(pod_range: str) -> str:
    ipam = {"type": "host-local", "subnet": pod_range, "routes": [{"dst": "0.0.0.0/0"}]}
    return json.dumps({"cniVersion": "0.3.1", "name": "hookrace", "plugins": [{"type": "ptp", "ipam": ipam}]})
