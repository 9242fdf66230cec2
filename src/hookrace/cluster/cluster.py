"""The Cluster class, which gives access to a running cluster."""

from pathlib import Path
from typing import BinaryIO

from hookrace.cluster import node_commands
from hookrace.cluster.api import Api
from hookrace.cluster.liveness import ControlPlaneLiveness
from hookrace.cluster.records import ClusterRecord
from hookrace.cluster.transport import HttpTransport, Transport
from hookrace.core.errors import MachineError
from hookrace.core.kube import dig, reference
from hookrace.machine.engine import Engine


class Cluster:
    """A running cluster: its API client, and the container engine that runs its nodes."""

    def __init__(
        self, record: ClusterRecord, engine: Engine, hold: BinaryIO, transport: Transport | None = None
    ) -> None:
        """`hold` is the file from `record.lock_as_in_use()`. While it is open, no other run removes the cluster."""
        self.record = record
        self.engine = engine
        self.control_plane, *self.workers = record.nodes
        self.killed_workers: set[str] = set()  # the names of the worker nodes that a scenario has killed on purpose
        self._hold = hold
        self._liveness = ControlPlaneLiveness(self._why_control_plane_is_gone)
        self.api = Api(transport or HttpTransport(record.kubeconfig), self._liveness)

    def load_image(self, archive: Path, name: str = "") -> None:
        node_commands.load_image(self.engine, self.record.nodes, archive, name)

    def node_architecture(self) -> str:
        node = self.api.get(reference("v1", "Node", self.control_plane))
        return str(dig(node, "status", "nodeInfo", "architecture"))

    def kill_worker(self, worker: str) -> None:
        """Kill a worker's container on purpose, so that its absence is not reported as a failure of the machine."""
        self.killed_workers.add(worker)
        self.engine.run("kill", worker)

    def node_logs(self) -> dict[str, str]:
        return node_commands.collect_logs(self.engine, self.record.nodes)

    def node_problem(self, *, include_paused: bool = True) -> str | None:
        """Describe the first node whose container is gone or, if `include_paused`, paused. Return None otherwise.

        If the control plane node is gone, `api` refuses all further connections.
        """
        for node in self.record.nodes:
            if node in self.killed_workers:
                continue
            state = self._state_of(node)
            if state == "gone" and node == self.control_plane:
                self._liveness.mark_gone(_describe(node, state))
            if state == "gone" or (state == "paused" and include_paused):
                return _describe(node, state)
        return None

    def stop_using(self) -> None:
        """Stop using the cluster, and leave it running."""
        self._hold.close()

    def remove(self) -> None:
        self._liveness.mark_gone(f"the cluster {self.record.name} has been removed")
        self.record.remove()
        self.stop_using()

    def _why_control_plane_is_gone(self) -> str | None:
        if self._state_of(self.control_plane) == "gone":
            return _describe(self.control_plane, "gone")
        return None

    def _state_of(self, node: str) -> str | None:
        try:
            return self.engine.state_of(node)
        except MachineError:  # The engine may only be busy, so the node's state is unknown.
            return None


def _describe(node: str, state: str) -> str:
    return f"the node {node} is {state}"
