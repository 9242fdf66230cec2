"""doctor, up and down."""

import os
import shlex
import shutil
from pathlib import Path

import typer

from hookrace.cli import options
from hookrace.cluster import records
from hookrace.cluster.settings import Settings
from hookrace.errors import MachineError
from hookrace.machine import cache, conda, debian, engine, node_image, pins, tools
from hookrace.run.runner import DEFAULT_JOBS
from hookrace.run.sites import Sites

_GIGABYTES_NEEDED = 3


def doctor(
    kubernetes: options.Kubernetes = pins.DEFAULT_KUBERNETES,
    image: options.KindImage = None,
    kind_bin: options.KindBin = None,
    kubectl_bin: options.KubectlBin = None,
) -> None:
    """Say what a run would use and what is missing. Fetches and changes nothing."""
    settings = Settings(kubernetes, image, kind_bin, kubectl_bin)
    choice, passed_over = engine.choose()
    rows = [(True, "passed over", why) for why in passed_over]
    described = f"private Podman, {_cached('podman')}" if choice == "private" else choice
    rows.append((bool(choice), "engine", described or "none. Install Docker or Podman, and start it"))
    rows += [_program("kind", settings.kubernetes, kind_bin), _program("kubectl", settings.kubernetes, kubectl_bin)]
    rows += [_node_image(choice or "", settings), _cache(), (True, "jobs", f"{DEFAULT_JOBS} variants at a time")]
    rows += [(True, "cluster", f"{record.name}, {_state(record)}") for record in records.every()]
    for fine, subject, text in rows:
        print(f"{'ok' if fine else 'MISSING':8}{subject:13}{text}")
    raise typer.Exit(0 if all(fine for fine, *_ in rows) else 3)


def up(
    kubernetes: options.Kubernetes = pins.DEFAULT_KUBERNETES,
    image: options.KindImage = None,
    kind_bin: options.KindBin = None,
    kubectl_bin: options.KubectlBin = None,
    routing: options.Routing = True,
) -> None:
    """Keep a cluster that later runs reuse."""
    settings = Settings(kubernetes, image, kind_bin, kubectl_bin, routing, keep=True)
    sites = Sites(settings)
    try:
        record = sites.shared(settings).cluster.record
    finally:
        sites.close()
    kubectl = tools.find("kubectl", settings.kubernetes, kubectl_bin)
    print(f"# {record.name} runs Kubernetes {record.environment.kubernetes}. To point kubectl at it:")
    print(f"export KUBECONFIG={shlex.quote(str(record.kubeconfig))}")
    print(f'export PATH={shlex.quote(str(kubectl.parent))}:"$PATH"')


def down() -> None:
    """Remove the kept clusters, and whatever killed runs left behind."""
    found = records.every()
    for record in found:
        if record.in_use():
            print(f"Left {record.name}: a run is using it")
        else:
            record.remove()
            print(f"Removed {record.name}")
    if not found:
        print("hookrace has no cluster here")


def _state(record: records.Record) -> str:
    if record.kept:
        return "kept"
    return "in use" if record.in_use() else "left by a killed run; `hookrace down` removes it"


def _cached(pin_set: str) -> str:
    return "in the cache" if cache.is_intact(cache.location(conda.entry_name(pin_set))) else "to be fetched"


def _program(program: str, kubernetes: str, given: str | None) -> tuple[bool, str, str]:
    if not given and pins.run_here():
        pin_set = tools.pin_set(program, kubernetes)
        return True, program, f"{pins.pinned('conda', pin_set)[0]['version']}, {_cached(pin_set)}"
    try:
        return True, program, str(tools.find(program, kubernetes, given))
    except MachineError as error:
        return False, program, str(error)


def _node_image(choice: str, settings: Settings) -> tuple[bool, str, str]:
    name = node_image.preferred(choice, settings.kubernetes, settings.image)
    if name != node_image.LOCAL:
        return True, "node image", name
    try:
        debian.mirror()
    except MachineError as error:
        return False, "node image", str(error)
    return (
        pins.run_here(),
        "node image",
        f"Kubernetes {pins.KUBERNETES[settings.kubernetes]}, built here from pinned packages",
    )


def _cache() -> tuple[bool, str, str]:
    existing: Path = next(folder for folder in (cache.root(), *cache.root().parents) if folder.exists())
    free = shutil.disk_usage(existing).free / 1e9
    if not existing.is_dir() or not os.access(existing, os.W_OK) or free < _GIGABYTES_NEEDED:
        return (
            False,
            "cache",
            f"{cache.root()}: set HOOKRACE_CACHE to a writable folder with {_GIGABYTES_NEEDED} GB free",
        )
    return True, "cache", f"{cache.root()}, {free:.0f} GB free"
