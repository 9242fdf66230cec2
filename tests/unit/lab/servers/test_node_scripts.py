"""The scripts that run on a node."""

import os
import subprocess
from pathlib import Path

import pytest

from hookrace.lab.servers.node_scripts import freeze_script, parse_open_ports, thaw_script

SOCKETS = """
lrwx------ 1 65532 65532 64 Jan  1 00:00 3 -> socket:[101]
lrwx------ 1 65532 65532 64 Jan  1 00:00 4 -> socket:[102]
lrwx------ 1 65532 65532 64 Jan  1 00:00 5 -> socket:[103]
lrwx------ 1 65532 65532 64 Jan  1 00:00 6 -> socket:[104]
   0: 0100007F:1F90 00000000:0000 0A 00000000:00000000 00:00000000 00000000 65532        0 101 1 0 100 0 0 10 0
   1: 0500F40A:24E3 0100F40A:D431 01 00000000:00000000 00:00000000 00000000 65532        0 102 1 0 20 4 30 10 -1
   2: 00000000:280A 00000000:0000 0A 00000000:00000000 00:00000000 00000000     0        0 999 1 0 100 0 0 10 0
   0: 00000000000000000000000000000000:24E3 00000000000000000000000000000000:0000 0A 0:0 0:0 0 65532 0 103 1 0 100
   1: 00000000000000000000000001000000:1F91 00000000000000000000000000000000:0000 0A 0:0 0:0 0 65532 0 104 1 0 100
"""


def test_only_the_pods_own_listeners_count_and_loopback_is_told_apart():
    assert parse_open_ports(SOCKETS) == ([9443], [8080, 8081])


def run_with_container_processes(script, pids, folder):
    """Run a script on this machine, with a `ctr` that, like runc's, can only list a container's processes."""
    listing = "".join(f"{pid} -\n" for pid in pids)
    ctr = folder / "ctr"
    ctr.write_text(f"#!/bin/sh\n[ $4 = ps ] && printf 'PID INFO\n{listing}'\n")
    ctr.chmod(0o755)
    env = {"PATH": f"{folder}:{os.environ['PATH']}"}
    return subprocess.run(["sh", "-ec", script], env=env, capture_output=True, text=True, check=True).stdout.strip()


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="the script reads Linux's /proc, as on a node")
def test_every_process_of_a_container_is_frozen_and_thawed(tmp_path):
    with subprocess.Popen(["sleep", "60"]) as wrapper, subprocess.Popen(["sleep", "60"]) as server:
        pids = [wrapper.pid, server.pid]

        def are_stopped():
            return ["State:\tT" in Path(f"/proc/{pid}/status").read_text() for pid in pids]

        try:
            assert run_with_container_processes(freeze_script("id"), pids, tmp_path) == "frozen"
            assert are_stopped() == [True, True]
            run_with_container_processes(thaw_script("id"), pids, tmp_path)
            assert are_stopped() == [False, False]
        finally:
            wrapper.kill()
            server.kill()


def test_a_container_that_has_exited_is_not_reported_as_frozen(tmp_path):
    assert run_with_container_processes(freeze_script("id"), [], tmp_path) == ""
    assert run_with_container_processes(thaw_script("id"), [], tmp_path) == ""
