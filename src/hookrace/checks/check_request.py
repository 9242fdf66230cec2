"""From the options of one check to its subject and its situations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from hookrace.checks.situations import node_loss
from hookrace.checks.variants import Choices, choose
from hookrace.core.config import Options
from hookrace.core.errors import InputError
from hookrace.install.subject import Subject
from hookrace.installers.releases import Release
from hookrace.machine import capacity
from hookrace.machine.node_image import kubernetes_for
from hookrace.machine.pins import DEFAULT_KUBERNETES
from hookrace.runner.variants import parse_shard


@dataclass(frozen=True)
class Asked:
    options: Options
    choices: Choices
    subject: Subject


def asked_by(options: Options, releases: Sequence[Release] = ()) -> Asked:
    try:
        shard = None if options.shard is None else parse_shard(options.shard)
        kubernetes = kubernetes_for(options.kubernetes_version, options.kind_image)
        choices = replace(choose(options.only, options.platform), shard=shard)
        choices = replace(choices, replay_flags=_against_the_file(options, choices, kubernetes))
        nodes = _checked_nodes(options, choices)
        subject = _read(options, releases, kubernetes)
        return Asked(options, choices, replace(subject, platforms=choices.platforms, nodes=nodes))
    except InputError as error:
        raise (InputError(f"in the profile {options.name}: {error}") if options.name else error) from None


def _against_the_file(options: Options, choices: Choices, kubernetes: str) -> list[str]:
    """A replay reads the settings too. Where this run has the default, it must say so if they give something else."""
    file = options.without_flags
    is_needed = {
        ("--no-pull",): file.pull and not options.pull,
        ("--no-prove-fixes",): file.prove_fixes and not options.prove_fixes,
        ("--no-keep-cluster",): file.keep_cluster and not options.keep_cluster,
        ("--namespace", "default"): options.namespace == "default" != file.namespace,
        ("--platform", "none"): file.platform not in ([], ["none"]) and not choices.platforms,
        ("--kubernetes-version", kubernetes): kubernetes == DEFAULT_KUBERNETES
        and file.kubernetes_version not in (None, kubernetes),
        ("--shard", "1/1"): file.shard is not None,  # or its one situation may fall to another shard
        ("--kind-bin", str(options.kind_bin)): options.kind_bin != file.kind_bin,
        ("--kind-kubectl-bin", str(options.kind_kubectl_bin)): options.kind_kubectl_bin != file.kind_kubectl_bin,
        ("--config", str(options.file)): options.is_of_a_named_file and not releases_in(options),
    }
    return [word for flag, needed in is_needed.items() if needed for word in flag]


def _read(options: Options, releases: Sequence[Release], kubernetes: str) -> Subject:
    tables = [] if releases else releases_in(options)
    return Subject.read(
        *options.manifests,
        namespace=options.namespace,
        images=options.image,
        probes=options.probe,
        then=options.then,
        from_=options.from_,
        registered=options.registered,
        values=options.values,
        helm_set=options.helm_set,
        release=options.helm_release,
        chart_version=options.chart_version,
        helm_bin=options.helm_bin,
        pull=options.pull,
        tool=options.tool,
        kubernetes=kubernetes,
        releases=releases or tables,
        config=options.file if tables else None,
    )


def releases_in(options: Options) -> list[Release]:
    """None if paths are given, since a flag wins over the file."""
    return [
        Release(
            name=each.name,
            manifests=each.manifests,
            namespace=each.namespace,
            values=each.values,
            helm_set=each.helm_set,
            tool=each.tool,
            images=each.image,
            from_=each.from_,
            registered=each.registered,
            then=each.then,
            chart_version=each.chart_version,
        )
        for each in ([] if options.manifests else options.tables)
    ]


def _checked_nodes(options: Options, choices: Choices) -> int:
    if options.nodes is not None and options.nodes < 1:
        raise InputError(f"--nodes cannot be {options.nodes}. Give the number of workers, from 1, or leave it out.")
    nodes = options.nodes or 0
    if nodes < 2 and options.only and node_loss in choices.situations:
        raise InputError("node-loss needs a node that is left. Add --nodes 2, or more.")
    if nodes and nodes > (most := capacity.most_workers(nodes)).count:
        raise InputError(f"--nodes {nodes} is more than this machine holds, which is {most.count}: {most.reason}.")
    return nodes
