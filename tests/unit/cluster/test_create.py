"""Creating a cluster, with fake programs in place of the container engine and kind."""

import json

import pytest
import yaml
from unit.fakes.api import FakeApiServer

from hookrace.cluster import create, kind, kind_config, records, seal
from hookrace.cluster.node_commands import load_image
from hookrace.cluster.settings import ClusterSettings
from hookrace.core.errors import MachineError
from hookrace.core.kube import reference
from hookrace.machine import engine, pod_image, shell


@pytest.fixture
def docker(fake_program):
    return (
        fake_program("docker")
        .on("image inspect", json.dumps([{"Architecture": "arm64"}]))
        .on("{{.State.Status}}", "running")
    )


@pytest.fixture
def failed_boot(fake_program, docker, tmp_path, monkeypatch):
    """Return a function that creates a cluster with a kind that fails, and returns the error's message."""
    monkeypatch.setattr(pod_image, "archive", lambda *_: tmp_path / "toy.tar")
    (tmp_path / "toy.tar").touch()
    program = (
        fake_program("kind").on("version", "kind v0.31.0").on("create", "ERROR: failed to init node with kubeadm", 1)
    )

    def boot(**settings):
        with pytest.raises(MachineError) as failure:
            create.create(ClusterSettings(kind_bin=str(program.path), kubectl_bin=str(program.path), **settings))
        return str(failure.value)

    boot.kind = program
    return boot


def test_a_new_cluster_is_sealed_and_recorded_and_returned_only_when_it_is_ready(
    fake_program, docker, tmp_path, monkeypatch
):
    node = reference("v1", "Node", "node") | {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}
    server = FakeApiServer(node | {"spec": {"taints": [{"key": "node.kubernetes.io/not-ready"}]}})
    server.after("list", "Node", lambda nodes: server.update(node, {"spec": {"taints": None}}))
    server.before("get", "Node/proxy", lambda request: "ok")
    monkeypatch.setattr("hookrace.cluster.cluster.HttpTransport", lambda kubeconfig: server)
    monkeypatch.setattr(pod_image, "archive", lambda *_: tmp_path / "toy.tar")
    (tmp_path / "toy.tar").touch()
    program = str(fake_program("kind").path)
    monkeypatch.setattr(kind, "creating_cluster", lambda *arguments, **options: shell.running([program]))
    cluster = create.create(ClusterSettings(kind_bin=program, kubectl_bin=program, keep_cluster=True))
    cluster.stop_using()
    assert any(seal.CHAIN in call[-1] for call in docker.calls)
    assert len(server.requests_for("list", "Node")) == 2
    assert "certificates.cert-manager.io" in server.names("CustomResourceDefinition")
    assert [(record.kept, record.reuse_key) for record in records.all_records()] == [
        (True, ClusterSettings().reuse_key)
    ]
    assert records.remove_leftovers() == []


def test_a_failed_boot_keeps_the_logs_and_quotes_the_cause(failed_boot, docker, own_cache):
    docker.on("NRestarts", "kubelet/0.log\n/var/log/pods/x/kube-apiserver/2.log\n/var/log/pods/y/etcd/1.log")
    docker.on("/etcd/*.log", "error: cannot open the data folder" + "\n  some help" * 50)
    docker.on("kubelet and containerd", "the whole journal")
    message = failed_boot()
    assert "etcd last logged:\n  error: cannot open the data folder" in message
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
    assert "kube-apiserver has been restarted 3 times\nkube-apiserver last logged:\n  Error: unknown flag" in message


def test_a_node_that_exits_is_quoted_and_podman_6_is_no_obstacle(failed_boot, docker):
    failed_boot.kind.on("get clusters", "cannot index slice/array with type string", 1)
    docker.on("{{.State.Status}}", "exited").on("logs --tail", "Failed to create inotify object")
    message = failed_boot()
    assert "cannot index" not in message
    assert "which is gone, last logged:\n  Failed to create inotify object" in message


@pytest.mark.parametrize(("image", "inside"), [("kindest/node:v1.37.0", ""), ("mirror/node:latest", "v1.37.0")])
def test_kind_must_be_new_enough_for_the_image(failed_boot, docker, image, inside):
    docker.on("/kind/version", inside)
    assert "Kubernetes 1.37 needs kind 0.32 or later" in failed_boot(node_image=image)
    failed_boot.kind.on("version", "kind v0.33.0 go1.26 linux/amd64")
    assert "failed to init node" in failed_boot(node_image=image)


def test_a_node_image_that_lacks_the_toy_gets_it_loaded(failed_boot, docker):
    script = "docker exec node kubeadm init\nuntil /bin/grep -q 'images import' {}; do /bin/sleep 0.1; done; exit 1"
    failed_boot.kind.path.write_text(f"#!/bin/sh\n{script.format(docker.path.with_suffix('.calls'))}")
    failed_boot()
    assert any("images import" in call[-1] for call in docker.calls)


def test_no_patch_names_a_version_of_kubeadms_configuration(tmp_path):
    written = kind_config.write(tmp_path, workers=0, aggregator_routing=True, etcd_tag=None, kubernetes="1.37")
    patches = [json.loads(patch) for patch in yaml.safe_load(written.read_text())["kubeadmConfigPatches"]]
    assert [patch for patch in patches if "apiVersion" in patch] == []
    assert patches[-1]["failCgroupV1"] is False


@pytest.mark.parametrize("table", ['"io.containerd.cri.v1.images"', '"io.containerd.grpc.v1.cri".containerd'])
def test_an_image_is_imported_for_the_snapshotter_that_pods_use(fake_program, tmp_path, table):
    docker = fake_program("docker").on("containerd config dump", f'[plugins.{table}]\nsnapshotter = "native"')
    (tmp_path / "image.tar").touch()
    load_image(engine.Engine("docker", docker.path, {}), ["node"], tmp_path / "image.tar")
    assert "images import --snapshotter=native" in docker.calls[-1][-1]


def test_a_node_gets_its_pod_network_only_after_its_firewall():
    steps = seal.script("one", {"one": "10.0.0.2", "two": "10.0.0.3"}).splitlines()
    assert "iptables-restore" in steps[0]
    assert "/etc/cni/net.d/" in steps[-1]
