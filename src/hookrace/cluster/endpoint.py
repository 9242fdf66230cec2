"""Determines the address at which this host reaches a cluster's API server.

With rootful Podman, this is the node's own IP address. After the node's network is removed, a connection to that
address would follow the host's default route and leave the machine. To prevent that, connections use the host's address
on the node's network (the bridge address) as their source address.
"""

import ipaddress
import socket
from pathlib import Path

import yaml


def use_node_address(kubeconfig: Path, address: str) -> None:
    """Point a kubeconfig at the node itself, because rootful Podman forwards no port into an internal network."""
    content = yaml.safe_load(kubeconfig.read_text())
    content["clusters"][0]["cluster"]["server"] = f"https://{address}:6443"
    kubeconfig.write_text(yaml.safe_dump(content))


def bridge_address(node_address: str) -> str | None:
    """Return this host's address on a node's network, or None for a host name or a loopback address."""
    try:
        if ipaddress.ip_address(node_address).is_loopback:
            return None
    except ValueError:
        return None
    return str(ipaddress.ip_network(f"{node_address}/24", strict=False)[1])


def is_on_this_host(node_address: str) -> bool:
    """Return True if the bridge of the node's network is an interface of this host. No packet is sent."""
    bridge = bridge_address(node_address)
    if bridge is None:
        return False
    with socket.socket() as trial:
        try:
            trial.bind((bridge, 0))
        except OSError:
            return False
    return True
