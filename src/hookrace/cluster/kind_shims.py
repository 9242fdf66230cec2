"""Writes "shims": shell scripts that wrap kind and the container engine to change what kind has no setting for."""

import shlex
import sys
from pathlib import Path

from hookrace.cluster import kind_config
from hookrace.machine import local_image_recipe, proxies
from hookrace.machine.engine import Engine

BOOTED_MARKER = "booted"  # The engine's shim creates this file in the cluster's folder when the nodes have booted.

# kind finds this script on PATH under the name of the container engine.
_ENGINE_SHIM = """#!/bin/sh
remembered() {{
  folder=$1 && shift && key=$(echo "$*" | cksum) && answer=$folder/answer-${{key%% *}} || exit
  [ -s "$answer" ] || {{ {engine} "$@" >"$answer.$$" && mv "$answer.$$" "$answer"; }} || exit
  cat "$answer"
}}
case "$*" in
  # kind runs these commands many times and the engine is slow, so their output is cached.
  --version | "info "*) remembered {engine_cache} "$@"; exit ;;
  "ps -a --filter label="* | "inspect "*io.x-k8s.kind.role* | "exec "*" cat /kind/version")
    remembered {folder} "$@"; exit ;;
  # Skip these commands: the node has no taint to remove, and no load balancer reads the label.
  "exec "*" kubectl "*" taint nodes --all "* | "exec "*" kubectl "*" label nodes --all "*) exit 0 ;;
  # The official image would add a storage provisioner, whose pod a webhook would see as if it were the user's.
  "exec "*" cat /kind/manifests/default-storage.yaml") exec cat {storage_class} ;;
  # The control plane's files are copied and not mounted, because the engine's daemon may not see the cache.
  "exec --privileged "*" kubeadm init "*)
    [ ! -e {node_files} ] || "$0" exec --privileged -i "$3" tar -x -C / <{node_files} || exit ;;
esac
for word; do
  shift
  # If the host has no /lib/modules, Podman would fail and Docker would create the folder.
  [ "$word" = /lib/modules:/lib/modules:ro ] && word={modules}:/lib/modules:ro
  # Never restart a node, because a restarted node has lost the firewall rules that isolate it.
  case "$word" in --restart=*) word=--restart=no ;; esac
  # From 0.33, kind passes on the proxies of Docker's config.json, and their passwords with them.
  case "$word" in {proxy_assignments}) word=${{word%%=*}}= ;; esac
  # kind runs kubeadm only once the nodes have booted.
  [ "$word" = kubeadm ] && : >{booted_marker}
  set -- "$@" "$word"
done
# Clear the proxy variables. Docker would set them from its config.json, and a node with an unreachable proxy never
# boots.
[ "$1" = run ] && shift && set -- run {no_proxies} "$@"
# runc enters a container much faster than Podman does.
if [ -n {runc} ] && [ "$1 $2" = "exec --privileged" ]; then
  shift 2 && {{ [ "$1" != -i ] || shift; }}
  id=$(remembered {folder} container inspect -f '{{{{.Id}}}}' "$1") && shift && exec {runc_exec} "$id" "$@"
  exit 1
fi
exec {engine} "$@"
"""
# KindCluster runs this script in place of kind.
_KIND_SHIM = """#!/bin/sh
# Report no existing clusters, because the name is always new. With Podman 6, the real command fails
# (kubernetes-sigs/kind#4201).
[ "$*" = "get clusters" ] && exit 0
# --retain keeps the nodes after a failure, so that their logs can be saved.
exec {kind} "$@" --retain
"""


def write_engine_shim(engine: Engine, folder: Path) -> Path:
    """Write the container engine's shim into a cluster's folder, and return its path."""
    shim = folder / "bin" / engine.name
    shim.parent.mkdir(exist_ok=True)
    lacks_modules = sys.platform == "linux" and not Path("/lib/modules").is_dir()
    paths: dict[str, str | Path] = {
        "engine": engine.program,
        "modules": shim.parent if lacks_modules else "/lib/modules",
        "folder": folder,
        "booted_marker": folder / BOOTED_MARKER,
        "storage_class": local_image_recipe.STORAGE_CLASS,
        "node_files": folder / kind_config.NODE_FILES,
        "runc": engine.runc or "",
        "engine_cache": engine.info_cache or folder,
    }
    quoted_paths = {name: shlex.quote(str(path)) for name, path in paths.items()}
    no_proxies = " ".join(f"--env={name}=" for name in proxies.VARIABLES)
    proxy_assignments = " | ".join(f"{name}=*" for name in proxies.VARIABLES)
    script = _ENGINE_SHIM.format(
        no_proxies=no_proxies,
        proxy_assignments=proxy_assignments,
        runc_exec=shlex.join(engine.runc_exec),
        **quoted_paths,
    )
    return _write_script(shim, script)


def write_kind_shim(kind: Path, folder: Path) -> Path:
    """Write kind's shim into a cluster's folder, and return its path."""
    return _write_script(folder / "kind", _KIND_SHIM.format(kind=shlex.quote(str(kind))))


def _write_script(path: Path, text: str) -> Path:
    path.write_text(text)
    path.chmod(0o755)
    return path
