"""Seals a node, then gives it a pod network, in that order."""

import json
import shlex

from hookrace.cluster.kind_config import POD_RANGE, SERVICE_RANGE

CHAIN = "HOOKRACE-SEAL"
# It forwards from outside the node. kind's entrypoint redirects pods' queries to it, so those arrive as INPUT.
_DOCKER_RESOLVER = "127.0.0.11"
_RESOLVER_RULE = f"INPUT -d {_DOCKER_RESOLVER} -j REJECT"
# A script that prints "sealed" if a node is. One that was restarted has lost its rules.
CHECK = f"if iptables -w -C {_RESOLVER_RULE}; then echo sealed; fi"


def script(node: str, addresses: dict[str, str]) -> str:
    """A shell script for one node. `addresses` has every node of the cluster, in order."""
    ranges = {name: POD_RANGE.replace("0.0/16", f"{index}.0/24") for index, name in enumerate(addresses)}
    peers = {name: address for name, address in addresses.items() if name != node}
    within_the_cluster = [
        f"-A {CHAIN} ! -o eth0 -j RETURN",
        f"-A {CHAIN} -m conntrack --ctdir REPLY -j RETURN",
        # A call that kube-proxy has just redirected to a pod still shows eth0 as its way out.
        *(f"-A {CHAIN} -d {each} -j RETURN" for each in (POD_RANGE, *addresses.values())),
    ]
    rules = [
        "*filter",
        f":{CHAIN} - [0:0]",
        f"-I OUTPUT -j {CHAIN}",
        f"-I FORWARD -j {CHAIN}",
        f"-A {CHAIN} -d {_DOCKER_RESOLVER} -j REJECT",
        *within_the_cluster,
        f"-A {CHAIN} -j REJECT",
        f"-I {_RESOLVER_RULE}",
        "COMMIT",
        # Ahead of the rules above, kube-proxy accepts what it masquerades, such as a node port's call to any address.
        "*mangle",
        f":{CHAIN} - [0:0]",
        f"-I POSTROUTING -j {CHAIN}",
        *within_the_cluster,
        f"-A {CHAIN} -j DROP",
        "COMMIT",
    ]
    network = {
        "cniVersion": "0.3.1",
        "name": "hookrace",
        "plugins": [
            {"type": "ptp", "ipam": {"type": "host-local", "subnet": ranges[node], "routes": [{"dst": "0.0.0.0/0"}]}}
        ],
    }
    steps = [
        f"printf '%s\\n' {shlex.join(rules)} | iptables-restore --noflush",
        "sysctl -qw net.ipv4.ip_forward=1",
        "[ ! -e /proc/sys/net/ipv6 ] || sysctl -qw net.ipv6.conf.eth0.disable_ipv6=1",
        # A Service address needs some route before kube-proxy's rules can rewrite it.
        f"ip route add {SERVICE_RANGE} dev eth0",
        f"ip route add unreachable {POD_RANGE}",
        *(f"ip route add {ranges[name]} via {address}" for name, address in peers.items()),
        *(f"echo '{address} {name}' >>/etc/hosts" for name, address in peers.items()),
        "mkdir -p /etc/cni/net.d",
        f"echo {shlex.quote(json.dumps(network))} >/etc/cni/net.d/10-hookrace.conflist",
    ]
    return "\n".join(steps)
