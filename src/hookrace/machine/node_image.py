"""Chooses the node image: the one asked for, the official one, or one built here."""

import re
from dataclasses import dataclass
from functools import cache

from hookrace.core import progress
from hookrace.core.errors import InputError, MachineError
from hookrace.core.kube import dig
from hookrace.machine import engine as engines
from hookrace.machine import local_image, pins
from hookrace.machine.engine import Engine

LOCAL = "local"

# From kind 0.31's release, or the last release that had that minor version. Later ones are from 0.32 and 0.33.
OFFICIAL = {
    "1.29": "kindest/node:v1.29.14@sha256:8703bd94ee24e51b778d5556ae310c6c0fa67d761fae6379c8e0bb480e6fea29",
    "1.30": "kindest/node:v1.30.13@sha256:397209b3d947d154f6641f2d0ce8d473732bd91c87d9575ade99049aa33cd648",
    "1.31": "kindest/node:v1.31.14@sha256:6f86cf509dbb42767b6e79debc3f2c32e4ee01386f0489b3b2be24b0a55aac2b",
    "1.32": "kindest/node:v1.32.11@sha256:5fc52d52a7b9574015299724bd68f183702956aa4a2116ae75a63cb574b35af8",
    "1.33": "kindest/node:v1.33.7@sha256:d26ef333bdb2cbe9862a0f7c3803ecc7b4303d8cea8e814b481b09949d353040",
    "1.34": "kindest/node:v1.34.3@sha256:08497ee19eace7b4b5348db5c6a1591d7752b164530a36f855cb0f2bdcbadd48",
    "1.35": "kindest/node:v1.35.0@sha256:452d707d4862f52530247495d180205e029056831160e22870e37e3f6c1ac31f",
    "1.36": "kindest/node:v1.36.1@sha256:3489c7674813ba5d8b1a9977baea8a6e553784dab7b84759d1014dbd78f7ebd5",
    "1.37": "kindest/node:v1.37.0@sha256:a1ed56cfb0e7b93589bdf97c8cd566405a265939e3620fc4f5de89adff580ae5",
}


@dataclass(frozen=True)
class NodeImage:
    name: str
    kubernetes: str  # its minor version
    architecture: str
    etcd_tag: str | None  # set by the local image, whose etcd is not the one that kubeadm expects
    toy: str | None  # the toy's image, which the local one comes with


def kubernetes_for(version: str | None, image: str | None, *, may_pull: bool = True) -> str:
    """The minor version for charts, kubectl and kind: that of --kubernetes-version, or else that of --kind-image."""
    if version is not None:
        return pins.kubernetes_minor(version)
    if not image or image == LOCAL:
        return pins.DEFAULT_KUBERNETES
    _check_name(image)
    if named := kubernetes_in_name(image):
        return named
    choice, _ = engines.choose()
    if may_pull or (choice in ("docker", "podman") and engines.named(choice).inspect_image(image)):
        return _kubernetes_of_unnamed(image)
    return pins.DEFAULT_KUBERNETES


def check_choice(kubernetes: str, asked: str | None) -> None:
    if asked:
        _check_name(asked)
        _refuse_a_contradiction(kubernetes, asked, kubernetes_in_name(asked))
    if asked == LOCAL and kubernetes not in pins.KUBERNETES:
        raise InputError(
            f"--kind-image {LOCAL} can be built for Kubernetes {', '.join(pins.KUBERNETES)}, and not for {kubernetes}."
        )
    if not asked and kubernetes not in OFFICIAL:
        raise InputError(
            f"no node image is pinned for --kubernetes-version {kubernetes}. Accepted: {', '.join(OFFICIAL)}. "
            f"For a newer one, pass an image from kind's release notes: --kind-image kindest/node:v{kubernetes}.0"
        )


def preferred(engine_choice: str, kubernetes: str, asked: str | None) -> str:
    if asked:
        return asked
    if engine_choice == "private" and kubernetes in pins.KUBERNETES:
        return LOCAL
    return OFFICIAL[kubernetes]


def kubernetes_in_name(image: str) -> str | None:
    found = re.search(r"(?:kindest/|hookrace-)node:v(1\.\d+)\.\d", image)
    return found[1] if found else None


def ensure(engine: Engine, kubernetes: str, asked: str | None) -> NodeImage:
    name = _fetched(engine, kubernetes, asked)
    facts = engine.inspect_image(name)
    etcd_tag, toy = (dig(facts, "Config", "Labels", each) for each in (local_image.ETCD_LABEL, local_image.TOY_LABEL))
    _refuse_a_contradiction(kubernetes, name, kubernetes_in_name(name) or _kubernetes_inside(engine, name))
    return NodeImage(name, kubernetes, dig(facts, "Architecture"), etcd_tag, toy)


def _check_name(image: str) -> None:
    if not re.fullmatch(r"\w[\w.:/@\[\]-]*", image):
        raise InputError(f"--kind-image {image!r} is not the name of an image.")


def _refuse_a_contradiction(kubernetes: str, image: str, of_the_image: str | None) -> None:
    if of_the_image not in (None, kubernetes):
        raise InputError(
            f"--kind-image {image} has Kubernetes {of_the_image}, but --kubernetes-version is {kubernetes}. "
            f"Set that to {of_the_image}, or leave one of the two out."
        )


@cache
def _kubernetes_of_unnamed(image: str) -> str:
    engine = engines.find()
    return _kubernetes_inside(engine, _fetched(engine, pins.DEFAULT_KUBERNETES, image))


def _fetched(engine: Engine, kubernetes: str, asked: str | None) -> str:
    name = preferred(engine.choice, kubernetes, asked)
    if name != LOCAL and engine.inspect_image(name) is None:
        try:
            with progress.step(f"Pulling {name}"):
                engine.pull(name)
        except MachineError as error:
            if asked:
                advice = f"Check the name, or pass --kind-image {LOCAL} to build one here."
                raise InputError(f"--kind-image {asked} cannot be pulled. {advice}\n{error}") from error
            if not pins.run_here() or kubernetes not in pins.KUBERNETES:
                raise
            progress.say(f"The pull failed, so the node image is built here: {str(error).splitlines()[-1]}")
            name = LOCAL
    return local_image.ensure(engine, kubernetes) if name == LOCAL else name


def _kubernetes_inside(engine: Engine, image: str) -> str:
    advice = f"--kind-image {image} is not a node image for kind, as its /kind/version names no Kubernetes."
    try:
        version = engine.run("run", "--rm", "--network=none", "--entrypoint=cat", image, "/kind/version")
    except MachineError as error:
        raise InputError(f"{advice}\n{error}") from error
    if found := re.match(r"v?(\d+\.\d+)", version):
        return found[1]
    raise InputError(advice)
