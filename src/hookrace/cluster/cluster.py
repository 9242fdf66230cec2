"""A running cluster."""

from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from hookrace.cluster.api import Api
from hookrace.cluster.records import Record
from hookrace.errors import MachineError
from hookrace.machine.engine import Engine

_NODE_LOGS = """
echo '--- kubelet and containerd'; journalctl --no-pager -n 300 -u kubelet -u containerd
for log in /var/log/containers/*_kube-system_*.log; do echo "--- $log"; tail -n 100 "$log"; done
"""


def load_image(engine: Engine, nodes: list[str], archive: Path) -> None:
    for node in nodes:
        engine.execute(node, "ctr -n k8s.io images import -", archive, timeout=600)


class Cluster:
    def __init__(self, record: Record, engine: Engine, hold: BinaryIO) -> None:
        self.record, self.engine, self._hold = record, engine, hold
        self.control_plane, *self.workers = record.nodes
        self.api = Api(record.kubeconfig)

    def load_image(self, archive: Path) -> None:
        load_image(self.engine, self.record.nodes, archive)

    def node_logs(self) -> dict[str, str]:
        """Whatever can still be had, also from a node that has died."""
        logs = {}
        for node in self.record.nodes:
            sources = {
                "state": ("inspect", "-f", "{{json .State}}", node),
                "console": ("logs", "--tail", "200", node),
                "services": ("exec", node, "sh", "-c", _NODE_LOGS),
            }
            for name, command in sources.items():
                with suppress(MachineError):
                    logs[f"node/{node}-{name}.log"] = self.engine.run(*command, timeout=5)
        return logs

    def release(self) -> None:
        """Let go of the cluster and leave it running."""
        self._hold.close()

    def remove(self) -> None:
        self.record.remove()
        self.release()
