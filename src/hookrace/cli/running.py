"""list, run, sweep and report."""

import random
from pathlib import Path
from typing import Annotated

import typer

from hookrace import progress
from hookrace.cli import options
from hookrace.cluster.settings import Settings
from hookrace.definition import loading, variants
from hookrace.definition.parameters import parse_seconds
from hookrace.errors import InputError
from hookrace.machine.pins import DEFAULT_KUBERNETES
from hookrace.report import store
from hookrace.report.merge import merge
from hookrace.result import VERDICTS, Sweep
from hookrace.run.session import run_session
from hookrace.run.sweep import Plan


def list_scenarios(
    targets: Annotated[
        list[str] | None, typer.Argument(metavar="[SCENARIO|FILE.py]...", help="Show these in full.")
    ] = None,
) -> None:
    """List the scenarios and their parameters."""
    for scenario in (
        [each for target in targets for each in loading.find(target)] if targets else loading.built_in().values()
    ):
        print(f"{scenario.name} ({len(variants.expand([scenario], {}))} variants)\n  {scenario.summary}")
        for name, parameter in scenario.parameters.items():
            accepted = f"  (accepts {parameter.accepted})" if targets else ""
            print(f"    {name}={','.join(map(str, parameter.defaults))}{accepted}")


def run(
    targets: Annotated[list[str], typer.Argument(metavar="SCENARIO|FILE.py...")],
    sets: options.Sets = None,
    repeat: Annotated[
        int, typer.Option(min=1, max=10_000, metavar="N", help="Run each variant N times, and report rates.")
    ] = 1,
    jitter: Annotated[
        str, typer.Option(metavar="DURATION", help="Move each delay by up to this much, either way.")
    ] = "0",
    seed: Annotated[int | None, typer.Option(metavar="N", help="Replay the --jitter of an earlier run.")] = None,
    jobs: options.Jobs = None,
    shard: Annotated[str | None, typer.Option(metavar="I/N", help="Run only the I-th of N equal parts.")] = None,
    fail_on: Annotated[
        str | None, typer.Option(metavar="VERDICT", help="Exit 1 at this verdict or a worse one.")
    ] = None,
    out: options.Out = options.DEFAULT_OUT,
    kubernetes: options.Kubernetes = DEFAULT_KUBERNETES,
    image: options.KindImage = None,
    kind_bin: options.KindBin = None,
    kubectl_bin: options.KubectlBin = None,
    routing: options.Routing = True,
    keep: options.Keep = False,
) -> None:
    """Run scenarios, all their variants side by side."""
    scenarios = {each.name: each for target in targets for each in loading.find(target)}
    selected = variants.expand(list(scenarios.values()), variants.parse_assignments(sets or []))
    spread = _duration("--jitter", jitter)
    if spread and seed is None:
        seed = random.randrange(1_000_000)
    selected, part = variants.repeated(selected, repeat, spread, seed or 0), None
    if shard:
        selected, part = variants.shard(selected, *variants.parse_shard(shard))
    threshold = fail_on and options.one_of("--fail-on", fail_on, VERDICTS[1:])
    settings = Settings(kubernetes, image, kind_bin, kubectl_bin, routing, keep)
    store.ensure_writable(out)
    if spread:
        progress.say(f"To replay these delays, add --seed {seed}")
    result = run_session(settings, jobs, lambda run_batch: run_batch(selected))
    result.fail_on, result.shard, result.seed = threshold, part, seed if spread else None
    options.finish(result, out)


def sweep(
    target: Annotated[str, typer.Argument(metavar="SCENARIO")],
    vary: Annotated[str, typer.Option(metavar="NAME=LO..HI", help="The duration to vary, and its range.")],
    sets: options.Sets = None,
    resolution: Annotated[
        str, typer.Option(metavar="DURATION", help="How closely to find an edge. Default: 1/64 of the range.")
    ] = "0",
    jobs: options.Jobs = None,
    out: options.Out = options.DEFAULT_OUT,
    kubernetes: options.Kubernetes = DEFAULT_KUBERNETES,
    image: options.KindImage = None,
    kind_bin: options.KindBin = None,
    kubectl_bin: options.KubectlBin = None,
    routing: options.Routing = True,
    keep: options.Keep = False,
) -> None:
    """Find where a scenario's verdict changes as one duration grows."""
    scenario, *others = loading.find(target)
    if others:
        raise InputError(f"{target} has several scenarios. Name one, as in {target}:{scenario.name}")
    plan = Plan(scenario, vary, variants.parse_assignments(sets or []), _duration("--resolution", resolution))
    settings = Settings(kubernetes, image, kind_bin, kubectl_bin, routing, keep)
    store.ensure_writable(out)
    result = run_session(settings, jobs, plan)
    result.sweep = Sweep(parameter=plan.parameter, edges=plan.edges(result.variants))
    options.finish(result, out)


def report(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Folders with a result.json.")],
    out: options.Out = options.DEFAULT_OUT,
) -> None:
    """Render saved results again, merged into one. Needs no cluster."""
    result = merge([store.load(folder) for folder in folders])
    store.ensure_writable(out)
    options.finish(result, out)


def _duration(flag: str, given: str) -> float:
    try:
        return parse_seconds(given)
    except ValueError:
        raise InputError(f"{flag} cannot be {given!r}. Accepted: a duration such as 2, 2s or 500ms.") from None
