"""check."""

from typing import Annotated

import typer

from hookrace.check import choose, run_check
from hookrace.cli import options
from hookrace.cluster.settings import Settings
from hookrace.machine.pins import DEFAULT_KUBERNETES
from hookrace.report import store
from hookrace.result import SEVERITIES
from hookrace.run.session import Session
from hookrace.subject.subject import Subject


def check(
    paths: Annotated[
        list[str], typer.Argument(metavar="PATH|-...", help="Files, folders, a kustomization or a chart.")
    ],
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SITUATION,...",
            help="cold-start, rollout, rotation, outage, hang, drain, restore, enforcer, upgrade, uninstall.",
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
    platform: Annotated[str | None, typer.Option(metavar="NAME", help="aks: warn of what matters only there.")] = None,
    namespace: options.Namespace = "default",
    probes: options.Probes = None,
    images: options.Images = None,
    pull: options.Pull = False,
    values: options.Values = None,
    helm_set: options.HelmSets = None,
    release: options.Release = None,
    helm_bin: options.HelmBin = None,
    fail_on: Annotated[str, typer.Option(metavar="SEVERITY", help="info, warning, error or never.")] = "error",
    out: options.Out = options.DEFAULT_OUT,
    kubernetes: options.Kubernetes = DEFAULT_KUBERNETES,
    node_image: options.KindImage = None,
    kind_bin: options.KindBin = None,
    kubectl_bin: options.KubectlBin = None,
) -> None:
    """Put your own install manifests through the races."""
    threshold = options.one_of("--fail-on", fail_on, (*SEVERITIES, "never"))
    settings = Settings(kubernetes, node_image, kind_bin, kubectl_bin)
    store.ensure_writable(out)
    chosen = choose(only or [], platform)
    subject = Subject.read(
        *paths,
        namespace=namespace,
        images=images or (),
        probes=probes or (),
        then=then or (),
        from_=from_ or (),
        registered=registered,
        values=values or (),
        helm_set=helm_set or (),
        release=release,
        helm_bin=helm_bin,
        pull=pull,
    )
    with Session(settings) as session:
        result = run_check(subject, chosen, session)
    result.fail_on = None if threshold == "never" else threshold
    options.finish(result, out)
