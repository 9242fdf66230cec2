"""The commands `doctor`, `up` and `down`."""

import shlex
import shutil
from dataclasses import replace
from typing import Annotated, Any

import typer

from hookrace.cli.flags import with_config_flags
from hookrace.cluster import boot_failure, records
from hookrace.cluster.settings import ClusterSettings
from hookrace.core.config import Command, Config
from hookrace.core.errors import MachineError
from hookrace.machine import binaries, private_podman, pruning
from hookrace.machine.doctor import Row, check_machine
from hookrace.runner.pool import ClusterPool


@with_config_flags(Command.DOCTOR)
def doctor(**flags: Any) -> None:
    """Check that this machine can run hookrace.

    Lists the programs and images that a run would use, and anything that is missing. Downloads nothing and changes
    nothing.
    """
    settings = ClusterSettings.from_config(Config.from_arguments(**flags), may_pull=False)
    rows = list(
        check_machine(settings.kubernetes_version, settings.node_image, settings.kind_bin, settings.kubectl_bin)
    )
    rows += [Row("ok", "cluster", f"{record.name}, {_describe_state(record)}") for record in records.all_records()]
    for row in rows:
        print(f"{row.status:8}{row.subject:13}{row.text}")
    if any(row.status == "MISSING" for row in rows):
        raise typer.Exit(MachineError.exit_status)


@with_config_flags(Command.UP)
def up(**flags: Any) -> None:
    """Start a kind cluster that later runs can reuse.

    The cluster keeps running until you run `hookrace down`.
    """
    settings = replace(ClusterSettings.from_config(Config.from_arguments(**flags)), keep_cluster=True)
    pool = ClusterPool(settings)
    try:
        record = pool.shared_cluster(settings).cluster.record
    finally:
        pool.close()
    kubectl = binaries.find("kubectl", settings.kubernetes_version, settings.kubectl_bin)
    print(f"# {record.name} runs Kubernetes {record.environment.kubernetes}. To point kubectl at it:")
    print(f"export KUBECONFIG={shlex.quote(str(record.kubeconfig))}")
    print(f'export PATH={shlex.quote(str(kubectl.parent))}:"$PATH"')


def down(
    prune: Annotated[
        bool,
        typer.Option(
            "--prune",
            help="Also delete the cached downloads and images that this hookrace version does not use. Default: off.",
        ),
    ] = False,
) -> None:
    """Delete the clusters that hookrace has left running.

    These are clusters from `hookrace up` or --keep-cluster, and clusters left by runs that were killed. A cluster that
    a run is still using is not deleted.
    """
    clusters = records.all_records()
    if not clusters:
        print("hookrace has no cluster here")
    for record in clusters:
        if record.is_in_use():
            print(f"Left {record.name}: a run is using it")
        else:
            record.remove()
            print(f"Removed {record.name}")
    if records.all_records():  # listed again, because another run may have started meanwhile
        if prune:
            print("Pruned nothing: a run may be using the cache")
        return
    if prune:
        _prune_cache()
    private_podman.remove_runtime_folders()


def _prune_cache() -> None:
    removed = [*pruning.prune_images(), *pruning.prune_entries()]
    if boot_failure.logs_root().exists():
        shutil.rmtree(boot_failure.logs_root(), ignore_errors=True)
        removed.append("the logs of clusters that failed to start")
    for name in removed or ["nothing"]:
        print(f"Pruned {name}")


def _describe_state(record: records.ClusterRecord) -> str:
    if record.kept:
        return "kept"
    return "in use" if record.is_in_use() else "left by a killed run; `hookrace down` removes it"
