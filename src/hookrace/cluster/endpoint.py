"""The address of the API server, and when it may be dialled.

Under rootful Podman it is the node's own. Once the node's network is gone, the host's default route takes that address.
"""

import ipaddress
import socket
import threading
import time
from collections.abc import Callable
from pathlib import Path

import yaml

# Every watch fails at the same moment, and one look serves them all.
_LOOK_AGAIN_SECONDS = 1


def use_node_address(kubeconfig: Path, address: str) -> None:
    """Rootful Podman forwards no port into an internal network, but its bridge is on this host."""
    settings = yaml.safe_load(kubeconfig.read_text())
    settings["clusters"][0]["cluster"]["server"] = f"https://{address}:6443"
    kubeconfig.write_text(yaml.safe_dump(settings))


def bridge_address(node_address: str) -> str | None:
    """This host's address on a node's network. A socket bound to it cannot be opened once that network is gone."""
    try:
        if ipaddress.ip_address(node_address).is_loopback:
            return None
    except ValueError:  # a name
        return None
    return str(ipaddress.ip_network(f"{node_address}/24", strict=False)[1])


def is_on_this_host(node_address: str) -> bool:
    bridge = bridge_address(node_address)
    if bridge is None:
        return False
    with socket.socket() as probe:
        try:
            probe.bind((bridge, 0))  # sends nothing
        except OSError:
            return False
    return True


class Presence:
    """Whether the node is still there. After a connection fails, that is asked before the next one is made."""

    def __init__(self, ask_why_gone: Callable[[], str | None] = lambda: None) -> None:
        self._ask_why_gone = ask_why_gone
        self._gone: str | None = None
        self._in_doubt = False
        self._next_look = 0.0
        self._looking = threading.Lock()

    def mark_gone(self, why: str) -> None:
        self._gone = self._gone or why

    def doubt(self) -> None:
        self._in_doubt = True

    def why_gone(self) -> str | None:
        with self._looking:
            if self._in_doubt and not self._gone and time.monotonic() >= self._next_look:
                self._in_doubt = False
                if why := self._ask_why_gone():
                    self.mark_gone(why)
                self._next_look = time.monotonic() + _LOOK_AGAIN_SECONDS
        return self._gone
