"""Creating a cluster, with programs that stand in for the engines and for kind."""

import json
import platform
import subprocess
import sys

import pytest
import yaml

from hookrace.cluster import create, kind, kind_config
from hookrace.cluster.settings import Settings
from hookrace.core.errors import InputError, Interrupted, MachineError
from hookrace.machine import binaries, debian, engine, node_image, pod_image

IMAGE = json.dumps([{"Architecture": "arm64"}])


@pytest.fixture
def docker(fake_program):
    return fake_program("docker").on("image inspect", IMAGE).on("{{.State.Status}}", "running")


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


@pytest.mark.parametrize(("remote", "internal"), [(True, False), (False, True)])
def test_a_podman_machine_gets_an_ordinary_network(fake_program, remote, internal):
    podman = fake_program("podman").on("info", json.dumps({"host": {"serviceIsRemote": remote}}))
    engine.named("podman").create_network("hookrace-1")
    assert ("--internal" in podman.calls[-1]) == internal


@pytest.fixture
def failed_boot(fake_program, docker, tmp_path, monkeypatch):
    """Returns the message."""
    monkeypatch.setattr(pod_image, "archive", lambda *_: tmp_path / "toy.tar")
    (tmp_path / "toy.tar").touch()
    program = (
        fake_program("kind").on("version", "kind v0.31.0").on("create", "ERROR: failed to init node with kubeadm", 1)
    )

    def boot(**settings):
        with pytest.raises(MachineError) as failure:
            create.create(Settings(kind_bin=str(program.path), kubectl_bin=str(program.path), **settings))
        return str(failure.value)

    boot.kind = program
    return boot


def test_a_failed_boot_keeps_the_logs_and_quotes_the_cause(failed_boot, docker, own_cache):
    docker.on("NRestarts", "kubelet/0.log\n/var/log/pods/x/kube-apiserver/2.log\n/var/log/pods/y/etcd/1.log")
    docker.on("/etcd/*.log", "error: cannot open the data folder" + "\n  some help" * 50)
    docker.on("kubelet and containerd", "the whole journal")
    message = failed_boot()
    assert "etcd said last:\n  error: cannot open the data folder" in message
    (log,) = own_cache.glob("failed-boots/*/*-services.log")
    assert log.read_text() == "the whole journal\n"
    assert str(log.parent) in message
    assert "--retain" in failed_boot.kind.calls[-1]
    assert list(own_cache.glob("clusters/*")) == []


def test_a_hopeless_boot_is_not_waited_for(failed_boot, docker, monkeypatch):
    monkeypatch.setattr("hookrace.cluster.boot_failure._FIRST_CHECK_SECONDS", 0)
    failed_boot.kind.path.write_text("#!/bin/sh\ndocker exec node kubeadm init\nexec /bin/sleep 20")
    docker.on("NRestarts", "/var/log/pods/x/kube-apiserver/3.log\n/var/log/pods/y/kube-scheduler/1.log")
    docker.on("/kube-apiserver/*.log", "Error: unknown flag")
    message = failed_boot()
    assert "kube-apiserver has been restarted 3 times\nkube-apiserver said last:\n  Error: unknown flag" in message


def test_a_node_that_exits_is_quoted_and_podman_6_is_no_obstacle(failed_boot, docker):
    failed_boot.kind.on("get clusters", "cannot index slice/array with type string", 1)
    docker.on("{{.State.Status}}", "exited").on("logs --tail", "Failed to create inotify object")
    message = failed_boot()
    assert "cannot index" not in message
    assert "which is gone, said last:\n  Failed to create inotify object" in message


@pytest.mark.parametrize(("image", "inside"), [("kindest/node:v1.37.0", ""), ("mirror/node:latest", "v1.37.0")])
def test_kind_must_be_new_enough_for_the_image(failed_boot, docker, image, inside):
    docker.on("/kind/version", inside)
    assert "Kubernetes 1.37 needs kind 0.32 or later" in failed_boot(image=image)
    failed_boot.kind.on("version", "kind v0.33.0 go1.26 linux/amd64")
    assert "failed to init node" in failed_boot(image=image)


@pytest.mark.parametrize("choice", ["docker", "private"])
@pytest.mark.parametrize(("asked", "tag"), [("1.35", "v1.35.0"), ("v1.36.1", "v1.36.1"), ("1.37", "v1.37.0")])
def test_newer_versions_have_official_images(choice, asked, tag):
    assert node_image.preferred(choice, Settings(asked).kubernetes, None).startswith(f"kindest/node:{tag}@sha256:")


def test_any_newer_version_needs_only_its_image():
    assert Settings().kubernetes == "1.34"
    assert Settings("1.40", "kindest/node:v1.40.0").kubernetes == "1.40"
    with pytest.raises(InputError, match=r"--kind-image kindest/node:v1\.40"):
        Settings("1.40")
    with pytest.raises(InputError, match=r"not for 1\.35"):
        Settings("1.35", "local")
    with pytest.raises(InputError, match="not the name of an image"):
        Settings(image="-h")


def test_an_image_whose_name_has_no_version_is_asked_for_it(docker):
    docker.on("/kind/version", "v1.36.1")
    assert Settings(image="mirror/node:asked").kubernetes == "1.36"
    assert node_image.ensure(engine.named("docker"), "1.36", "mirror/node:asked").kubernetes == "1.36"
    with pytest.raises(InputError, match=r"has Kubernetes 1\.36, but --kubernetes-version is 1\.34"):
        node_image.ensure(engine.named("docker"), "1.34", "mirror/node:asked")


def test_a_failed_pull_of_a_newer_version_is_not_replaced_by_a_build(docker):
    docker.on("image inspect", status=1).on("pull", "no route", 1)
    with pytest.raises(MachineError, match="no route"):
        node_image.ensure(engine.named("docker"), "1.35", None)


def test_no_patch_names_a_version_of_kubeadms_configuration(tmp_path):
    written = kind_config.write(tmp_path, workers=0, aggregator_routing=True, etcd_tag=None, kubernetes="1.37")
    patches = [json.loads(each) for each in yaml.safe_load(written.read_text())["kubeadmConfigPatches"]]
    assert [each for each in patches if "apiVersion" in each] == []
    assert patches[-1]["failCgroupV1"] is False


def test_a_kind_on_path_serves_where_the_pinned_one_is_too_old(fake_program):
    with pytest.raises(MachineError, match="--kind-bin"):
        binaries.find("kind", "1.36")
    newer = fake_program("kind").on("version", "kind v0.32.0")
    assert binaries.find("kind", "1.36") == newer.path


@pytest.mark.parametrize("program", ["kind", "kubectl"])
@pytest.mark.parametrize(("system", "remedy"), [("Darwin", "brew install {}"), ("Linux", "Install it as https://")])
def test_where_nothing_is_pinned_the_message_says_what_to_install(fake_program, monkeypatch, program, system, remedy):
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(platform, "machine", lambda: "arm64")
    with pytest.raises(MachineError, match=remedy.format(program)):
        binaries.find(program, "1.34")


@pytest.mark.parametrize("command", ["doctor", "up"])
def test_native_windows_gets_a_message(command):
    as_on_windows = (
        "import platform, sys; platform.system = lambda: 'Windows'; sys.modules.update(fcntl=None, resource=None); "
        "from hookrace.cli.main import main; main()"
    )
    ran = subprocess.run([sys.executable, "-c", as_on_windows, command], capture_output=True, text=True)
    assert (ran.returncode, "WSL 2" in ran.stderr, "Traceback" in ran.stderr) == (3, True, False)


def test_the_toys_image_for_arm_has_bytecode(tmp_path):
    class Builder:
        """Runs the recipe's RUN step on a small library."""

        def pull(self, image):
            pass

        def run(self, command, *arguments, stdin=b"", **_):
            for step in stdin.decode().splitlines():
                if step.startswith("RUN "):
                    _, *words = json.loads(step[4:])
                    words = [str(library) if each.startswith("/") else each for each in words]
                    subprocess.run([sys.executable, *words], check=True, cwd=library)

    library = tmp_path / "library"
    library.mkdir()
    (library / "module.py").write_text("answer = 1")
    pod_image.archive(Builder(), "arm64")
    assert list(library.glob("__pycache__/module.*.pyc"))


@pytest.mark.parametrize("name", ["Debian.info", "debian.info"])
def test_the_mirror_is_found_in_either_of_python_apts_files(tmp_path, monkeypatch, name):
    templates = tmp_path / "usr/share/python-apt/templates"
    templates.mkdir(parents=True)
    (templates / name).write_text("Suite: sid\nBaseURI: http://mirror.test/debian/\n")
    monkeypatch.delenv("HOOKRACE_DEBIAN_MIRROR", raising=False)
    monkeypatch.setattr(debian, "Path", lambda path: tmp_path / path.lstrip("/"))
    assert debian.mirror() == "http://mirror.test/debian"


def test_the_engine_is_asked_once_what_kind_asks_again_and_again(docker, run_as_kind, capfd):
    role = ("inspect", "--format", '{{ index .Config.Labels "io.x-k8s.kind.role"}}')
    docker.on("}} one", "control-plane").on("}} two", "worker")
    for node in ("one", "two", "one", "two"):
        run_as_kind("docker", *role, node)
    assert (capfd.readouterr().out.split(), len(docker.calls)) == (["control-plane", "worker"] * 2, 2)


def test_an_answer_that_cannot_be_named_leaves_no_file_in_the_working_folder(docker, tmp_path):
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


def test_a_node_image_that_lacks_the_toy_gets_it_loaded(failed_boot, docker):
    script = "docker exec node kubeadm init\nuntil /bin/grep -q 'images import' {}; do /bin/sleep 0.1; done; exit 1"
    failed_boot.kind.path.write_text(f"#!/bin/sh\n{script.format(docker.path.with_suffix('.calls'))}")
    failed_boot()
    assert any("images import" in each[-1] for each in docker.calls)


def test_a_boot_that_is_no_longer_wanted_ends_and_leaves_nothing(failed_boot, own_cache):
    failed_boot.kind.path.write_text("#!/bin/sh\ndocker exec node kubeadm init\nexec /bin/sleep 600")
    program = str(failed_boot.kind.path)
    with pytest.raises(Interrupted):
        create.create(Settings(kind_bin=program, kubectl_bin=program), is_wanted=lambda: False)
    assert (list(own_cache.glob("clusters/*")), list(own_cache.glob("failed-boots/*"))) == ([], [])
