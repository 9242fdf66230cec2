"""Chooses the node image: the image that the user specified, kind's official image, or a locally built image."""

import re
from dataclasses import dataclass
from functools import cache

import tenacity

from hookrace.core import clock, progress
from hookrace.core.errors import InputError, MachineError
from hookrace.core.kube import dig
from hookrace.machine import engine as engines
from hookrace.machine import local_image, local_image_recipe, pins
from hookrace.machine.engine import Engine

LOCAL = "local"  # the value of --kind-image that asks for a locally built image

# The images up to 1.35 come from kind 0.31, or from the last kind version that supported the Kubernetes version. The
# later images come from kind 0.32 and 0.33.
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

_PULL_ATTEMPTS = 5  # as many as kind makes
# The official images that this process could not pull. All clusters of a run then have the same node image.
_replaced_by_local_image: set[str] = set()


@dataclass(frozen=True)
class NodeImage:
    """A node image that is present in the container engine."""

    name: str
    kubernetes: str  # the Kubernetes minor version, such as "1.34"
    architecture: str
    etcd_tag: str | None  # Set only for the locally built image, whose etcd version differs from kubeadm's default.
    toy_image: str | None  # Set only for the locally built image, which includes the sample webhook's image.


def resolve_kubernetes_version(version: str | None, image: str | None, *, may_pull: bool = True) -> str:
    """Return the Kubernetes minor version from --kubernetes-version, or else from --kind-image, or else the default."""
    if version is not None:
        return pins.kubernetes_minor(version)
    if not image or image == LOCAL:
        return pins.DEFAULT_KUBERNETES
    _require_valid_name(image)
    if version_in_name := kubernetes_in_name(image):
        return version_in_name
    choice, _ = engines.choose()
    if may_pull or (choice in ("docker", "podman") and engines.named(choice).inspect_image(image)):
        return _pull_and_read_version(image)
    return pins.DEFAULT_KUBERNETES


def check_choice(kubernetes: str, given: str | None) -> None:
    """Raise InputError unless there is a node image for this version and this value of --kind-image."""
    if given:
        _require_valid_name(given)
        _require_same_version(kubernetes, given, kubernetes_in_name(given))
    if given == LOCAL and kubernetes not in pins.KUBERNETES:
        raise InputError(
            f"--kind-image {LOCAL} can be built for Kubernetes {', '.join(pins.KUBERNETES)}, and not for {kubernetes}."
        )
    if not given and kubernetes not in OFFICIAL:
        raise InputError(
            f"no node image is pinned for --kubernetes-version {kubernetes}. Accepted: {', '.join(OFFICIAL)}. "
            f"For a newer version, pass an image from kind's release notes: --kind-image kindest/node:v{kubernetes}.0"
        )


def preferred_image_name(engine_choice: str, kubernetes: str, given: str | None) -> str:
    """Return the name of the image to try first, or LOCAL."""
    if given:
        return given
    if engine_choice == "private" and kubernetes in pins.KUBERNETES:
        return LOCAL
    return OFFICIAL[kubernetes]


def kubernetes_in_name(image: str) -> str | None:
    match = re.search(r"(?:kindest/|hookrace-)node:v(1\.\d+)\.\d", image)
    return match[1] if match else None


def ensure(engine: Engine, kubernetes: str, given: str | None) -> NodeImage:
    """Pull or build the node image unless the engine has it, and describe it."""
    name = _pull_or_build(engine, kubernetes, given)
    description = engine.inspect_image(name)
    labels = dig(description, "Config", "Labels", default={})
    _require_same_version(kubernetes, name, kubernetes_in_name(name) or _read_version(engine, name))
    return NodeImage(
        name=name,
        kubernetes=kubernetes,
        architecture=dig(description, "Architecture"),
        etcd_tag=labels.get(local_image_recipe.ETCD_LABEL),
        toy_image=labels.get(local_image_recipe.TOY_LABEL),
    )


def _require_valid_name(image: str) -> None:
    if not re.fullmatch(r"\w[\w.:/@\[\]-]*", image):
        raise InputError(f"--kind-image {image!r} is not the name of an image.")


def _require_same_version(kubernetes: str, image: str, image_version: str | None) -> None:
    if image_version not in (None, kubernetes):
        raise InputError(
            f"--kind-image {image} has Kubernetes {image_version}, but --kubernetes-version is {kubernetes}. "
            f"Set --kubernetes-version to {image_version}, or remove one of the two flags."
        )


@cache
def _pull_and_read_version(image: str) -> str:
    engine = engines.find()
    return _read_version(engine, _pull_or_build(engine, pins.DEFAULT_KUBERNETES, image))


def _pull_or_build(engine: Engine, kubernetes: str, given: str | None) -> str:
    name = preferred_image_name(engine.choice, kubernetes, given)
    if name == LOCAL or name in _replaced_by_local_image:
        return local_image.ensure(engine, kubernetes)
    if engine.inspect_image(name) is not None:
        return name
    try:
        # A name that the user typed is more likely to be wrong than the network, so its pull is not repeated.
        _pull(engine, name, attempts=1 if given else _PULL_ATTEMPTS)
    except MachineError as error:
        if given:
            advice = f"Check the name, or pass --kind-image {LOCAL} to build a node image on this machine."
            raise InputError(f"--kind-image {given} cannot be pulled. {advice}\n{error}") from error
        if not pins.supports_this_machine() or kubernetes not in pins.KUBERNETES:
            raise
        progress.say(f"The pull failed, so the node image is built on this machine: {str(error).splitlines()[-1]}")
        _replaced_by_local_image.add(name)
        return local_image.ensure(engine, kubernetes)
    return name


def _pull(engine: Engine, name: str, attempts: int) -> None:
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(MachineError),
        stop=tenacity.stop_after_attempt(attempts),
        wait=tenacity.wait_incrementing(start=1, increment=1),
        sleep=clock.sleep,
        reraise=True,
    )
    with progress.step(f"Pulling {name}"):
        retrying(engine.pull, name)


def _read_version(engine: Engine, image: str) -> str:
    """Return the minor version of Kubernetes that the image's /kind/version names."""
    advice = (
        f"--kind-image {image} is not a node image for kind, because its file /kind/version does not contain a "
        "Kubernetes version."
    )
    try:
        version = engine.run("run", "--rm", "--network=none", "--entrypoint=cat", image, "/kind/version")
    except MachineError as error:
        raise InputError(f"{advice}\n{error}") from error
    if match := re.match(r"v?(\d+\.\d+)", version):
        return match[1]
    raise InputError(advice)
