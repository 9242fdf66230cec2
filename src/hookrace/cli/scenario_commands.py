"""The commands `list`, `run`, `sweep` and `report`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from hookrace.checks.shards import merge_shards
from hookrace.cli.flags import with_config_flags
from hookrace.cli.output import report_and_exit
from hookrace.cli.scenario_runs import find_scenarios, run_scenarios, sweep_scenario
from hookrace.core.config import Command, Config
from hookrace.core.plural import count
from hookrace.report import store
from hookrace.runner import variants
from hookrace.scenarios import catalog


def list_scenarios(
    targets: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SCENARIO]...",
            help="Scenario names or Python files. Lists only these scenarios, with the values that each "
            "parameter accepts. Default: all built-in scenarios.",
        ),
    ] = None,
) -> None:
    """List the scenarios for `hookrace run` and their parameters."""
    scenarios = find_scenarios(targets) if targets else list(catalog.BUILT_IN.values())
    for scenario in scenarios:
        size = count(len(variants.expand_to_variants([scenario], {})), "variant")
        print(f"{scenario.name} ({size}{'; takes --install' if scenario.takes_subject else ''})\n  {scenario.summary}")
        for name, parameter in scenario.parameters.items():
            accepted = f"  (accepts {parameter.accepted})" if targets else ""
            print(f"    {name}={','.join(map(str, parameter.defaults))}{accepted}")


@with_config_flags(Command.RUN)
def run(**flags: Any) -> None:
    """Run scenarios that reproduce webhook race conditions.

    A scenario is a scripted experiment on a kind cluster; `hookrace list` shows the built-in scenarios. Each
    combination of a scenario's parameter values is a variant. Variants run in parallel, and each gets a verdict:
    healthy, delayed, degraded, stuck or error.
    """
    config = Config.from_arguments(**flags)
    report_and_exit(run_scenarios(config), Path(config.out))


@with_config_flags(Command.SWEEP)
def sweep(**flags: Any) -> None:
    """Find the delay at which a scenario's verdict changes.

    Runs the scenario with many values of one duration parameter, and reports each value at which the verdict changes,
    for example from healthy to stuck.
    """
    config = Config.from_arguments(**flags)
    report_and_exit(sweep_scenario(config), Path(config.out))


@with_config_flags(Command.REPORT)
def report(
    folders: Annotated[
        list[Path],
        typer.Argument(metavar="DIR...", help="Output folders of earlier runs. Each must contain a result.json."),
    ],
    **flags: Any,
) -> None:
    """Merge saved results and write their reports again.

    Use this to combine the results of runs that were split with --shard. No cluster is needed.
    """
    config = Config.from_arguments(**flags)
    result = merge_shards([store.load(folder) for folder in folders])
    store.ensure_writable(Path(config.out))
    report_and_exit(result, Path(config.out), verbose=config.verbose)
