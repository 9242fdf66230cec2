"""A node of a cluster that a scenario has to itself."""

from hookrace.driver.state import LabState


class Node:
    def __init__(self, state: LabState, name: str) -> None:
        self._state, self.name = state, name

    def run(self, script: str, stdin: bytes | None = None) -> str:
        """Run a shell script on the node as root, and return its output."""
        with self._state.busy(timed=True):
            return self._state.cluster.engine.execute(self.name, script, stdin)
