"""doctor, up and down."""

import shlex
import shutil
from typing import Annotated

import typer

from hookrace.cli import shared_options
from hookrace.cluster import boot_failure, records
from hookrace.cluster.settings import Settings
from hookrace.machine import binaries, private_podman, pruning
from hookrace.machine.doctor import Row, examine
from hookrace.machine.node_image import kubernetes_for
from hookrace.runner.pool import ClusterPool

Prune = Annotated[
    bool, typer.Option("--prune", help="Also remove the cache entries and images that this version does not use.")
]


def doctor(
    kubernetes: shared_options.Kubernetes = None,
    image: shared_options.KindImage = None,
    kind_bin: shared_options.KindBin = None,
    kubectl_bin: shared_options.KubectlBin = None,
) -> None:
    """Say what a run would use and what is missing. Fetches and changes nothing."""
    settings = Settings(kubernetes_for(kubernetes, image, may_pull=False), image, kind_bin, kubectl_bin)
    rows = list(examine(settings.kubernetes, image, kind_bin, kubectl_bin))
    rows += [Row("ok", "cluster", f"{record.name}, {_state(record)}") for record in records.every()]
    for row in rows:
        print(f"{row.status:8}{row.subject:13}{row.text}")
    raise typer.Exit(3 if any(row.status == "MISSING" for row in rows) else 0)


def up(
    kubernetes: shared_options.Kubernetes = None,
    image: shared_options.KindImage = None,
    kind_bin: shared_options.KindBin = None,
    kubectl_bin: shared_options.KubectlBin = None,
    routing: shared_options.Routing = True,
) -> None:
    """Keep a cluster that later runs reuse."""
    settings = Settings(kubernetes_for(kubernetes, image), image, kind_bin, kubectl_bin, routing, keep=True)
    pool = ClusterPool(settings)
    try:
        record = pool.shared(settings).cluster.record
    finally:
        pool.close()
    kubectl = binaries.find("kubectl", settings.kubernetes, kubectl_bin)
    print(f"# {record.name} runs Kubernetes {record.environment.kubernetes}. To point kubectl at it:")
    print(f"export KUBECONFIG={shlex.quote(str(record.kubeconfig))}")
    print(f'export PATH={shlex.quote(str(kubectl.parent))}:"$PATH"')


def down(prune: Prune = False) -> None:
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
    if records.every():
        if prune:
            print("Pruned nothing: a run may be using the cache")
        return
    if prune:
        _prune()
    private_podman.remove_runtime_folders()


def _prune() -> None:
    removed = [*pruning.prune_images(), *pruning.prune_entries()]
    if boot_failure.logs_root().exists():
        shutil.rmtree(boot_failure.logs_root(), ignore_errors=True)
        removed.append("the logs of failed boots")
    for name in removed or ["nothing"]:
        print(f"Pruned {name}")


def _state(record: records.Record) -> str:
    if record.kept:
        return "kept"
    return "in use" if record.in_use() else "left by a killed run; `hookrace down` removes it"
