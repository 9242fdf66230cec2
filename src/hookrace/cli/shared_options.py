"""The options that several commands share, and the ending that they share."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from hookrace.analysis.judge import rejected_input
from hookrace.core.errors import InputError
from hookrace.core.result import VERDICTS, Result, reaches
from hookrace.report import github, store, terminal
from hookrace.runner.session import drop_needless_files

T = TypeVar("T", bound=str)

DEFAULT_OUT = Path("hookrace-out")

Out = Annotated[Path, typer.Option("--out", metavar="DIR", help="Where result.json and the reports go.")]
Sets = Annotated[list[str] | None, typer.Option("--set", metavar="NAME=V[,V...]", help="Replace a parameter's values.")]
Jobs = Annotated[int | None, typer.Option("--jobs", min=1, metavar="N", help="Variants at a time. Default: 16 a core.")]
Shard = Annotated[str | None, typer.Option("--shard", metavar="I/N", help="Run only the I-th of N equal parts.")]
KUBERNETES = typer.Option(
    "--kubernetes-version", metavar="MINOR", help="1.29 to 1.37. Default: that of --kind-image, or 1.34."
)
Kubernetes = Annotated[str | None, KUBERNETES]
KindImage = Annotated[
    str | None, typer.Option("--kind-image", metavar="IMAGE", help="A node image, or 'local' to build one.")
]
KindBin = Annotated[
    str | None, typer.Option("--kind-bin", metavar="PATH", help="A kind to use instead of the pinned one.")
]
KubectlBin = Annotated[str | None, typer.Option("--kind-kubectl-bin", metavar="PATH", help="Likewise for kubectl.")]
Routing = Annotated[
    bool,
    typer.Option(
        "--aggregator-routing/--no-aggregator-routing",
        help="Whether the API server calls a webhook's pods directly, or through kube-proxy.",
    ),
]
Installs = Annotated[
    list[str] | None,
    typer.Option("--install", metavar="PATH|-", help="Run on your own install, as `check` reads it, and not the toy."),
]
NAMESPACE = typer.Option("--namespace", metavar="NS", help="For the install's objects that name none.")
Namespace = Annotated[str, NAMESPACE]
Probes = Annotated[list[str] | None, typer.Option("--probe", metavar="FILE", help="Objects of your own to probe with.")]
Images = Annotated[
    list[str] | None, typer.Option("--image", metavar="NAME|ARCHIVE", help="Run this image, and not the stand-in.")
]
PULL = typer.Option("--pull/--no-pull", help="Pull every image of the install, and run them all for real.")
Pull = Annotated[bool, PULL]
Workload = Annotated[
    str | None,
    typer.Option(
        "--workload", metavar="FILE", help="What to deploy beside the install. Default: made from the probes."
    ),
]
Values = Annotated[list[str] | None, typer.Option("--values", metavar="FILE", help="For a chart, as for helm.")]
HelmSets = Annotated[
    list[str] | None, typer.Option("--helm-set", metavar="KEY=VALUE", help="For a chart, as helm's --set.")
]
Release = Annotated[str | None, typer.Option("--release", metavar="NAME", help="A chart's release. Default: release.")]
ChartVersion = Annotated[
    str | None, typer.Option("--chart-version", metavar="VERSION", help="Of a chart that is given by its URL.")
]
HelmBin = Annotated[
    str | None, typer.Option("--helm-bin", metavar="PATH", help="A helm to use instead of the pinned one.")
]
Tool = Annotated[
    str | None,
    typer.Option(
        "--tool", metavar="NAME", help="kubectl, kubectl-server-side, helm, argocd or flux. Default: helm for a chart."
    ),
]
Verbose = Annotated[bool | None, typer.Option("--verbose", "-v", help="Show all, and not only the findings.")]
Config = Annotated[
    str | None, typer.Option("--config", metavar="FILE", help="Default: hookrace.toml, or else pyproject.toml.")
]
Releases = Annotated[
    str | None, typer.Option("--config", metavar="FILE", help="Run on the [[release]] tables of this settings file.")
]
Keep = Annotated[bool, typer.Option("--keep-cluster", help="Keep the cluster for later runs, as `hookrace up` does.")]


def one_of(flag: str, given: str, accepted: Sequence[T]) -> T:
    for each in accepted:
        if each == given.strip().lower():
            return each
    raise InputError(f"{flag} cannot be {given!r}. Accepted: {', '.join(accepted)}.")


def finish(result: Result, out: Path, *, verbose: bool = False) -> None:
    """Save and show a result, and exit as it deserves."""
    drop_needless_files(result)
    try:
        store.save(result, out)
    except BaseException:
        with suppress(OSError):
            terminal.print_result(result)  # so that a long run is not lost with the disk
        raise
    with suppress(OSError):  # a reader that has gone, such as `head`, changes neither the report nor the status
        github.publish(result)
        terminal.print_result(result, out, verbose=verbose)
    raise typer.Exit(exit_status(result))


def exit_status(result: Result) -> int:
    if any(map(rejected_input, result.variants)):
        return 2
    if result.incomplete or any(each.verdict == "error" for each in result.variants):
        return 3
    if result.check:
        return int(any(each.fails(result.fail_on) for each in result.findings))
    return int(any(reaches(each.verdict, result.fail_on, VERDICTS) for each in result.variants))
