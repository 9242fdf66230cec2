"""The implementation of the `hookrace_check` fixture."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from hookrace.checks.pipeline import run_check
from hookrace.cluster.settings import ClusterSettings
from hookrace.core.config import Command, Config, PathLike, Topic, load_check_configs, option_fields
from hookrace.core.result import Result
from hookrace.machine.pins import DEFAULT_KUBERNETES
from hookrace.runner.session import Session


def require_known_arguments(arguments: Mapping[str, Any]) -> None:
    """Raise TypeError unless each argument is an option of `hookrace check` that a single test may choose.

    The cluster and the output belong to the whole pytest run, and come from pytest's own options.
    """
    known = {"releases", "sources"}
    for field in option_fields():
        if field.flag_for(Command.CHECK) and field.topic not in (Topic.CLUSTER, Topic.OUTPUT):
            known |= {field.name, field.keyword}
    known.remove("manifests")  # these are the positional arguments
    for name in arguments:
        if name not in known:
            raise TypeError(f"hookrace_check() got an unexpected keyword argument {name!r}")


def check_in_session(session: Session, paths: Sequence[PathLike], arguments: Mapping[str, Any]) -> Result:
    """Run a check on the clusters of the pytest run."""
    configs = load_check_configs(manifests=paths, **arguments)
    result = run_check([_with_cluster(config, session.settings) for config in configs], session)
    return result.model_copy(update={"fail_on": None})  # the test's own assertions decide whether it fails


def _with_cluster(config: Config, cluster: ClusterSettings) -> Config:
    """Override the cluster options from the settings file with the options of the pytest run.

    Charts are then rendered for the right Kubernetes version, and commands that reproduce a finding use that version.
    """
    is_default = (
        cluster.kubernetes_version == DEFAULT_KUBERNETES and not cluster.node_image and not config.kubernetes_version
    )
    return replace(
        config, kubernetes_version=None if is_default else cluster.kubernetes_version, kind_image=cluster.node_image
    )
