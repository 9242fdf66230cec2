"""check."""

from typing import Annotated

import typer

from hookrace.cli import options
from hookrace.cluster.settings import Settings
from hookrace.machine.pins import DEFAULT_KUBERNETES
from hookrace.report import store
from hookrace.result import SEVERITIES


def check(
    paths: Annotated[
        list[str], typer.Argument(metavar="PATH|-...", help="Files, folders, a kustomization or a chart.")
    ],
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="SITUATION,...", help="cold-start, rollout, rotation, outage, enforcer, uninstall."),
    ] = None,
    namespace: Annotated[str, typer.Option(metavar="NS", help="For objects that name none.")] = "default",
    probes: Annotated[
        list[str] | None, typer.Option("--probe", metavar="FILE", help="Objects of your own to probe with.")
    ] = None,
    images: Annotated[
        list[str] | None,
        typer.Option("--image", metavar="NAME|ARCHIVE", help="Run this image, and not the stand-in."),
    ] = None,
    fail_on: Annotated[str, typer.Option(metavar="SEVERITY", help="info, warning, error or never.")] = "error",
    out: options.Out = options.DEFAULT_OUT,
    kubernetes: options.Kubernetes = DEFAULT_KUBERNETES,
    node_image: options.KindImage = None,
    kind_bin: options.KindBin = None,
    kubectl_bin: options.KubectlBin = None,
) -> None:
    """Put your own install manifests through the races."""
    from hookrace.check.command import run_check  # the other commands need none of it

    threshold = options.one_of("--fail-on", fail_on, (*SEVERITIES, "never"))
    settings = Settings(kubernetes, node_image, kind_bin, kubectl_bin)
    store.ensure_writable(out)
    situations = [each for given in only or [] for each in given.split(",")]
    result = run_check(paths, settings, only=situations, namespace=namespace, probes=probes or [], images=images or [])
    result.fail_on = None if threshold == "never" else threshold
    options.finish(result, out)
