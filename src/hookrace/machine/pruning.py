"""Removes the files and images that other hookrace versions cached, and the cached copies of the user's input."""

import shutil
from collections.abc import Iterator

from hookrace.core.errors import MachineError
from hookrace.machine import cache, conda, dns_image, engine, local_image, locks, pins, pod_image, private_podman

_OWN_REPOSITORIES = ("localhost/hookrace-node:", "localhost/hookrace-toy:")


def prune_entries() -> Iterator[str]:
    """Remove the cache entries that this hookrace version does not use, and yield the name of each."""
    current = _current_entry_names()
    outdated = [folder for folder in cache.root().glob(f"{cache.TOOLS}/*") if folder.name not in current]
    pulled = cache.root().glob(f"{cache.PULLED}/*")
    fetched = cache.root().glob(f"{cache.SOURCES}/*")
    unfinished = cache.root().glob(f"{cache.PARTIAL}/*")
    shutil.rmtree(cache.saved_inputs_folder(), ignore_errors=True)
    for folder in sorted([*outdated, *pulled, *fetched, *unfinished]):
        lock = locks.try_lock(cache.build_lock(folder.name))
        if lock is None:  # A run is building this entry.
            continue
        with lock:
            shutil.rmtree(folder, ignore_errors=True)
        if not folder.exists():
            yield f"{folder.parent.name}/{folder.name}"


def prune_images() -> Iterator[str]:
    """Remove the images that other hookrace versions built, unless a container uses them. Yield each removed name."""
    current = {pod_image.name(), *map(local_image.name_for, pins.KUBERNETES)}
    for container_engine in _engines_in_use():
        for image in container_engine.run("images", "--format", "{{.Repository}}:{{.Tag}}").split():
            if image.startswith(_OWN_REPOSITORIES) and image not in current:
                try:
                    container_engine.run("rmi", image)
                except MachineError:
                    continue
                yield image


def _current_entry_names() -> set[str]:
    return {
        *(conda.entry_name(pin_set) for pin_set in pins.set_names("conda")),
        *(pod_image.entry_name(architecture) for architecture in ("amd64", "arm64")),
        dns_image.entry_name(),
        *private_podman.entry_names(),
    }


def _engines_in_use() -> list[engine.Engine]:
    """Return the engines to prune. hookrace's own Podman is included only if it was used, so it is never downloaded."""
    choice, _ = engine.choose()
    choices = [choice] if choice and choice != "private" else []
    if private_podman.has_storage():
        choices.append("private")
    return [engine.named(name) for name in choices]
