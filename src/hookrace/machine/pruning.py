"""Removes what hookrace fetched or built for other versions of itself."""

import shutil
from collections.abc import Iterator

from hookrace.core.errors import MachineError
from hookrace.machine import cache, conda, dns_image, engine, local_image, locks, pins, pod_image, private_podman

_REPOSITORIES = ("localhost/hookrace-node:", "localhost/hookrace-toy:")


def prune_entries() -> Iterator[str]:
    """Yields the name of each cache entry as it goes."""
    current = {conda.entry_name(each) for each in pins.set_names("conda")}
    current |= {pod_image.entry_name(each) for each in ("amd64", "arm64")}
    current.add(dns_image.entry_name())
    current |= set(private_podman.entry_names())
    stale = [each for each in cache.root().glob("tools/*") if each.name not in current]
    shutil.rmtree(cache.replays(), ignore_errors=True)
    for folder in sorted([*stale, *cache.root().glob(f"{cache.PULLED}/*"), *cache.root().glob("partial/*")]):
        # A run holds this lock while it makes the entry.
        if lock := locks.try_lock(cache.root() / "locks" / folder.name):
            with lock:
                shutil.rmtree(folder, ignore_errors=True)
            if not folder.exists():
                yield f"{folder.parent.name}/{folder.name}"


def prune_images() -> Iterator[str]:
    """Yields the name of each image as it goes. One that a container uses stays."""
    current = {pod_image.name(), *map(local_image.name_for, pins.KUBERNETES)}
    for runtime in _engines():
        for image in runtime.run("images", "--format", "{{.Repository}}:{{.Tag}}").split():
            if image.startswith(_REPOSITORIES) and image not in current:
                try:
                    runtime.run("rmi", image)
                except MachineError:
                    continue
                yield image


def _engines() -> list[engine.Engine]:
    choices = {engine.choose()[0]} - {"private"}
    if private_podman.has_storage():
        choices.add("private")
    return [engine.named(choice) for choice in choices if choice]
