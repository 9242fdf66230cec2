"""`hookrace doctor` and `hookrace down --prune`."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from hookrace.cli.main import app
from hookrace.cluster.records import ClusterRecord
from hookrace.machine import conda, local_image, locks, pins, pod_image


@pytest.fixture
def docker(fake_program, monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    return fake_program("docker")


def hookrace(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def row(subject, *arguments):
    match = re.search(rf"^(\w+) +{subject} +(.*)", hookrace("doctor", *arguments).output, re.MULTILINE)
    assert match, f"doctor says nothing about {subject}"
    return match.groups()


def test_doctor_holds_kinds_version_against_kubernetes(docker, fake_program):
    kind = fake_program("kind").on("version", "kind v0.31.0 go1.25 linux/amd64")
    for arguments in (["--kubernetes-version=1.36"], ["--kind-image=kindest/node:v1.37.0"]):
        status, text = row("kind", *arguments)
        assert (status, "needs kind 0.32 or later" in text, "--kind-bin" in text) == ("MISSING", True, True)
        assert hookrace("doctor", *arguments).exit_code == 3
    kind.on("version", "kind v0.32.0")
    assert row("kind", "--kubernetes-version=1.36") == ("ok", str(kind.path))


def test_doctor_holds_kubectls_version_against_the_node_image(docker):
    assert row("kubectl")[0] == "ok"
    status, text = row("kubectl", "--kind-image=kindest/node:v1.37.0")
    assert (status, "too old for Kubernetes 1.37" in text) == ("WARNING", True)


def test_doctor_names_proxies_and_never_their_passwords(docker, monkeypatch, tmp_path):
    assert row("proxies") == ("ok", "none")
    (tmp_path / "config.json").write_text('{"proxies": {"default": {"httpProxy": "http://proxy.test"}}}')
    monkeypatch.setenv("https_proxy", "http://me:secret@proxy.test:3128")
    status, text = row("proxies")
    assert (status, "https_proxy" in text, "config.json" in text, "secret" in text) == ("ok", True, True, False)
    monkeypatch.setenv("https_proxy", "socks5://proxy.test")
    assert row("proxies")[0] == "WARNING"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has inotify")
def test_doctor_prints_the_sysctl_for_low_inotify_limits(docker, monkeypatch):
    low, read_text = {"max_user_instances": "128", "max_user_watches": "8192"}, Path.read_text
    monkeypatch.setattr(Path, "read_text", lambda path, **options: low.get(path.name) or read_text(path, **options))
    status, text = row("inotify")
    assert status == "WARNING"
    assert "sudo sysctl fs.inotify.max_user_instances=512 fs.inotify.max_user_watches=524288" in text


def test_doctor_names_a_missing_helm_where_none_is_pinned(docker, fake_program, monkeypatch):
    monkeypatch.setattr(pins, "supports_this_machine", lambda: False)
    assert row("helm")[0] == "WARNING"
    assert ("ok", str(fake_program("helm").path)) == row("helm")


def test_prune_removes_only_what_is_ours_and_old(docker, own_cache):
    current = conda.entry_name("kind")
    for name in (f"tools/{current}", "tools/kind-old", "partial/killed", "partial/building", "notes/mine"):
        (own_cache / name).mkdir(parents=True)
    old_image = "localhost/hookrace-node:v1.34.3-old"
    images = [old_image, local_image.name_for("1.34"), pod_image.name(), "kindest/node:v1.30.0", "mine:latest"]
    docker.on("images", "\n".join(images))

    def left():
        return {path.name for path in own_cache.glob("[tpn]*/*")}

    hookrace("down")
    assert "kind-old" in left()
    with locks.lock(own_cache / "locks/building"):
        assert hookrace("down", "--prune").exit_code == 0
    assert left() == {current, "building", "mine"}
    assert [call for call in docker.calls if call[0] == "rmi"] == [["rmi", old_image]]


def test_prune_waits_for_a_run_that_is_under_way(docker, own_cache):
    (own_cache / "tools/kind-old").mkdir(parents=True)
    record = ClusterRecord.new("docker", 0, "")
    with record.lock_as_in_use():
        record.save()
        assert "Pruned nothing" in hookrace("down", "--prune").output
    assert (own_cache / "tools/kind-old").exists()


@pytest.mark.parametrize("command", ["doctor", "up"])
def test_native_windows_gets_a_message(command):
    as_on_windows = (
        "import platform, sys; platform.system = lambda: 'Windows'; sys.modules.update(fcntl=None, resource=None); "
        "from hookrace.cli.main import main; main()"
    )
    ran = subprocess.run([sys.executable, "-c", as_on_windows, command], capture_output=True, text=True)
    assert (ran.returncode, "WSL 2" in ran.stderr, "Traceback" in ran.stderr) == (3, True, False)
