"""A running cluster."""

import shlex
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import tomli

from hookrace.cluster.api import Api
from hookrace.cluster.endpoint import Presence
from hookrace.cluster.records import Record
from hookrace.cluster.transport import HttpTransport, Transport
from hookrace.core.errors import MachineError
from hookrace.core.kube import dig
from hookrace.machine.engine import Engine

_NODE_LOGS = """
echo '--- kubelet and containerd'; journalctl --no-pager -n 300 -u kubelet -u containerd
for log in /var/log/containers/*_kube-system_*.log; do echo "--- $log"; tail -n 500 "$log"; done
true  # even if there is none yet
"""


def load_image(engine: Engine, nodes: list[str], archive: Path, name: str = "") -> None:
    """`name` is given to it beside any that the archive has."""
    naming = f"--index-name {shlex.quote(name)}" if name else ""
    for node in nodes:
        snapshotter = shlex.quote(snapshotter_in(engine.execute(node, "containerd config dump")))
        engine.execute(
            node, f"ctr -n k8s.io images import --snapshotter={snapshotter} {naming} -", archive, timeout=600
        )


def snapshotter_in(config: str) -> str:
    """The one that pods use. On ZFS and rootless hosts, kind's nodes have another than ctr's default."""
    plugins = tomli.loads(config).get("plugins")
    since_version_2 = dig(plugins, "io.containerd.cri.v1.images", "snapshotter")
    return str(since_version_2 or dig(plugins, "io.containerd.grpc.v1.cri", "containerd", "snapshotter") or "overlayfs")


def node_states(engine: Engine, nodes: list[str]) -> dict[str, str]:
    return {node: engine.state_of(node) for node in nodes}


def node_logs(engine: Engine, nodes: list[str], timeout: float = 5) -> dict[str, str]:
    """Whatever can still be had, also from a node that has died."""
    logs = {}
    for node in nodes:
        with suppress(MachineError):
            logs[f"node/{node}-state.log"] = engine.run("inspect", "-f", "{{json .State}}", node, timeout=timeout)
        with suppress(MachineError):
            logs[f"node/{node}-console.log"] = engine.logs(node, timeout)
        with suppress(MachineError):
            logs[f"node/{node}-services.log"] = engine.run("exec", node, "sh", "-c", _NODE_LOGS, timeout=timeout)
    return logs


class Cluster:
    def __init__(self, record: Record, engine: Engine, hold: BinaryIO, transport: Transport | None = None) -> None:
        self.record, self.engine, self._hold = record, engine, hold
        self.control_plane, *self.workers = record.nodes
        self.lost: set[str] = set()  # the workers that a scenario has killed
        self._presence = Presence(self._why_control_plane_is_gone)
        self.api = Api(transport or HttpTransport(record.kubeconfig), self._presence)

    def load_image(self, archive: Path, name: str = "") -> None:
        load_image(self.engine, self.record.nodes, archive, name)

    def kill(self, worker: str) -> None:
        self.lost.add(worker)
        self.engine.run("kill", worker)

    def node_logs(self) -> dict[str, str]:
        return node_logs(self.engine, self.record.nodes)

    def node_problem(self, *, pause_counts: bool = True) -> str | None:
        """Which node is paused or gone, by one quick engine command for each.

        Once the control plane is seen to be gone, `api` never connects again.
        """
        for node in (each for each in self.record.nodes if each not in self.lost):
            state = self._state_of(node)
            if state == "gone" and node == self.control_plane:
                self._presence.mark_gone(_describe(node, state))
            if state == "gone" or (state == "paused" and pause_counts):
                return _describe(node, state)
        return None

    def release(self) -> None:
        """Let go of the cluster and leave it running."""
        self._hold.close()

    def remove(self) -> None:
        self._presence.mark_gone(f"the cluster {self.record.name} has been removed")
        self.record.remove()
        self.release()

    def _why_control_plane_is_gone(self) -> str | None:
        state = self._state_of(self.control_plane)
        if state == "gone":
            return _describe(self.control_plane, state)
        return None

    def _state_of(self, node: str) -> str | None:
        try:
            return self.engine.state_of(node)
        except MachineError:  # a busy engine says nothing about the node
            return None


def _describe(node: str, state: str) -> str:
    return f"the node {node} is {state}"
