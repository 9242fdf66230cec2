"""A node of a cluster that a scenario has to itself."""

from hookrace.cluster.cluster import Cluster
from hookrace.driver.waiter import Waiter


class Node:
    """One of `lab.nodes`."""

    def __init__(self, cluster: Cluster, waiter: Waiter, name: str) -> None:
        self._cluster = cluster
        self._waiter = waiter
        self.name = name

    def run(self, script: str, stdin: bytes | None = None) -> str:
        """Run a shell script on the node as root, and return its output."""
        with self._waiter.blocking_call(has_own_timeout=True):
            return self._cluster.engine.execute(self.name, script, stdin)
