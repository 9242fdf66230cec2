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
# What kind finds on PATH as the engine.
_SHIM = """#!/bin/sh
# kind asks this three times, and Podman is slow to answer.
if [ "$*" = "info --format json" ]; then
  [ -s {info} ] || {{ {engine} "$@" >{info}.$$ && mv {info}.$$ {info}; }} || exit
  exec cat {info}
fi
for word; do
  shift
  # Where this folder is missing Podman fails, and Docker would create it on the host.
  [ "$word" = /lib/modules:/lib/modules:ro ] && word={modules}:/lib/modules:ro
  [ "$word" = kubeadm ] && : >{booted}
  set -- "$@" "$word"
done
exec {engine} "$@"
"""


def create(engine: Engine, folder: Path, image: str, config: Path, kind: Path, kubectl: Path) -> None:
    command: shell.Command = [sys.executable, "-m", __name__, str(os.getpid()), image, config, kind, kubectl]
    shell.run(command, env=environment(engine, folder), cwd=folder, timeout=CREATE_SECONDS)


def nodes_have_booted(folder: Path) -> bool:
    return (folder / _BOOTED).exists()


def environment(engine: Engine, folder: Path) -> dict[str, str]:
    env = engine.kind_env(network=folder.name)
    return env | {"PATH": f"{_engine_shim(engine, folder)}{os.pathsep}{env.get('PATH', os.defpath)}"}


def _engine_shim(engine: Engine, folder: Path) -> Path:
    shim = folder / "bin" / engine.name
    shim.parent.mkdir(exist_ok=True)
    modules = "/lib/modules" if sys.platform != "linux" or Path("/lib/modules").is_dir() else shim.parent
    paths = {"engine": engine.program, "modules": modules, "info": folder / "info", "booted": folder / _BOOTED}
    shim.write_text(_SHIM.format_map({name: shlex.quote(str(path)) for name, path in paths.items()}))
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
