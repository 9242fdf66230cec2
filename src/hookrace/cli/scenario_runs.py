"""What `hookrace run` and `hookrace sweep` do, from a `Config` to a `Result`."""

import random
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hookrace.cluster.settings import ClusterSettings
from hookrace.core import progress
from hookrace.core.config import Config, SettingsFile, Topic, one_of, option_fields
from hookrace.core.errors import InputError
from hookrace.core.result import VERDICTS, Result
from hookrace.core.scenario_spec.parameters import parse_seconds
from hookrace.core.scenario_spec.scenario import Scenario
from hookrace.install.subject import Subject
from hookrace.report import store
from hookrace.runner import variants
from hookrace.runner.session import Session
from hookrace.runner.sweep import EdgeSearch
from hookrace.scenarios import catalog


def find_scenarios(targets: Sequence[str]) -> list[Scenario]:
    """Return the scenarios that have these names or are defined in these Python files."""
    return [scenario for target in targets for scenario in catalog.find(target)]


def run_scenarios(config: Config) -> Result:
    """Run the selected variants of `config.scenarios`. All input is checked before a cluster starts."""
    scenarios = list(catalog.by_name(find_scenarios(config.scenarios)).values())
    subject = _load_subject(config, scenarios)
    selected = variants.expand_to_variants(scenarios, variants.parse_assignments(config.set), subject)
    jitter, seed = _parse_duration("--jitter", config.jitter), None
    if jitter:
        seed = random.randrange(1_000_000) if config.seed is None else config.seed
    selected, shard = variants.repeated(selected, config.repeat, jitter, seed or 0), None
    if config.shard:
        selected, shard = variants.shard(selected, *variants.parse_shard(config.shard))
    fail_on = one_of("--fail-on", config.fail_on, VERDICTS[1:]) if config.fail_on else None

    with _open_session(config) as session:
        if jitter:
            progress.say(f"To repeat this run with the same random delays, add --seed {seed}")
        result = session.run(session.with_discovered_webhooks(selected)).result()
    return result.model_copy(update={"fail_on": fail_on, "shard": shard, "seed": seed})


def sweep_scenario(config: Config) -> Result:
    """Search for the values of `config.vary` at which the scenario's verdict changes."""
    scenario, *others = find_scenarios([config.swept_scenario])
    if others:
        target = config.swept_scenario
        raise InputError(f"{target} has several scenarios. Name one, as in {target}:{scenario.name}")
    subject = _load_subject(config, [scenario])
    resolution = _parse_duration("--resolution", config.resolution)
    search = EdgeSearch(scenario, config.vary, variants.parse_assignments(config.set), resolution, subject)
    with _open_session(config) as session:
        return search.run(session)


def _load_subject(config: Config, scenarios: Sequence[Scenario]) -> Subject:
    """Return the install to test, from --install or from the `[[release]]` tables of --config.

    If neither is given, return the built-in sample webhook.
    """
    if config.config is not None:
        settings = SettingsFile.find(config.config).load()
        if not settings.releases:
            raise InputError(f"--config {config.config} has no [[release]] table. For one install, use --install PATH.")
        config = replace(config, releases=settings.releases, sources=settings.top_level.values.get("sources", {}))
    if config.manifests or config.releases:
        catalog.require_subjects(scenarios)
        return Subject.from_config(config)
    for field in option_fields():
        if field.topic is Topic.INSTALL and getattr(config, field.name) != field.default:
            raise InputError(
                f"--{field.public_name} applies only to an install of your own. Add --install PATH, or remove "
                f"--{field.public_name} to test the built-in sample webhook."
            )
    return Subject()


def _open_session(config: Config) -> Session:
    settings = replace(ClusterSettings.from_config(config), keep_cluster=config.keep_cluster)
    store.ensure_writable(Path(config.out))
    return Session(settings, config.jobs)


def _parse_duration(flag: str, value: str) -> float:
    try:
        return parse_seconds(value)
    except ValueError:
        raise InputError(f"{flag} cannot be {value!r}. Accepted: a duration such as 2, 2s or 500ms.") from None
