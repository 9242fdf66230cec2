"""Creates a cluster through pytest-kind's KindCluster.

KindCluster uses the process's environment and working directory and has no time limit, so it runs in a child.
"""

import os
import shlex
import signal
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

from hookrace.machine import proxies, shell
from hookrace.machine.engine import Engine

# Enough for an emulated machine. A boot that cannot succeed is ended long before.
CREATE_SECONDS = 900
_BOOTED = "booted"
# What kind finds on PATH as the engine.
_SHIM = """#!/bin/sh
remembered() {{
  folder=$1 && shift && key=$(echo "$*" | cksum) && answer=$folder/answer-${{key%% *}} || exit
  [ -s "$answer" ] || {{ {engine} "$@" >"$answer.$$" && mv "$answer.$$" "$answer"; }} || exit
  cat "$answer"
}}
case "$*" in
  # kind asks each of these again and again, and an engine is slow to answer.
  --version | "info "*) remembered {about_itself} "$@"; exit ;;
  "ps -a --filter label="* | "inspect "*io.x-k8s.kind.role* | "exec "*" cat /kind/version")
    remembered {folder} "$@"; exit ;;
  # The node has no taint, and no load balancer reads its label.
  "exec "*" kubectl "*" taint nodes --all "* | "exec "*" kubectl "*" label nodes --all "*) exit 0 ;;
esac
for word; do
  shift
  # Where this folder is missing Podman fails, and Docker would create it on the host.
  [ "$word" = /lib/modules:/lib/modules:ro ] && word={modules}:/lib/modules:ro
  # A node that restarted would have lost its seal.
  case "$word" in --restart=*) word=--restart=no ;; esac
  [ "$word" = kubeadm ] && : >{booted}
  set -- "$@" "$word"
done
# Docker would fill these in from its config.json, and behind a proxy that it cannot reach a node never boots.
[ "$1" = run ] && shift && set -- run {no_proxies} "$@"
if [ -n {runtime} ] && [ "$1 $2" = "exec --privileged" ]; then
  shift 2 && {{ [ "$1" != -i ] || shift; }}
  id=$(remembered {folder} container inspect -f '{{{{.Id}}}}' "$1") && shift && exec {runtime} exec "$id" "$@"
  exit 1
fi
exec {engine} "$@"
"""
# What KindCluster runs as kind.
_KIND_SHIM = """#!/bin/sh
# The cluster's name is new, so no list is needed. With Podman 6, kind fails to make one (kubernetes-sigs/kind#4201).
[ "$*" = "get clusters" ] && exit 0
# After a failure the nodes must stay, until their logs have been saved.
exec {kind} "$@" --retain
"""


def create(
    engine: Engine,
    folder: Path,
    image: str,
    config: Path,
    kind: Path,
    kubectl: Path,
    check_nodes: Callable[[], None] = lambda: None,
) -> None:
    """`check_nodes` is called again and again once the nodes have booted, and ends kind by raising."""

    def check() -> None:
        if nodes_have_booted(folder):
            check_nodes()

    shim = _write_script(folder / "kind", _KIND_SHIM.format(kind=shlex.quote(str(kind))))
    command: shell.Command = [sys.executable, "-m", __name__, str(os.getpid()), image, config, shim, kubectl]
    shell.run(command, env=environment(engine, folder), cwd=folder, timeout=CREATE_SECONDS, meanwhile=check)


def nodes_have_booted(folder: Path) -> bool:
    return (folder / _BOOTED).exists()


def environment(engine: Engine, folder: Path) -> dict[str, str]:
    env = engine.kind_env(network=folder.name)
    return env | {"PATH": f"{_engine_shim(engine, folder)}{os.pathsep}{env.get('PATH', os.defpath)}"}


def _engine_shim(engine: Engine, folder: Path) -> Path:
    shim = folder / "bin" / engine.name
    shim.parent.mkdir(exist_ok=True)
    modules = "/lib/modules" if sys.platform != "linux" or Path("/lib/modules").is_dir() else shim.parent
    paths: dict[str, str | Path] = {
        "engine": engine.program,
        "modules": modules,
        "folder": folder,
        "booted": folder / _BOOTED,
    }
    paths |= {"runtime": engine.runtime or "", "about_itself": engine.until_a_reboot or folder}
    words = {name: shlex.quote(str(path)) for name, path in paths.items()}
    no_proxies = " ".join(f"--env={name}=" for name in proxies.VARIABLES)
    return _write_script(shim, _SHIM.format(no_proxies=no_proxies, **words)).parent


def _write_script(path: Path, text: str) -> Path:
    path.write_text(text)
    path.chmod(0o755)
    return path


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
