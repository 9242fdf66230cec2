"""Choosing a node image, and learning its version of Kubernetes."""

import json

import pytest

from hookrace.cluster.settings import ClusterSettings
from hookrace.core.errors import InputError, MachineError
from hookrace.machine import engine, local_image, node_image, pins


@pytest.fixture
def docker(fake_program):
    return (
        fake_program("docker")
        .on("image inspect", json.dumps([{"Architecture": "arm64"}]))
        .on("{{.State.Status}}", "running")
    )


@pytest.mark.parametrize("choice", ["docker", "private"])
@pytest.mark.parametrize(("asked", "tag"), [("1.35", "v1.35.0"), ("v1.36.1", "v1.36.1"), ("1.37", "v1.37.0")])
def test_newer_versions_have_official_images(choice, asked, tag):
    assert node_image.preferred_image_name(choice, ClusterSettings(asked).kubernetes_version, None).startswith(
        f"kindest/node:{tag}@sha256:"
    )


def test_any_newer_version_needs_only_its_image():
    assert ClusterSettings().kubernetes_version == "1.34"
    assert ClusterSettings("1.40", "kindest/node:v1.40.0").kubernetes_version == "1.40"
    with pytest.raises(InputError, match=r"--kind-image kindest/node:v1\.40"):
        ClusterSettings("1.40")
    with pytest.raises(InputError, match=r"not for 1\.35"):
        ClusterSettings("1.35", "local")
    with pytest.raises(InputError, match="not the name of an image"):
        ClusterSettings(node_image="-h")


def test_an_image_whose_name_has_no_version_is_asked_for_it(docker):
    docker.on("/kind/version", "v1.36.1")
    assert ClusterSettings(node_image="mirror/node:asked").kubernetes_version == "1.36"
    assert node_image.ensure(engine.named("docker"), "1.36", "mirror/node:asked").kubernetes == "1.36"
    with pytest.raises(InputError, match=r"has Kubernetes 1\.36, but --kubernetes-version is 1\.34"):
        node_image.ensure(engine.named("docker"), "1.34", "mirror/node:asked")


def test_a_failed_pull_of_a_newer_version_is_not_replaced_by_a_build(docker, fake_clock):
    docker.on("image inspect", status=1).on("pull", "no route", 1)
    with pytest.raises(MachineError, match="no route"):
        node_image.ensure(engine.named("docker"), "1.35", None)


def test_a_pull_is_tried_five_times_and_all_later_clusters_get_the_local_image(docker, fake_clock, monkeypatch):
    monkeypatch.setattr(node_image, "_replaced_by_local_image", set())
    monkeypatch.setattr(pins, "supports_this_machine", lambda: True)
    monkeypatch.setattr(local_image, "ensure", lambda engine, kubernetes: "localhost/hookrace-node:v1.34.3")
    docker.on("image inspect kindest", status=1).on("pull", "no route", 1)
    first = node_image.ensure(engine.named("docker"), "1.34", None)
    docker.on("pull")
    assert node_image.ensure(engine.named("docker"), "1.34", None) == first
    assert [call[0] for call in docker.calls].count("pull") == 5
