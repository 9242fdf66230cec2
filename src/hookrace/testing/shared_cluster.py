"""What the `hookrace_cluster` fixture gives a test."""

import os
from dataclasses import dataclass
from pathlib import Path

from hookrace.machine import shell


@dataclass(frozen=True)
class SharedCluster:
    """The kind cluster that the variants of a pytest run share."""

    name: str
    kubeconfig: Path
    kubectl_path: Path

    def kubectl(self, *args: str, stdin: str = "") -> str:
        """Run kubectl on the cluster and return its output. A failure raises HookraceError with kubectl's message."""
        env = shell.without_proxies(os.environ)
        options = ["--kubeconfig", str(self.kubeconfig), "--cache-dir", str(self.kubeconfig.with_name("kubectl"))]
        return shell.run([self.kubectl_path, *options, *args], env=env, stdin=stdin.encode())
