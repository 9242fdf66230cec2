"""The script that kind runs in place of the container engine."""

import json
import subprocess

import pytest
import yaml

from hookrace.cluster import kind, kind_config
from hookrace.machine import engine


@pytest.fixture
def docker(fake_program):
    return (
        fake_program("docker")
        .on("image inspect", json.dumps([{"Architecture": "arm64"}]))
        .on("{{.State.Status}}", "running")
    )


@pytest.fixture
def run_as_kind(tmp_path):
    def run(choice, *arguments):
        env = kind.environment(engine.named(choice), tmp_path)
        subprocess.run([choice, *arguments], env=env | {"PATH": f"{env['PATH']}:/usr/bin:/bin"}, check=True)

    return run


def test_a_node_gets_no_proxy_from_dockers_configuration(docker, run_as_kind):
    run_as_kind("docker", "run", "--name", "a b", "image")
    run_as_kind("docker", "ps", "-a")
    started, listed = docker.calls
    for name in ("HTTP_PROXY", "https_proxy", "ALL_PROXY", "no_proxy"):
        assert f"--env={name}=" in started[1:-3]
    assert (started[0], started[-3:], listed) == ("run", ["--name", "a b", "image"], ["ps", "-a"])


def test_a_node_never_restarts_without_its_seal(docker, run_as_kind):
    run_as_kind("docker", "run", "--restart=on-failure:1", "image")
    assert docker.calls[0][-2:] == ["--restart=no", "image"]


def test_the_engine_is_asked_once_what_kind_asks_repeatedly(docker, run_as_kind, capfd):
    role = ("inspect", "--format", '{{ index .Config.Labels "io.x-k8s.kind.role"}}')
    docker.on("}} one", "control-plane").on("}} two", "worker")
    for node in ("one", "two", "one", "two"):
        run_as_kind("docker", *role, node)
    assert (capfd.readouterr().out.split(), len(docker.calls)) == (["control-plane", "worker"] * 2, 2)


def test_a_failure_to_name_a_cached_answer_leaves_no_file_in_the_working_folder(docker, tmp_path):
    env, here = kind.environment(engine.named("docker"), tmp_path), tmp_path / "here"
    here.mkdir()
    asked = subprocess.run(["docker", "--version"], env=env | {"PATH": str(tmp_path / "bin")}, cwd=here, check=False)
    assert (asked.returncode, list(here.iterdir())) == (127, [])


def test_a_failure_of_the_engine_is_not_remembered(docker, run_as_kind, capfd):
    docker.on("/kind/version", "not yet", 1)
    with pytest.raises(subprocess.CalledProcessError):
        run_as_kind("docker", "exec", "node", "cat", "/kind/version")
    docker.on("/kind/version", "v1.34.3")
    run_as_kind("docker", "exec", "node", "cat", "/kind/version")
    assert capfd.readouterr().out == "v1.34.3\n"


def test_the_proxies_that_kind_itself_passes_on_are_blanked(docker, run_as_kind):
    run_as_kind("docker", "run", "-e", "HTTPS_PROXY=http://me:hunter2@proxy", "-e", "KEPT=1", "image")
    assert docker.calls[0][-5:] == ["-e", "HTTPS_PROXY=", "-e", "KEPT=1", "image"]


def test_kind_installs_no_storage_provisioner_whatever_the_image_has(docker, run_as_kind, capfd):
    run_as_kind("docker", "exec", "--privileged", "node", "cat", "/kind/manifests/default-storage.yaml")
    assert ([obj["kind"] for obj in yaml.safe_load_all(capfd.readouterr().out)], docker.calls) == (["StorageClass"], [])


def test_the_control_planes_files_are_copied_in_before_kubeadm_and_nothing_is_mounted(docker, run_as_kind, tmp_path):
    config = kind_config.write(tmp_path, workers=0, aggregator_routing=True, etcd_tag=None)
    run_as_kind("docker", "exec", "--privileged", "node", "kubeadm", "init", "--config=/kind/kubeadm.conf")
    assert [call[2:5] for call in docker.calls] == [["-i", "node", "tar"], ["node", "kubeadm", "init"]]
    assert yaml.safe_load(config.read_text())["nodes"] == [{"role": "control-plane"}]
