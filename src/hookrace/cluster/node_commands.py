"""Commands on a cluster's nodes that go through the container engine, and so need no API server."""

import shlex
from contextlib import suppress
from pathlib import Path

import tomli

from hookrace.core.errors import MachineError
from hookrace.core.kube import dig
from hookrace.machine.engine import Engine

_PRINT_SERVICE_LOGS = """
echo '--- kubelet and containerd'; journalctl --no-pager -n 300 -u kubelet -u containerd
for log in /var/log/containers/*_kube-system_*.log; do echo "--- $log"; tail -n 500 "$log"; done
true  # succeed even if there are no container logs yet
"""


def load_image(engine: Engine, nodes: list[str], archive: Path, name: str = "") -> None:
    """Import an image archive into each node's containerd. `name` is added to the image names in the archive."""
    name_flag = f"--index-name {shlex.quote(name)}" if name else ""
    for node in nodes:
        snapshotter = shlex.quote(_snapshotter_of_pods(engine, node))
        script = f"ctr -n k8s.io images import --snapshotter={snapshotter} {name_flag} -"
        engine.execute(node, script, archive, timeout=600)


def collect_logs(engine: Engine, nodes: list[str], timeout: float = 5) -> dict[str, str]:
    """Map file names to the logs that can still be read. Some logs are available even for a node that has died."""
    logs = {}
    for node in nodes:
        with suppress(MachineError):
            logs[f"node/{node}-state.log"] = engine.run("inspect", "-f", "{{json .State}}", node, timeout=timeout)
        with suppress(MachineError):
            logs[f"node/{node}-console.log"] = engine.logs(node, timeout)
        with suppress(MachineError):
            services = engine.run("exec", node, "sh", "-c", _PRINT_SERVICE_LOGS, timeout=timeout)
            logs[f"node/{node}-services.log"] = services
    return logs


def _snapshotter_of_pods(engine: Engine, node: str) -> str:
    """Return the containerd snapshotter that the node uses for pods.

    On ZFS or rootless hosts it is not ctr's default.
    """
    plugins = tomli.loads(engine.execute(node, "containerd config dump")).get("plugins")
    in_containerd_2 = dig(plugins, "io.containerd.cri.v1.images", "snapshotter")
    in_containerd_1 = dig(plugins, "io.containerd.grpc.v1.cri", "containerd", "snapshotter")
    return str(in_containerd_2 or in_containerd_1 or "overlayfs")
