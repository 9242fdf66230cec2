"""What a run would use on this machine, and what stands in its way. Fetches and changes nothing."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from hookrace.core.errors import MachineError
from hookrace.machine import binaries, cache, capacity, conda, debian, engine, node_image, pins, proxies

_GIGABYTES_NEEDED = 3
# The kernel's old default. kind's known issues name it as too low.
_TOO_FEW_WATCHES = 8192


@dataclass(frozen=True)
class Row:
    status: Literal["ok", "WARNING", "MISSING"]  # a run works despite a warning
    subject: str
    text: str


def examine(kubernetes: str, image: str | None, kind_bin: str | None, kubectl_bin: str | None) -> Iterator[Row]:
    choice, passed_over = engine.choose()
    yield from (Row("ok", "passed over", why) for why in passed_over)
    yield _engine(choice)
    yield _program("kind", kubernetes, kind_bin)
    yield _program("kubectl", kubernetes, kubectl_bin)
    if pins.run_here():
        yield Row("ok", "helm", f"{pins.pinned('conda', 'helm')[0]['version']}, {_cached('helm')}")
    else:
        yield _renderer("helm", ["helm"], "a chart")
    yield _renderer("kustomize", ["kustomize", "kubectl"], "a kustomization")
    yield _node_image(choice or "", kubernetes, image)
    yield _cache()
    yield _proxies()
    yield from _inotify()
    yield _capacity("jobs", "variants at a time", capacity.default_jobs())
    yield _capacity("clusters", "at a time for variants that need their own", capacity.exclusive_clusters())


def _engine(choice: str | None) -> Row:
    if choice is None:
        return Row("MISSING", "engine", "none. Install Docker or Podman, and start it")
    if choice == "private":
        return Row("ok", "engine", f"private Podman, {_cached('podman')}")
    return Row("ok", "engine", choice)


def _cached(pin_set: str) -> str:
    return "in the cache" if cache.is_intact(cache.location(conda.entry_name(pin_set))) else "to be fetched"


def _program(program: str, kubernetes: str, given: str | None) -> Row:
    if not given and (pin_set := binaries.pin_set(program, kubernetes)):
        version = pins.pinned("conda", pin_set)[0]["version"]
        text = f"{version}, {_cached(pin_set)}"
        if program == "kubectl" and pins.numbers(kubernetes)[1] - pins.numbers(version)[1] > 1:
            return Row("WARNING", program, f"{text}; too old for Kubernetes {kubernetes}. Put a newer one on PATH")
        return Row("ok", program, text)
    try:
        return Row("ok", program, str(binaries.find(program, kubernetes, given)))
    except MachineError as error:
        return Row("MISSING", program, str(error))


def _renderer(subject: str, programs: list[str], what: str) -> Row:
    for program in programs:
        if path := shutil.which(program):
            return Row("ok", subject, path)
    return Row("WARNING", subject, f"not on PATH. Install it to check {what}; nothing else needs it")


def _node_image(choice: str, kubernetes: str, image: str | None) -> Row:
    name = node_image.preferred(choice, kubernetes, image)
    if name != node_image.LOCAL:
        return Row("ok", "node image", name)
    if not pins.run_here():
        return Row("MISSING", "node image", "the local one is built only on x86-64 Linux. Leave --kind-image out")
    try:
        debian.mirror()
    except MachineError as error:
        return Row("MISSING", "node image", str(error))
    return Row("ok", "node image", f"Kubernetes {pins.KUBERNETES[kubernetes]}, built here from pinned packages")


def _cache() -> Row:
    existing = next(folder for folder in (cache.root(), *cache.root().parents) if folder.exists())
    free = shutil.disk_usage(existing).free / 1e9
    if not existing.is_dir() or not os.access(existing, os.W_OK) or free < _GIGABYTES_NEEDED:
        remedy = f"set HOOKRACE_CACHE to a writable folder with {_GIGABYTES_NEEDED} GB free"
        return Row("MISSING", "cache", f"{cache.root()}: {remedy}")
    return Row("ok", "cache", f"{cache.root()}, {free:.0f} GB free")


def _proxies() -> Row:
    if unusable := proxies.unusable_for_downloads():
        remedy = "Set it to http://HOST:PORT, or unset it"
        return Row("WARNING", "proxies", f"{unusable[0]} names no HTTP proxy, so downloads will fail. {remedy}")
    places = proxies.in_environment()
    if config := proxies.in_docker_config():
        places.append(str(config))
    if not places:
        return Row("ok", "proxies", "none")
    remedy = "For a kubectl of your own, add the server in `hookrace up`'s kubeconfig to NO_PROXY"
    return Row("ok", "proxies", f"set in {', '.join(places)}, and kept away from the cluster. {remedy}")


def _inotify() -> Iterator[Row]:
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


def _capacity(subject: str, what: str, room: capacity.Capacity) -> Row:
    if not room.enough:
        return Row("WARNING", subject, f"even one may not fit, as {room.reason}")
    if room.reason:
        return Row("WARNING", subject, f"only {room.count} {what}, as {room.reason}")
    return Row("ok", subject, f"{room.count} {what}")
