"""What hookrace writes and connects to outside its cache. Each test runs in its own Linux namespaces to see that."""

import os
import shutil
import subprocess
import sys

import pytest

from hookrace.machine import cache, conda, engine, pins, pod_image

pytestmark = pytest.mark.skipif(
    not pins.supports_this_machine() or os.geteuid() != 0, reason="needs root on x86-64 Linux"
)

USE_THE_PRIVATE_PODMAN = """
import subprocess, sys
from hookrace.cluster import endpoint
from hookrace.machine import engine, pod_image

def show(when):
    found = subprocess.check_output("find /run /var/lib/containers -mindepth 1 ! -type d -o -name 'hookrace-*'; "
                                    "cat /proc/[0-9]*/comm | grep aardvark || true", shell=True, text=True)
    print(*(f"{when} {path}" for path in found.split()), sep="\\n")

podman = engine.named("private")
podman.run("load", "-i", sys.argv[1])
podman.create_network("hookrace-0123abcd")
label = "--label=io.x-k8s.kind.cluster=hookrace-0123abcd"
podman.run("run", "-d", "--network=hookrace-0123abcd", label, pod_image.name(), "python3", "-m", "http.server")
try:
    assert endpoint.is_on_this_host(podman.address_of(podman.containers_of("hookrace-0123abcd")[0]))
    show("running")
finally:
    podman.remove_cluster("hookrace-0123abcd", [])
subprocess.run([sys.executable, "-m", "hookrace", "down"], check=True)
show("down")
"""
LOSE_THE_BRIDGE = """
import json, pathlib, subprocess, threading
from http.server import HTTPServer, SimpleHTTPRequestHandler
from hookrace.cluster.api import Api
from hookrace.cluster.transport import HttpTransport

def ip(words):
    subprocess.run(["ip", *words.split()], check=True)

ip("link set lo up")
ip("address add 10.200.0.1/32 dev lo")  # the bridge
ip("address add 10.200.0.2/32 dev lo")  # the node, and later whoever else has its address
threading.Thread(target=HTTPServer(("10.200.0.2", 6443), SimpleHTTPRequestHandler).serve_forever, daemon=True).start()
pathlib.Path("readyz").touch()
pathlib.Path("kubeconfig").write_text(json.dumps({
    "current-context": "it",
    "contexts": [{"name": "it", "context": {"cluster": "it"}}],
    "clusters": [{"name": "it", "cluster": {"server": "http://10.200.0.2:6443"}}],
}))
api = Api(HttpTransport(pathlib.Path("kubeconfig").absolute()))
print(api.is_ready())
ip("address del 10.200.0.1/32 dev lo")
print(api.is_ready())
"""


def run_isolated(folder, set_up, program, *arguments):
    command = ["unshare", "--net", "--mount", "--pid", "--fork", "--mount-proc", "sh", "-ec", f'{set_up}; "$@"', "sh"]
    env = os.environ | {"HOOKRACE_CACHE": str(folder / "cache")}
    finished = subprocess.run(
        [*command, sys.executable, "-c", program, *arguments], cwd=folder, env=env, capture_output=True, text=True
    )
    assert finished.returncode == 0, finished.stderr
    return finished.stdout.splitlines()


def test_the_private_podman_shares_nothing_and_down_leaves_nothing(tmp_path):
    toy = pod_image.archive(engine.named("private"), "amd64")
    packages = cache.location(conda.entry_name("podman"))
    shutil.copytree(packages, tmp_path / "cache/tools" / packages.name, symlinks=True)
    # An overlay, as the folder may be missing and must not be made on the host.
    set_up = """
    mount -t tmpfs tmpfs /run
    mkdir layer; mount -t tmpfs tmpfs layer; mkdir layer/upper layer/work
    mount -t overlay -o lowerdir=/var/lib,upperdir=layer/upper,workdir=layer/work overlay /var/lib
    mkdir -p /var/lib/containers; mount -t tmpfs tmpfs /var/lib/containers"""
    lines = run_isolated(tmp_path, set_up, USE_THE_PRIVATE_PODMAN, toy)
    shutil.rmtree(tmp_path / "cache")
    running = [line.split()[1] for line in lines if line.startswith("running ")]
    assert any(path.startswith("/run/hookrace-") for path in running)
    # /run/netns and /run/runc hold one entry for each running container, under its id.
    assert [path for path in running if not path.startswith(("/run/hookrace-", "/run/netns/", "/run/runc/"))] == []
    assert [line for line in lines if line.startswith("down ")] == []


def test_a_nodes_address_cannot_be_dialled_once_its_network_is_gone(tmp_path):
    assert run_isolated(tmp_path, "true", LOSE_THE_BRIDGE) == ["True", "False"]
