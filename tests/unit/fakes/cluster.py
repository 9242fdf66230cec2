"""A real `Cluster` whose API server and container engine are in memory.

cluster = FakeCluster(tmp_path, deployment, workers=1)
cluster.server.fail("create", "Pod", code=403)       # see unit.fakes.api
cluster.engine.on("crictl ps", "abc123")             # what a command that contains these words prints
code_under_test(cluster)
assert cluster.engine.ran("iptables")
"""

import io
import itertools
from collections.abc import Callable
from pathlib import Path

from unit.fakes.api import FakeApiServer

from hookrace.cluster.cluster import Cluster
from hookrace.cluster.records import ClusterRecord
from hookrace.core.kube import Object

_SERIAL = itertools.count(1)


class FakeEngine:
    """Logs each command in `commands`, as one line, and prints what the newest matching `on` says."""

    choice = "docker"
    name = "docker"

    def __init__(self) -> None:
        self.commands: list[str] = []
        self.stdin: list[bytes | Path | None] = []  # one entry for each command
        self.states: dict[str, str] = {}  # A container is running unless it is "paused" or "gone" here.
        self._outputs: list[tuple[str, str | Exception | Callable[[str], str | None]]] = []

    def on(self, words: str, output: str | Exception | Callable[[str], str | None] = "") -> None:
        """Print `output` for commands that contain `words`. An exception is raised; a function gets the command."""
        self._outputs.insert(0, (words, output))

    def ran(self, words: str) -> list[str]:
        return [command for command in self.commands if words in command]

    def run(self, *args, stdin=None, **options) -> str:
        command = " ".join(str(arg) for arg in args)
        self.commands.append(command)
        self.stdin.append(stdin)
        if args[0] == "kill":
            self.states[args[-1]] = "gone"
        output = next((output for words, output in self._outputs if words in command), "")
        if isinstance(output, Exception):
            raise output
        return (output(command) or "") if callable(output) else output

    def execute(self, container: str, script: str, stdin=None, timeout=None) -> str:
        return self.run("exec", container, script, stdin=stdin)

    def state_of(self, container: str) -> str:
        return self.states.get(container, "running")

    def logs(self, container: str, timeout=None) -> str:
        return self.run("logs", container)


class _FakeRecord(ClusterRecord):
    """Keeps its files in the test's folder, and has no containers to remove."""

    root: Path
    removed: bool = False

    @property
    def folder(self) -> Path:
        return self.root / self.name

    def remove(self) -> None:
        self.removed = True


class FakeCluster(Cluster):
    """A cluster with Ready nodes and the given objects. `record.removed` says whether it has been removed."""

    engine: FakeEngine

    def __init__(self, folder: Path, *objects: Object, workers: int = 0) -> None:
        record = _FakeRecord(name=f"hookrace-{next(_SERIAL):08x}", engine="docker", workers=workers, root=folder)
        record.folder.mkdir(parents=True)
        self.server = FakeApiServer(*[_ready_node(name) for name in record.nodes], *objects)
        super().__init__(record, FakeEngine(), io.BytesIO(), self.server)


def _ready_node(name: str) -> Object:
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}},
        "spec": {},
        "status": {"conditions": [{"type": "Ready", "status": "True"}], "nodeInfo": {"architecture": "amd64"}},
    }
