"""Builds a `Config` from the options of the pytest command line."""

import pytest

from hookrace.core.config import Config
from hookrace.core.errors import InputError
from hookrace.testing import kind_options


def config_from_pytest(pytest_config: pytest.Config) -> Config:
    """Return the options that hold for the whole pytest run: its cluster, its shard and its output folder."""
    jobs = pytest_config.getoption("hookrace_jobs")
    if jobs is not None and jobs < 1:
        raise InputError(f"--hookrace-jobs cannot be {jobs}. Accepted: a whole number from 1.")
    return Config.from_arguments(
        jobs=jobs,
        shard=pytest_config.getoption("hookrace_shard") or None,
        out=pytest_config.invocation_params.dir / pytest_config.getoption("hookrace_out"),
        kubernetes_version=pytest_config.getoption("hookrace_kubernetes") or None,
        aggregator_routing=not pytest_config.getoption("hookrace_no_routing"),
        kind_image=kind_options.get_option(pytest_config, "kind_image"),
        kind_bin=kind_options.get_option(pytest_config, "kind_bin"),
        kind_kubectl_bin=kind_options.get_option(pytest_config, "kind_kubectl_bin"),
        keep_cluster=kind_options.get_option(pytest_config, "keep_cluster"),
    )
