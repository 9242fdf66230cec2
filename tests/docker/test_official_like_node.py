"""Checks under Docker, on a node like the official one. `make e2e-docker` provides both."""

import os
from pathlib import Path

import pytest
from e2e import registry
from e2e.cluster_access import record_named, run_on_control_plane
from e2e.machine import Machine
from e2e.outcome_queries import events
from installs import images, real_server_faults
from installs.inputs import INSTALLS

from hookrace.machine import cache


@pytest.fixture
def check(request, tmp_path):
    """Run `hookrace check` with the node image and the kind of this pytest run."""
    machine = Machine(tmp_path, cache.root())
    flags = [f"{flag}={value}" for flag in ("--kind-image", "--kind-bin") if (value := request.config.getoption(flag))]
    yield lambda *arguments, **options: machine.hookrace("check", *arguments, *flags, **options)
    machine.stop_runs()


@pytest.fixture(scope="module")
def on_node(hookrace_cluster):
    return lambda script: run_on_control_plane(record_named(hookrace_cluster.name), script)


def test_pods_run_under_containerd_2_with_runc_and_the_systemd_driver(hookrace_cluster, on_node):
    runtime = hookrace_cluster.kubectl("get", "nodes", "-o=jsonpath={..containerRuntimeVersion}")
    assert runtime.startswith("containerd://2.")
    # Only runc writes state.json, and only the systemd driver names a container's cgroup like this.
    # A container that another test removes meanwhile must not fail the search.
    assert on_node("grep -ls /kubelet.slice/kubelet-kubepods.slice/ /run/containerd/runc/k8s.io/*/state.json || true")
    assert os.geteuid() != 0


def test_the_images_storage_provisioner_is_not_installed(hookrace_cluster, on_node):
    assert "local-path-storage" in on_node("cat /kind/manifests/default-storage.yaml")
    assert "local-path-storage" not in hookrace_cluster.kubectl("get", "namespaces")


def test_no_proxy_of_dockers_configuration_is_in_the_node(on_node):
    assert "127.0.0.1:9" in (Path(os.environ["DOCKER_CONFIG"]) / "config.json").read_text()
    assert "127.0.0.1:9" not in on_node("env")


def test_a_whole_check_of_a_careful_install_passes(check):
    result = check(INSTALLS / "cases/careful/good.yaml").expect_exit(0, 900).result
    assert (result.environment.engine, "official-like" in result.environment.node_image) == ("docker", True)
    assert [finding.id for finding in result.findings if finding.severity != "info"] == []
    assert [outcome.id for outcome in result.variants if outcome.verdict in ("stuck", "error")] == []


def test_a_server_that_blocks_its_own_pods_fails(check):
    result = check(INSTALLS / "manifests/widgets.yaml", "--only=outage").expect_exit(1, 600).result
    assert "self-deadlock" in {finding.id for finding in result.findings}


def test_a_pulled_server_behind_a_wrapper_answers_and_can_be_frozen(check, tmp_path):
    with registry.serve(tmp_path) as own_registry:
        pushed = own_registry.push(images.behind_a_wrapper(), "team/tagger:1")
        install = real_server_faults.TAGGER_THAT_FAILS_CLOSED.edited(("example.test/tagger:v1", pushed))
        run = check(*install.write(tmp_path / "install"), "--pull", "--only=hang", env=own_registry.logged_in)
        result = run.expect_exit(0, 600).result
    assert result.check.real_servers
    assert [webhook.exercised for webhook in result.check.webhooks] == [True]
    assert any(probe.data["refused_by"] for probe in events(result.variants[0], "probe"))
