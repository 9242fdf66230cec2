"""list, run, sweep and report."""

import random
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from hookrace.checks import shards
from hookrace.checks.check_request import releases_in
from hookrace.cli import shared_options
from hookrace.cluster.settings import Settings
from hookrace.core import progress
from hookrace.core.config import SettingsFile
from hookrace.core.errors import InputError
from hookrace.core.result import VERDICTS, Sweep
from hookrace.core.scenario_spec.parameters import parse_seconds
from hookrace.core.scenario_spec.scenario import Scenario
from hookrace.install.subject import Subject
from hookrace.machine.node_image import kubernetes_for
from hookrace.report import store
from hookrace.report.text import count
from hookrace.runner import variants
from hookrace.runner.session import Session
from hookrace.runner.sweep import Plan
from hookrace.scenarios import catalog


def list_scenarios(
    targets: Annotated[
        list[str] | None, typer.Argument(metavar="[SCENARIO|FILE.py]...", help="Show these in full.")
    ] = None,
) -> None:
    """List the scenarios and their parameters."""
    for scenario in (
        [each for target in targets for each in catalog.find(target)] if targets else catalog.BUILT_IN.values()
    ):
        size = count(len(variants.expand([scenario], {})), "variant")
        print(f"{scenario.name} ({size}{'; takes --install' if scenario.takes_subject else ''})\n  {scenario.summary}")
        for name, parameter in scenario.parameters.items():
            accepted = f"  (accepts {parameter.accepted})" if targets else ""
            print(f"    {name}={','.join(map(str, parameter.defaults))}{accepted}")


def run(
    targets: Annotated[list[str], typer.Argument(metavar="SCENARIO|FILE.py...")],
    sets: shared_options.Sets = None,
    installs: shared_options.Installs = None,
    images: shared_options.Images = None,
    pull: shared_options.Pull = False,
    workload: shared_options.Workload = None,
    namespace: shared_options.Namespace = "default",
    probes: shared_options.Probes = None,
    values: shared_options.Values = None,
    helm_set: shared_options.HelmSets = None,
    release: shared_options.Release = None,
    chart_version: shared_options.ChartVersion = None,
    helm_bin: shared_options.HelmBin = None,
    tool: shared_options.Tool = None,
    config: shared_options.Releases = None,
    repeat: Annotated[
        int, typer.Option(min=1, max=10_000, metavar="N", help="Run each variant N times, and report rates.")
    ] = 1,
    jitter: Annotated[
        str, typer.Option(metavar="DURATION", help="Move each delay by up to this much, either way.")
    ] = "0",
    seed: Annotated[int | None, typer.Option(metavar="N", help="Replay the --jitter of an earlier run.")] = None,
    jobs: shared_options.Jobs = None,
    shard: shared_options.Shard = None,
    fail_on: Annotated[
        str | None, typer.Option(metavar="VERDICT", help="Exit 1 at this verdict or a worse one.")
    ] = None,
    out: shared_options.Out = shared_options.DEFAULT_OUT,
    kubernetes: shared_options.Kubernetes = None,
    image: shared_options.KindImage = None,
    kind_bin: shared_options.KindBin = None,
    kubectl_bin: shared_options.KubectlBin = None,
    routing: shared_options.Routing = True,
    keep: shared_options.Keep = False,
) -> None:
    """Run scenarios, all their variants side by side."""
    scenarios = catalog.by_name(each for target in targets for each in catalog.find(target))
    given = _Install(
        images, workload, namespace, probes, values, helm_set, release, chart_version, helm_bin, tool, pull
    )
    kubernetes = kubernetes_for(kubernetes, image)
    subject = given.subject(list(scenarios.values()), installs, config, kubernetes)
    selected = variants.expand(list(scenarios.values()), variants.parse_assignments(sets or []), subject)
    spread = _duration("--jitter", jitter)
    if spread and seed is None:
        seed = random.randrange(1_000_000)
    selected, part = variants.repeated(selected, repeat, spread, seed or 0), None
    if shard:
        selected, part = variants.shard(selected, *variants.parse_shard(shard))
    threshold = fail_on and shared_options.one_of("--fail-on", fail_on, VERDICTS[1:])
    settings = Settings(kubernetes, image, kind_bin, kubectl_bin, routing, keep)
    store.ensure_writable(out)
    if spread:
        progress.say(f"To replay these delays, add --seed {seed}")
    with Session(settings, jobs) as session:
        result = session.run(lambda run_batch: run_batch(selected))
    result.fail_on, result.shard, result.seed = threshold, part, seed if spread else None
    shared_options.finish(result, out)


def sweep(
    target: Annotated[str, typer.Argument(metavar="SCENARIO")],
    vary: Annotated[str, typer.Option(metavar="NAME=LO..HI", help="The duration to vary, and its range.")],
    sets: shared_options.Sets = None,
    installs: shared_options.Installs = None,
    images: shared_options.Images = None,
    pull: shared_options.Pull = False,
    workload: shared_options.Workload = None,
    namespace: shared_options.Namespace = "default",
    probes: shared_options.Probes = None,
    values: shared_options.Values = None,
    helm_set: shared_options.HelmSets = None,
    release: shared_options.Release = None,
    chart_version: shared_options.ChartVersion = None,
    helm_bin: shared_options.HelmBin = None,
    tool: shared_options.Tool = None,
    config: shared_options.Releases = None,
    resolution: Annotated[
        str, typer.Option(metavar="DURATION", help="How closely to find an edge. Default: 1/64 of the range.")
    ] = "0",
    jobs: shared_options.Jobs = None,
    out: shared_options.Out = shared_options.DEFAULT_OUT,
    kubernetes: shared_options.Kubernetes = None,
    image: shared_options.KindImage = None,
    kind_bin: shared_options.KindBin = None,
    kubectl_bin: shared_options.KubectlBin = None,
    routing: shared_options.Routing = True,
    keep: shared_options.Keep = False,
) -> None:
    """Find where a scenario's verdict changes as one duration grows."""
    scenario, *others = catalog.find(target)
    if others:
        raise InputError(f"{target} has several scenarios. Name one, as in {target}:{scenario.name}")
    given = _Install(
        images, workload, namespace, probes, values, helm_set, release, chart_version, helm_bin, tool, pull
    )
    kubernetes = kubernetes_for(kubernetes, image)
    subject = given.subject([scenario], installs, config, kubernetes)
    plan = Plan(scenario, vary, variants.parse_assignments(sets or []), _duration("--resolution", resolution), subject)
    settings = Settings(kubernetes, image, kind_bin, kubectl_bin, routing, keep)
    store.ensure_writable(out)
    with Session(settings, jobs) as session:
        result = session.run(plan)
    result.sweep = Sweep(parameter=plan.parameter, edges=plan.edges(result.variants))
    shared_options.finish(result, out)


def report(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Folders with a result.json.")],
    out: shared_options.Out = shared_options.DEFAULT_OUT,
    verbose: shared_options.Verbose = None,
) -> None:
    """Render saved results again, merged into one. Needs no cluster."""
    result = shards.merged([store.load(folder) for folder in folders])
    store.ensure_writable(out)
    shared_options.finish(result, out, verbose=bool(verbose))


class _Install(NamedTuple):
    """The flags that go with --install."""

    image: list[str] | None
    workload: str | None
    namespace: str
    probe: list[str] | None
    values: list[str] | None
    helm_set: list[str] | None
    release: str | None
    chart_version: str | None
    helm_bin: str | None
    tool: str | None
    pull: bool

    def subject(
        self, scenarios: list[Scenario], paths: list[str] | None, config: str | None, kubernetes: str
    ) -> Subject:
        releases = [] if config is None else releases_in(SettingsFile.find(config).read())
        if config is not None and not releases:
            raise InputError(f"--config {config} has no [[release]] table. For one install, use --install PATH.")
        if not paths and not releases:
            given = self._asdict() | {"namespace": self.namespace != "default"}
            if name := next((name for name, value in given.items() if value or value == ""), None):
                raise InputError(
                    f"--{name.replace('_', '-')} goes with an install of your own. "
                    "Add --install PATH, or leave it out to run the toy."
                )
            return Subject()
        catalog.require_subjects(scenarios)
        return Subject.read(
            *(paths or ()),
            namespace=self.namespace,
            images=self.image or (),
            workload=self.workload,
            probes=self.probe or (),
            values=self.values or (),
            helm_set=self.helm_set or (),
            release=self.release,
            chart_version=self.chart_version,
            helm_bin=self.helm_bin,
            pull=self.pull,
            tool=self.tool,
            kubernetes=kubernetes,
            releases=releases,
            config=config,
        )


def _duration(flag: str, given: str) -> float:
    try:
        return parse_seconds(given)
    except ValueError:
        raise InputError(f"{flag} cannot be {given!r}. Accepted: a duration such as 2, 2s or 500ms.") from None
