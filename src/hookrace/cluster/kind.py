"""Creates a cluster through pytest-kind's KindCluster.

KindCluster uses the process's environment and working directory and has no time limit, so it runs in a child.
"""

import os
import shlex
import signal
import sys
import threading
import time
from pathlib import Path

from hookrace.machine import shell
from hookrace.machine.engine import Engine

CREATE_SECONDS = 300
_BOOTED = "booted"


def create(engine: Engine, folder: Path, image: str, config: Path, kind: Path, kubectl: Path) -> None:
    command: shell.Command = [sys.executable, "-m", __name__, str(os.getpid()), image, config, kind, kubectl]
    shell.run(command, env=environment(engine, folder), cwd=folder, timeout=CREATE_SECONDS)


def nodes_have_booted(folder: Path) -> bool:
    return (folder / _BOOTED).exists()


def environment(engine: Engine, folder: Path) -> dict[str, str]:
    env = engine.kind_env(network=folder.name)
    return env | {"PATH": f"{_engine_shim(engine, folder)}{os.pathsep}{env.get('PATH', os.defpath)}"}


def _engine_shim(engine: Engine, folder: Path) -> Path:
    """Notes when kind first runs kubeadm, and replaces a missing /lib/modules.

    kind always mounts that folder. Without it Podman fails, and Docker would create it on the host.
    """
    shim = folder / "bin" / engine.name
    shim.parent.mkdir(exist_ok=True)
    stand_in = "/lib/modules" if sys.platform != "linux" or Path("/lib/modules").is_dir() else str(shim.parent)
    shim.write_text(
        "#!/bin/sh\nfor word; do\n  shift\n"
        f'  [ "$word" = /lib/modules:/lib/modules:ro ] && word={shlex.quote(stand_in)}:/lib/modules:ro\n'
        f'  [ "$word" = kubeadm ] && : >{shlex.quote(str(folder / _BOOTED))}\n'
        f'  set -- "$@" "$word"\ndone\nexec {shlex.quote(str(engine.program))} "$@"\n'
    )
    shim.chmod(0o755)
    return shim.parent


def _die_with(parent: int) -> None:
    # Otherwise kind would go on creating containers for a run that was killed.
    while os.getppid() == parent:
        time.sleep(0.1)
    os.killpg(0, signal.SIGKILL)


def _create_here(parent: str, image: str, config: str, kind: str, kubectl: str) -> None:
    from subprocess import CalledProcessError

    from pytest_kind import KindCluster

    threading.Thread(target=_die_with, args=(int(parent),), daemon=True).start()
    folder = Path.cwd()
    cluster = KindCluster(folder.name, folder / "kubeconfig", image, kind_path=Path(kind), kubectl_path=Path(kubectl))
    try:
        cluster.create(config)
    except CalledProcessError as failure:
        sys.exit(failure.returncode)  # kind has said why


if __name__ == "__main__":
    _create_here(*sys.argv[1:])
