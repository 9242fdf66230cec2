"""Choosing a container engine, and the commands that it is given."""

import json
import os
import sys
import tomllib
from pathlib import Path

import pytest

from hookrace.cluster.records import ClusterRecord
from hookrace.core.errors import InputError, MachineError
from hookrace.machine import engine, private_podman, shell


@pytest.mark.parametrize(("remote", "internal"), [(True, False), (False, True)])
def test_a_podman_machine_gets_an_ordinary_network(fake_program, remote, internal):
    podman = fake_program("podman").on("info", json.dumps({"host": {"serviceIsRemote": remote}}))
    engine.named("podman").create_network("hookrace-1")
    assert ("--internal" in podman.calls[-1]) == internal


@pytest.mark.parametrize(
    ("written", "saved"),
    [
        ("team/app", "team/app:latest"),
        ("localhost:5000/app", "localhost:5000/app:latest"),
        ("app:1", "app:1"),
        ("app:1@sha256:ab", "app@sha256:ab"),
    ],
)
def test_only_one_tag_of_an_image_is_saved(written, saved):
    assert engine.normalize_image_ref(written) == saved


def test_an_engine_that_does_not_work_is_passed_over(fake_program, monkeypatch):
    docker = fake_program("docker").on("--version", "podman version 5")
    podman = fake_program("podman")
    assert engine.find().program == podman.path
    docker.on("--version", "Docker version 26")
    assert engine.find().program == docker.path
    docker.on("ps", "cannot connect", 1)
    monkeypatch.setenv("HOOKRACE_ENGINE", "docker")
    with pytest.raises(MachineError):
        engine.find()
    monkeypatch.setenv("HOOKRACE_ENGINE", "lxc")
    with pytest.raises(InputError):
        engine.find()


def test_removing_a_cluster_takes_its_containers_volumes_and_network(fake_program):
    podman = fake_program("podman").on("ps -a", "node").on("volume ls", "var")
    engine.named("podman").remove_cluster("hookrace-1", ["node"])
    assert [call[-1] for call in podman.calls if "rm" in call] == ["node", "var", "hookrace-1"]


@pytest.mark.parametrize(("image", "is_unverified"), [("localhost:5000/app", True), ("localhost.test/app", False)])
def test_podman_skips_tls_verification_only_on_loopback(fake_program, image, is_unverified):
    podman = fake_program("podman")
    engine.named("podman").pull(image)
    assert ("--tls-verify=false" in podman.calls[0]) == is_unverified


@pytest.fixture
def podman_packages(tmp_path, monkeypatch):
    """A Podman that fails every command, and that holds the paths which are built into the real one."""
    packages = tmp_path / "packages"
    (packages / "bin").mkdir(parents=True)
    built_in = "/run/containers/networks /var/lib/containers/cache /run/lock/netavark.lock"
    (packages / "bin/podman").write_text(f"#!/bin/sh\n# {built_in}\nexit 1")
    (packages / "bin/runc").write_bytes(b"code\0/build" + b"_placehold" * 30 + b"/lib\0code")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(private_podman, "packages", lambda: packages)
    monkeypatch.setattr(private_podman, "state_folder", lambda: Path("as-long-as-under-run"))
    return packages


def test_the_private_podman_shares_no_path_with_the_users(podman_packages, own_cache, monkeypatch):
    monkeypatch.setenv("CONTAINER_HOST", "the user's")
    podman = engine.named("private")
    storage = tomllib.loads(Path(podman.env["CONTAINERS_STORAGE_CONF"]).read_text())["storage"]
    assert Path(storage["graphroot"]).is_relative_to(own_cache)
    assert "CONTAINER_HOST" not in podman.env
    assert podman.program.read_text().count("as-long-as-under-run/") == 3
    assert f"\0{podman_packages}/lib\0".encode() in podman.runc.read_bytes()
    assert podman.runc.stat().st_size == (podman_packages / "bin/runc").stat().st_size


def test_damaged_storage_is_replaced_only_while_no_cluster_lives_in_it(podman_packages, own_cache):
    podman = engine.named("private")
    (own_cache / "podman/storage").mkdir()
    record = ClusterRecord.new("private", 0, "")
    with record.lock_as_in_use():
        record.save()
        with pytest.raises(MachineError):
            podman.discard_damaged_image("image")
    assert private_podman.has_storage()
    (record.folder / "record.json").unlink()
    podman.discard_damaged_image("image")
    assert not private_podman.has_storage()


RUNC_THAT_MISSED_THE_EXIT = """#!{python} -SI
import signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
signal.sigwait([signal.SIGCHLD])
print(*sys.argv[1:], sys.stdin.read())
sys.exit(7)
"""


def test_a_runc_that_missed_the_exit_of_its_command_does_not_hang(tmp_path, monkeypatch):
    runc = tmp_path / "runc"
    runc.write_text(RUNC_THAT_MISSED_THE_EXIT.format(python=sys.executable))
    runc.chmod(0o755)
    monkeypatch.setattr(engine.Engine, "runc", runc)
    podman = engine.Engine("private", Path("echo"), dict(os.environ))
    with pytest.raises(shell.Failed, match="exited with 7") as failure:
        podman.execute("node", "a script", stdin=b"its input")
    assert failure.value.output.endswith(" sh -ec a script its input\n")
