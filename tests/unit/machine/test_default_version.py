"""The default Kubernetes version, which depends on the container engine and on whether the pull succeeds."""

import json
import os

import pytest

from hookrace.checks import pipeline
from hookrace.cluster.create import available_kubernetes_version
from hookrace.cluster.settings import ClusterSettings
from hookrace.core.config import Config
from hookrace.core.errors import MachineError
from hookrace.machine import binaries, engine, local_image, node_image, pins, pod_image

LOCAL_IMAGE = "localhost/hookrace-node:v1.34.3"
VERSION_TEMPLATE = """\
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: gate}
webhooks:
- name: for-{{ .Capabilities.KubeVersion.Minor }}.acme.example
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {url: "https://gate.invalid"}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
"""


@pytest.fixture(autouse=True)
def own_cache():
    """Keep the usual cache, which has the pinned kind, kubectl and Helm."""


@pytest.fixture(autouse=True)
def real_default_on_linux(monkeypatch, default_version_of_local_image):
    monkeypatch.setattr(node_image, "default_kubernetes_version", default_version_of_local_image)
    monkeypatch.setattr(node_image, "_replaced_by_local_image", set())
    monkeypatch.setattr(pins, "supports_this_machine", lambda: True)
    monkeypatch.delenv("HOOKRACE_ENGINE", raising=False)


@pytest.fixture
def docker(fake_program, fake_clock, monkeypatch):
    """A fake Docker that has every image. No image is built."""
    monkeypatch.setattr(local_image, "ensure", lambda engine, kubernetes: LOCAL_IMAGE)
    monkeypatch.setattr(pod_image, "archive", lambda engine, architecture: None)
    return fake_program("docker").on("image inspect", json.dumps([{"Architecture": "amd64"}]))


def fail_pulls(docker):
    docker.on("image inspect kindest", status=1).on("pull", "no route", 1)


def test_the_default_with_the_users_engine_is_the_newest_version_that_the_pinned_kind_boots(docker):
    bootable = [version for version in node_image.OFFICIAL if binaries.pin_set("kind", version)]
    settings = ClusterSettings()
    assert settings.kubernetes_version == max(bootable, key=pins.major_minor)
    assert settings.flags() == []


def test_the_default_with_the_local_image_is_the_newest_version_that_can_be_built(docker, monkeypatch):
    newest = max(pins.KUBERNETES, key=pins.major_minor)
    assert ClusterSettings(node_image="local").kubernetes_version == newest
    monkeypatch.setenv("HOOKRACE_ENGINE", "private")
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    assert ClusterSettings().kubernetes_version == newest
    assert ClusterSettings().reuse_key == ClusterSettings(newest).reuse_key


def test_the_default_version_uses_the_pinned_kubectl_and_not_the_one_on_path(fake_program):
    fake_program("kubectl")
    assert binaries.pin_set("kubectl", pins.OFFICIAL_IMAGE_KUBERNETES) == "kubectl-1.34"
    assert binaries.pin_set("kubectl", "1.37") is None


def test_after_a_failed_pull_the_default_is_the_local_images_version(docker):
    settings = ClusterSettings()
    fail_pulls(docker)
    assert [available_kubernetes_version(settings) for _ in range(2)] == ["1.34", "1.34"]
    assert [call[0] for call in docker.calls].count("pull") == 5
    # A cluster that `hookrace up` kept with these settings must not serve a run that asks for 1.35.
    assert settings.reuse_key != ClusterSettings("1.35").reuse_key


def test_a_failed_pull_is_an_error_where_the_local_image_cannot_be_built(docker, monkeypatch):
    monkeypatch.setattr(pins, "supports_this_machine", lambda: False)
    fail_pulls(docker)
    with pytest.raises(MachineError, match="no route"):
        node_image.ensure_default(engine.named("docker"))


class Started(Exception):
    """Ends a check where its first cluster would start."""


@pytest.mark.parametrize(("pull_fails", "name"), [(False, "for-35"), (True, "for-34")])
def test_a_chart_is_read_for_the_version_that_the_cluster_will_run(docker, write_files, monkeypatch, pull_fails, name):
    def start(check, session):
        raise Started([webhook.name for webhook in check.subject.install.webhooks])

    monkeypatch.setattr(pipeline, "run_profile", start)
    chart_file = "{apiVersion: v2, name: gate, version: 1.0.0}"
    write_files({"chart/Chart.yaml": chart_file, "chart/templates/gate.yaml": VERSION_TEMPLATE})
    if pull_fails:
        fail_pulls(docker)
    with pytest.raises(Started) as started:
        pipeline.run_check([Config.from_arguments(manifests=["chart"])])
    assert started.value.args == ([f"{name}.acme.example"],)
