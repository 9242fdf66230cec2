"""Implements `hookrace doctor`: reports what a run would use and what is missing. Downloads and changes nothing."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from hookrace.core.errors import MachineError
from hookrace.machine import binaries, cache, capacity, conda, debian, engine, node_image, pins, proxies

_GIGABYTES_NEEDED = 3
# This is the kernel's old default, which kind's list of known issues calls too low.
_TOO_FEW_WATCHES = 8192


@dataclass(frozen=True)
class Row:
    """One line of `hookrace doctor`."""

    status: Literal["ok", "WARNING", "MISSING"]  # With a WARNING, a run still works.
    subject: str  # what the row is about, such as "kubectl"
    text: str


def check_machine(kubernetes: str, image: str | None, kind_bin: str | None, kubectl_bin: str | None) -> Iterator[Row]:
    choice, passed_over = engine.choose()
    for reason in passed_over:
        yield Row("ok", "not used", reason)
    yield _engine_row(choice)
    yield _program_row("kind", kubernetes, kind_bin)
    yield _program_row("kubectl", kubernetes, kubectl_bin)
    if pins.supports_this_machine():
        yield Row("ok", "helm", f"{pins.pinned('conda', 'helm')[0]['version']}, {_cache_state('helm')}")
    else:
        yield _renderer_row("helm", ["helm"], "a chart")
    yield _renderer_row("kustomize", ["kustomize", "kubectl"], "a kustomization")
    yield _node_image_row(choice or "", kubernetes, image)
    yield _cache_row()
    yield _proxies_row()
    yield from _inotify_rows()
    yield _capacity_row("jobs", "variants at a time", capacity.default_jobs())
    yield _capacity_row("clusters", "at a time for variants that need their own cluster", capacity.exclusive_clusters())


def _engine_row(choice: str | None) -> Row:
    if choice is None:
        return Row("MISSING", "engine", "none. Install Docker or Podman, and start its service")
    if choice == "private":
        return Row("ok", "engine", f"hookrace's own Podman, {_cache_state('podman')}")
    return Row("ok", "engine", choice)


def _cache_state(pin_set: str) -> str:
    return "in the cache" if cache.is_intact(cache.location(conda.entry_name(pin_set))) else "to be fetched"


def _program_row(program: str, kubernetes: str, given: str | None) -> Row:
    if not given and (pin_set := binaries.pin_set(program, kubernetes)):
        version = pins.pinned("conda", pin_set)[0]["version"]
        text = f"{version}, {_cache_state(pin_set)}"
        if program == "kubectl" and pins.major_minor(kubernetes)[1] - pins.major_minor(version)[1] > 1:
            return Row("WARNING", program, f"{text}; too old for Kubernetes {kubernetes}. Put a newer kubectl on PATH")
        return Row("ok", program, text)
    try:
        return Row("ok", program, str(binaries.find(program, kubernetes, given)))
    except MachineError as error:
        return Row("MISSING", program, str(error))


def _renderer_row(subject: str, programs: list[str], input_type: str) -> Row:
    for program in programs:
        if path := shutil.which(program):
            return Row("ok", subject, path)
    return Row("WARNING", subject, f"not on PATH. Install {subject} if you want to check {input_type}")


def _node_image_row(choice: str, kubernetes: str, image: str | None) -> Row:
    name = node_image.preferred_image_name(choice, kubernetes, image)
    if name != node_image.LOCAL:
        return Row("ok", "node image", name)
    if not pins.supports_this_machine():
        return Row(
            "MISSING", "node image", "the local node image can be built only on x86-64 Linux. Leave --kind-image out"
        )
    try:
        debian.mirror()
    except MachineError as error:
        return Row("MISSING", "node image", str(error))
    return Row("ok", "node image", f"Kubernetes {pins.KUBERNETES[kubernetes]}, built here from pinned packages")


def _cache_row() -> Row:
    existing = next(folder for folder in (cache.root(), *cache.root().parents) if folder.exists())
    free_gigabytes = shutil.disk_usage(existing).free / 1e9
    if not existing.is_dir() or not os.access(existing, os.W_OK) or free_gigabytes < _GIGABYTES_NEEDED:
        remedy = f"set HOOKRACE_CACHE to a writable folder with {_GIGABYTES_NEEDED} GB free"
        return Row("MISSING", "cache", f"{cache.root()}: {remedy}")
    return Row("ok", "cache", f"{cache.root()}, {free_gigabytes:.0f} GB free")


def _proxies_row() -> Row:
    if unusable := proxies.invalid_proxy_variables():
        remedy = "Set it to http://HOST:PORT, or unset it"
        return Row(
            "WARNING", "proxies", f"{unusable[0]} is not the address of an HTTP proxy, so downloads will fail. {remedy}"
        )
    sources = proxies.in_environment()
    if config := proxies.in_docker_config():
        sources.append(str(config))
    if not sources:
        return Row("ok", "proxies", "none")
    remedy = "To use your own kubectl with `hookrace up`, add the API server's address from its kubeconfig to NO_PROXY"
    return Row("ok", "proxies", f"set in {', '.join(sources)}, and not passed to the cluster. {remedy}")


def _inotify_rows() -> Iterator[Row]:
    instances, watches = map(capacity.inotify_limit, ("max_user_instances", "max_user_watches"))
    if instances is None or watches is None:
        return
    settings = []
    if instances < capacity.INOTIFY_INSTANCES:
        settings.append(f"fs.inotify.max_user_instances={capacity.INOTIFY_INSTANCES}")
    if watches <= _TOO_FEW_WATCHES:
        settings.append(f"fs.inotify.max_user_watches={capacity.INOTIFY_WATCHES}")
    text = f"{instances} instances, {watches} watches"
    if settings:
        yield Row("WARNING", "inotify", f"{text}, which a busy node can use up. Run `sudo sysctl {' '.join(settings)}`")
    else:
        yield Row("ok", "inotify", text)


def _capacity_row(subject: str, unit: str, room: capacity.Capacity) -> Row:
    if not room.meets_minimum:
        return Row("WARNING", subject, f"even one may not fit, because {room.reason}")
    if room.reason:
        return Row("WARNING", subject, f"only {room.count} {unit}, because {room.reason}")
    return Row("ok", subject, f"{room.count} {unit}")
