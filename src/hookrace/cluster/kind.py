"""Runs `kind create cluster` through pytest-kind's KindCluster.

KindCluster uses the process's environment and working directory, and has no time limit. It therefore runs in a child
process, whose main module is this file.
"""

import os
import signal
import sys
import threading
import time
from contextlib import AbstractContextManager
from pathlib import Path
from subprocess import CalledProcessError

from hookrace.cluster import kind_shims
from hookrace.machine import shell
from hookrace.machine.engine import Engine

# This limit is long enough for an emulated CPU. CrashLoopDetector aborts a failing boot much earlier.
CREATE_SECONDS = 900


def creating_cluster(
    engine: Engine, folder: Path, *, image: str, config: Path, kind: Path, kubectl: Path
) -> AbstractContextManager[shell.Process]:
    """Start kind for the cluster that is named after `folder`. The caller waits for the process."""
    shim = kind_shims.write_kind_shim(kind, folder)
    command: shell.CommandLine = [sys.executable, "-m", __name__, str(os.getpid()), image, config, shim, kubectl]
    return shell.running(command, env=environment(engine, folder), cwd=folder, timeout=CREATE_SECONDS)


def nodes_have_booted(folder: Path) -> bool:
    """Return True once kind has started kubeadm, which it does only after the nodes have booted."""
    return (folder / kind_shims.BOOTED_MARKER).exists()


def environment(engine: Engine, folder: Path) -> dict[str, str]:
    """Return the environment that makes kind use the engine's wrapper script (shim) and the cluster's own network."""
    # kind would copy the proxy variables into the nodes, which are isolated and cannot reach a proxy.
    env = shell.without_proxies(engine.env)
    env.pop("KUBECONFIG", None)
    shim = kind_shims.write_engine_shim(engine, folder)
    return env | {
        "KIND_EXPERIMENTAL_PROVIDER": engine.name,
        f"KIND_EXPERIMENTAL_{engine.name.upper()}_NETWORK": folder.name,
        "PATH": f"{shim.parent}{os.pathsep}{env.get('PATH', os.defpath)}",
    }


def _child_main(parent_pid: str, image: str, config: str, kind: str, kubectl: str) -> None:
    from pytest_kind import KindCluster  # Only the child process needs this import.

    threading.Thread(target=_die_with_parent, args=(int(parent_pid),), daemon=True).start()
    folder = Path.cwd()
    cluster = KindCluster(folder.name, folder / "kubeconfig", image, kind_path=Path(kind), kubectl_path=Path(kubectl))
    try:
        cluster.create(config)
    except CalledProcessError as failure:
        sys.exit(failure.returncode)  # kind has already printed the error.


def _die_with_parent(parent_pid: int) -> None:
    """Kill this process group when the parent dies. Otherwise, kind would keep creating containers for a dead run."""
    while os.getppid() == parent_pid:
        time.sleep(0.1)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    _child_main(*sys.argv[1:])
