"""Runs a command against a Docker daemon of its own, in a network namespace that reaches nothing. Needs root."""

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from hookrace import progress
from hookrace.machine import cache, debian, engine, local_image, pins, pod_image, private_podman, shell, tools
from hookrace.machine.archive import Layer
from hookrace.waiting import poll

INSIDE = "--inside"


def unpack_docker(folder: Path) -> None:
    """Debian 13's Docker, since older ones ask for a capability that some machines lack; and an iptables for it."""
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        with Layer(Path(scratch) / "all.tar") as layer:
            for pin_set in ("docker", "control-plane"):
                layer.add_members(debian.files(pin_set, Path(scratch)))
        with tarfile.open(layer.path) as tar:
            tar.extractall(folder, [each for each in tar if not each.linkname.startswith("/")], filter="tar")
    libraries = folder / "usr/lib/x86_64-linux-gnu"
    for path in libraries.glob("*.so*"):  # the host's C library must stay in charge
        if not path.name.startswith(("libip", "libmnl", "libnf", "libxtables", "libnetfilter")):
            path.unlink()


def start_daemon(scratch: Path, root: Path) -> subprocess.Popen[bytes]:
    libraries, programs = root / "usr/lib/x86_64-linux-gnu", scratch / "bin"
    programs.mkdir()
    (programs / "runc").symlink_to(private_podman.runc(private_podman.prepare()[0].parents[1]))
    for name in ("iptables", "ip6tables"):
        (programs / name).symlink_to(root / "usr/sbin/xtables-nft-multi")
    os.environ.update(
        PATH=os.pathsep.join(map(str, [programs, root / "usr/bin", root / "usr/sbin", os.environ["PATH"]])),
        DOCKER_HOST=f"unix://{scratch}/docker.sock",
        DOCKER_CONFIG=str(scratch / "client"),
        HOOKRACE_ENGINE="docker",
    )
    (scratch / "daemon.json").write_text("{}")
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


def inside(scratch: Path, root: Path, command: list[str]) -> int:
    shell.run(["sh", "-ec", "ip link set lo up; mount -t tmpfs tmpfs /run"])
    daemon = start_daemon(scratch, root)
    try:
        poll(lambda: daemon.poll() is not None or engine.choose()[0], "dockerd", 60, interval=0.5)
        if daemon.poll() is not None:
            sys.exit((scratch / "dockerd.log").read_text())
        shell.run(["docker", "load", "-i", scratch / "node.tar"], timeout=600)
        print(f"Running under {shell.run(['dockerd', '--version']).strip()}", flush=True)
        status = subprocess.run(command).returncode
        if left := shell.run(["docker", "ps", "-aq"]).split():
            sys.exit(f"containers were left behind: {left}")
        return status
    finally:
        daemon.terminate()
        daemon.wait(60)


def outside(command: list[str]) -> int:
    """Everything is fetched first, as there is no network inside."""
    podman = engine.named("private")
    root = cache.entry(f"docker-{cache.digest(pins.pinned('debian', 'docker'))}", "Fetching Docker", unpack_docker)
    for program in ("kind", "kubectl"):
        tools.find(program, pins.DEFAULT_KUBERNETES)
    pod_image.archive(podman, "amd64")
    scratch = Path(tempfile.mkdtemp(prefix="hookrace-docker-"))
    try:
        podman.run("save", "-o", scratch / "node.tar", local_image.ensure(podman, pins.DEFAULT_KUBERNETES), timeout=600)
        return subprocess.run(
            ["unshare", "--net", "--mount", sys.executable, __file__, INSIDE, scratch, root, *command]
        ).returncode
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    if os.geteuid() or not pins.run_here():
        sys.exit("This needs root on x86-64 Linux. If you have Docker already, plain `make e2e` uses it.")
    with progress.shown_by(print):
        sys.exit(
            inside(Path(sys.argv[2]), Path(sys.argv[3]), sys.argv[4:])
            if sys.argv[1] == INSIDE
            else outside(sys.argv[1:])
        )
