"""Runs pytest as most users do: not as root, under Docker, behind a proxy, on a node like the official one.

The daemon is a private one, in namespaces of its own that reach no network. Starting it needs root. DOCKER_SETUP in the
environment chooses one of `_SETUPS`.
"""

import json
import os
import shutil
import stat
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import official_like_node
import staging

from hookrace.core.errors import MachineError
from hookrace.core.polling import poll
from hookrace.machine import cache, engine, pins, pod_image, private_podman, shell

_INSIDE = "--inside"
_USER = 65534  # nobody
# Docker asks a resolver on loopback from the host's side, as it does systemd-resolved. The seal's test listens here.
_RESOLVER = "127.0.0.53"
_PROXY = "http://127.0.0.1:9"  # nothing listens there


class Setup(NamedTuple):
    has_containerd_image_store: bool
    has_newer_kind: bool  # Debian's kind, in place of the one that hookrace pins


_SETUPS = {
    "github": Setup(has_containerd_image_store=False, has_newer_kind=False),  # as on GitHub's ubuntu-24.04
    "desktop": Setup(has_containerd_image_store=True, has_newer_kind=True),  # as with Docker Desktop and Homebrew
}


def chosen_setup() -> Setup:
    name = os.environ.get("DOCKER_SETUP", "github")
    if name not in _SETUPS:
        raise MachineError(f"DOCKER_SETUP={name} is not a setup. Accepted: {', '.join(_SETUPS)}.")
    return _SETUPS[name]


def unpack_docker(folder: Path) -> None:
    """Unpack Docker, kind, iptables and an image registry."""
    staging.unpack_debian(["docker", "control-plane", "registry"], folder)
    libraries = folder / "usr/lib/x86_64-linux-gnu"
    for path in libraries.glob("*.so*"):  # keep using the host's C library
        if not path.name.startswith(("libip", "libmnl", "libnf", "libxtables", "libnetfilter")):
            path.unlink()


def isolate(scratch: Path, out: Path) -> None:
    shell.run(["sh", "-ec", "ip link set lo up; mount -t tmpfs tmpfs /run"])
    Path("/proc/sys/net/ipv4/ip_unprivileged_port_start").write_text("53")
    (scratch / "resolv.conf").write_text(f"nameserver {_RESOLVER}\n")
    resolv_conf = Path("/etc/resolv.conf").resolve()
    if resolv_conf.is_relative_to("/run"):  # the new, empty one
        resolv_conf.parent.mkdir(parents=True, exist_ok=True)
        resolv_conf.touch()
    shell.run(["mount", "--bind", scratch / "resolv.conf", resolv_conf])
    make_reachable([Path(sys.base_prefix), Path(sys.prefix), Path.cwd(), cache.root(), out, scratch])
    shell.run(["mount", "--bind", scratch / "home/out", out])


def make_reachable(folders: list[Path]) -> None:
    """Let the user reach folders below a closed one, such as /root. Only this mount namespace sees the change."""
    handles = {folder.resolve(): os.open(folder, os.O_PATH) for folder in folders}
    for folder, handle in sorted(handles.items()):
        for parent in reversed(folder.parents):
            if parent.exists() and not parent.stat().st_mode & stat.S_IXOTH:
                shell.run(["mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", parent])
        if not folder.exists():
            folder.mkdir(parents=True)
            shell.run(["mount", "--no-canonicalize", "--rbind", f"/proc/{os.getpid()}/fd/{handle}", folder])
    os.chdir(Path.cwd())


def start_daemon(scratch: Path, root: Path) -> subprocess.Popen[bytes]:
    libraries, programs = root / "usr/lib/x86_64-linux-gnu", scratch / "bin"
    programs.mkdir()
    (programs / "runc").symlink_to(private_podman.runc(private_podman.packages()))
    for name in ("iptables", "ip6tables"):
        (programs / name).symlink_to(root / "usr/sbin/xtables-nft-multi")
    os.environ.update(
        PATH=os.pathsep.join(map(str, [programs, root / "usr/bin", root / "usr/sbin", os.environ["PATH"]])),
        DOCKER_HOST=f"unix://{scratch}/docker.sock",
        DOCKER_CONFIG=str(scratch / "home/.docker"),
        HOOKRACE_ENGINE="docker",
        HOOKRACE_TEST_REGISTRY=str(root / "usr/bin/docker-registry"),
    )
    features = {"containerd-snapshotter": chosen_setup().has_containerd_image_store}
    (scratch / "daemon.json").write_text(json.dumps({"group": str(_USER), "features": features}))
    flags = {"data-root": "data", "exec-root": "exec", "pidfile": "pid", "config-file": "daemon.json"}
    command = [
        "dockerd",
        "-H",
        os.environ["DOCKER_HOST"],
        *(f"--{flag}={scratch / name}" for flag, name in flags.items()),
    ]
    env = os.environ | {"LD_LIBRARY_PATH": str(libraries), "XTABLES_LIBDIR": str(libraries / "xtables")}
    with (scratch / "dockerd.log").open("wb") as log:
        return subprocess.Popen(command, env=env, stdout=log, stderr=log, start_new_session=True)


def run_as_user(home: Path, command: list[str]) -> int:
    (home / ".docker").mkdir(exist_ok=True)
    proxies = dict.fromkeys(("httpProxy", "httpsProxy", "allProxy"), _PROXY)
    (home / ".docker/config.json").write_text(json.dumps({"proxies": {"default": proxies}}))
    shell.run(["chown", "-R", f"{_USER}:{_USER}", home])
    env = os.environ | {"HOME": str(home), "HOOKRACE_CACHE": str(home / "cache"), "HOOKRACE_TEST_RESOLVER": _RESOLVER}
    docker = shell.run(["docker", "info", "--format", "Docker {{.ServerVersion}} with the storage driver {{.Driver}}"])
    print(f"Running as user {_USER} under {docker.strip()}", flush=True)
    return subprocess.run(command, env=env, user=_USER, group=_USER, extra_groups=[]).returncode


def run_in_namespaces(scratch: Path, root: Path, out: Path, command: list[str]) -> int:
    isolate(scratch, out)
    daemon = start_daemon(scratch, root)
    try:
        poll(lambda: daemon.poll() is not None or engine.choose()[0], "dockerd", 60, interval=0.5)
        if daemon.poll() is not None:
            raise MachineError((scratch / "dockerd.log").read_text())
        shell.run(["docker", "load", "-i", official_like_node.archive()], timeout=600)
        options = [f"--kind-image={official_like_node.name()}", "-p", "no:cacheprovider"]
        if chosen_setup().has_newer_kind:
            options.append(f"--kind-bin={root / 'usr/bin/kind'}")
        status = run_as_user(scratch / "home", [*command, *options])
        if leftover_containers := shell.run(["docker", "ps", "-aq"]).split():
            raise MachineError(f"containers were left behind: {leftover_containers}")
        return status
    finally:
        daemon.terminate()
        daemon.wait(60)


def prepare_and_unshare(out: Path, command: list[str]) -> int:
    """Fetch everything, and then run this script again in namespaces that have no network."""
    root = cache.entry(f"docker-{cache.digest(pins.pinned('debian', 'docker'))}", "Fetching Docker", unpack_docker)
    official_like_node.archive()
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="hookrace-docker-") as folder:
        scratch = Path(folder)
        scratch.chmod(0o755)
        (scratch / "home/out").mkdir(parents=True)
        staging.copy_tools(scratch / "home/cache", pod_image.python_packages())
        inner_command: shell.CommandLine = [sys.executable, __file__, _INSIDE, scratch, root, out, *command]
        with subprocess.Popen(["unshare", "--net", "--mount", *inner_command]) as process:
            try:
                process.wait()
            finally:
                process.terminate()  # it stops the daemon
                process.wait()
        shutil.copytree(scratch / "home/out", out, dirs_exist_ok=True)
        if (failed_boots := scratch / "home/cache/failed-boots").exists():
            shutil.copytree(failed_boots, out / "failed-boots", dirs_exist_ok=True)
        return process.returncode


def main(arguments: list[str]) -> int:
    if arguments[0] == _INSIDE:
        scratch, root, out, *command = arguments[1:]
        return run_in_namespaces(Path(scratch), Path(root), Path(out), command)
    return prepare_and_unshare(Path(arguments[0]).resolve(), arguments[1:])


if __name__ == "__main__":
    staging.run_as_script(main, "If you have Docker already, plain `make e2e` uses it.")
