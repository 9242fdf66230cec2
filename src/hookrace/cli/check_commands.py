"""init, check, accept and explain."""

import difflib
import textwrap
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from hookrace.checks import Request
from hookrace.checks.findings import MEANINGS
from hookrace.checks.situations import SITUATIONS
from hookrace.cli import progress_board, shared_options
from hookrace.cluster.settings import Settings
from hookrace.core import progress
from hookrace.core.config import Options, SettingsFile
from hookrace.core.errors import InputError
from hookrace.core.result import SEVERITIES
from hookrace.init import start
from hookrace.machine.node_image import kubernetes_for
from hookrace.report import store
from hookrace.report.text import printable
from hookrace.runner.session import Session


def init() -> None:
    """Find this folder's charts and kustomizations, and write hookrace.toml and a workflow. Nothing is overwritten."""
    for sentence in start():
        print(printable(sentence))


def check(
    paths: Annotated[
        list[str] | None,
        typer.Argument(metavar="PATH|-...", help="Files, folders, a kustomization, or a chart or its URL."),
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SITUATION,...",
            help=f"{', '.join(each.name for each in SITUATIONS)}.",
        ),
    ] = None,
    then: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="A part of the install that is applied once the rest is up. Repeatable."),
    ] = None,
    from_: Annotated[
        list[str] | None,
        typer.Option("--from", metavar="PATH|git:REF", help="The release to upgrade from. Default: this one."),
    ] = None,
    registered: Annotated[
        str | None, typer.Option(metavar="FILE", help="The configurations that the server registers for itself.")
    ] = None,
    platform: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="aks or gke, to warn of what matters only there, or none. Repeatable."),
    ] = None,
    nodes: Annotated[
        int | None, typer.Option(metavar="N", help="Run on N workers, in different zones. Default: one node for all.")
    ] = None,
    namespace: Annotated[str | None, shared_options.NAMESPACE] = None,
    probes: shared_options.Probes = None,
    images: shared_options.Images = None,
    pull: Annotated[bool | None, shared_options.PULL] = None,
    values: shared_options.Values = None,
    helm_set: shared_options.HelmSets = None,
    release: shared_options.Release = None,
    chart_version: shared_options.ChartVersion = None,
    helm_bin: shared_options.HelmBin = None,
    tool: shared_options.Tool = None,
    shard: shared_options.Shard = None,
    prove_fixes: Annotated[
        bool | None, typer.Option("--prove-fixes/--no-prove-fixes", help="Check again, with the fixes applied.")
    ] = None,
    keep_cluster: Annotated[
        bool | None,
        typer.Option("--keep-cluster/--no-keep-cluster", help="Leave the worst finding's cluster to look at."),
    ] = None,
    config: shared_options.Config = None,
    profile: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this profile of the settings. Default: all of them.")
    ] = None,
    verbose: shared_options.Verbose = None,
    fail_on: Annotated[
        str | None, typer.Option(metavar="SEVERITY", help="info, warning, error or never. Default: error.")
    ] = None,
    out: Annotated[str | None, typer.Option(metavar="DIR", help="Where the reports go. Default: hookrace-out.")] = None,
    kubernetes: shared_options.Kubernetes = None,
    node_image: shared_options.KindImage = None,
    kind_bin: shared_options.KindBin = None,
    kubectl_bin: shared_options.KubectlBin = None,
) -> None:
    """Put your own install manifests through the races."""
    chosen = (
        SettingsFile.find(config)
        .read()
        .of_profiles(
            profile,
            manifests=paths,
            only=only,
            then=then,
            from_=from_,
            registered=registered,
            platform=platform,
            nodes=nodes,
            namespace=namespace,
            probe=probes,
            image=images,
            pull=pull,
            values=values,
            helm_set=helm_set,
            release=release,
            chart_version=chart_version,
            helm_bin=helm_bin,
            tool=tool,
            shard=shard,
            prove_fixes=prove_fixes,
            keep_cluster=keep_cluster,
            verbose=verbose,
            fail_on=fail_on,
            out=out,
            kubernetes_version=kubernetes,
            kind_image=node_image,
            kind_bin=kind_bin,
            kind_kubectl_bin=kubectl_bin,
        )
    )
    thresholds = [shared_options.one_of("--fail-on", each.fail_on, (*SEVERITIES, "never")) for each in chosen]
    sessions = {settings: Session(settings, short_lived=True) for settings in map(_settings_of, chosen)}
    folder, is_verbose = Path(chosen[0].out), any(each.verbose for each in chosen)
    store.ensure_writable(folder)
    if not is_verbose:
        progress.say_little()
    request = Request(chosen)
    with ExitStack() as closing:
        for session in sessions.values():
            closing.enter_context(session)
        closing.enter_context(progress_board.shown())
        result = request.run(lambda each: sessions[_settings_of(each)])
    result.fail_on = next((each for each in SEVERITIES if each in thresholds), None)
    shared_options.finish(result, folder, verbose=is_verbose)


def _settings_of(chosen: Options) -> Settings:
    version = kubernetes_for(chosen.kubernetes_version, chosen.kind_image)
    return Settings(version, chosen.kind_image, chosen.kind_bin, chosen.kind_kubectl_bin)


def accept(
    folder: Annotated[Path, typer.Argument(metavar="RESULT_DIR", help="The output folder of a check.")],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why they are acceptable, for whoever reads the file.")],
    only: Annotated[
        list[str] | None, typer.Option("--key", "--finding", metavar="KEY|ID", help="Only this finding. Repeatable.")
    ] = None,
    config: shared_options.Config = None,
) -> None:
    """Record a result's warnings and errors as accepted, so that they fail no later check."""
    if not reason.strip():
        raise InputError("--reason is empty. Say why these findings are acceptable.")
    result, file = store.load(folder), SettingsFile.find(config, must_exist=False)
    if not result.check or not all(each.key for each in result.findings):
        raise InputError(f"{folder} has no findings with keys. Run `hookrace check` again, and accept its result.")
    for name in only or ():
        if not any(name in (each.key, each.id) for each in result.findings):
            close = difflib.get_close_matches(
                name, [word for each in result.findings for word in (each.key, each.id)], 1
            )
            hint = (
                f"Did you mean {close[0]}?" if close else "`check` prints each finding's key, and the report has them."
            )
            raise InputError(f"--key {name} is no finding of {folder}, so {file.path} is unchanged. {hint}")
    wanted = [
        each for each in result.findings if ({each.key, each.id} & set(only) if only else each.severity != "info")
    ]
    new = file.accept(wanted, reason.strip())
    for each in new:
        print(printable(f"Accepted in {file.path}: {each.key}{''.join(f', for {name}' for name in each.profiles)}"))
    if not new:
        print("There is nothing new to accept.")


def explain(name: Annotated[str | None, typer.Argument(metavar="ID", help="A finding's id or key.")] = None) -> None:
    """Say what a finding means, how it is shown and how to fix it. With no ID, list them."""
    if name is None:
        print("\n".join(f"{each}: {meaning.means}" for each, meaning in MEANINGS.items()))
        return
    name = shared_options.one_of("ID", name.partition(":")[0], list(MEANINGS))
    meaning = MEANINGS[name]
    where = (
        f"In the situation {' or '.join(meaning.situations.split())}." if meaning.situations else "In any situation."
    )
    parts = {
        "What it means": meaning.means,
        "How it is shown": f"{where} {meaning.shown}",
        "How to fix it": meaning.fix,
    }
    print(name)
    for heading, text in parts.items():
        print(f"\n{heading}\n{textwrap.fill(text, 100, initial_indent='  ', subsequent_indent='  ')}")
