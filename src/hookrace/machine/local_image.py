"""Provides a kind node image that is built on this machine, for machines that reach no image registry."""

from pathlib import Path

from hookrace.core import progress
from hookrace.core.errors import MachineError
from hookrace.machine import cache, local_image_recipe, pins
from hookrace.machine.engine import Engine


def name_for(kubernetes: str) -> str:
    return f"localhost/hookrace-node:v{pins.KUBERNETES[kubernetes]}-{local_image_recipe.digest(kubernetes)}"


def ensure(engine: Engine, kubernetes: str) -> str:
    """Build the image unless the engine has an intact copy, and return its name."""
    if not pins.supports_this_machine():
        raise MachineError(
            "the local node image can be built only on x86-64 Linux. On this machine, use an official "
            "kindest/node image."
        )
    name = name_for(kubernetes)
    if _is_intact(engine, name):
        return name
    with cache.build_folder(f"node-{kubernetes}") as scratch:
        if not _is_intact(engine, name):  # Another run may have built the image while this run waited for the lock.
            engine.discard_damaged_image(name)
            _load(engine, name, local_image_recipe.build(name, kubernetes, scratch))
    return name


def _load(engine: Engine, name: str, archive: Path) -> None:
    with progress.step(f"Loading the node image into {engine.name}"):
        engine.run("load", "-i", archive, timeout=600)
        if files := engine.unpacked_image_folder(name):
            cache.write_inventory(files, _inventory_file(files))


def _is_intact(engine: Engine, name: str) -> bool:
    """Return True if the engine has the image. In hookrace's own Podman, also check the image's files for damage."""
    if files := engine.unpacked_image_folder(name):
        return cache.is_intact(files, _inventory_file(files))
    return engine.inspect_image(name) is not None


def _inventory_file(files: Path) -> Path:
    return files.with_name("hookrace-inventory.json")
