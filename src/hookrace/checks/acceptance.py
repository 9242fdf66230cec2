"""Matches the `[[accepted]]` entries of the settings against what a check found."""

from collections.abc import Sequence

from hookrace.checks.findings import assemble_finding
from hookrace.checks.judging import JudgedInstall
from hookrace.checks.merging import rule_id_in
from hookrace.checks.registry import RULES, SITUATIONS
from hookrace.checks.situation_variants import CHECK_RUN
from hookrace.core.config import Config
from hookrace.core.result import Result


def accepted_reasons(judged: JudgedInstall, config: Config) -> dict[str, str]:
    """Return the user's reason for each finding that the settings accept, by the finding's key."""
    if not config.accepted:
        return {}
    reasons = {}
    for judgement in judged.judgements:
        finding = assemble_finding(judgement, judged.webhook_coverage, profile=config.profile_name)
        if entry := next((entry for entry in config.accepted if entry.accepts(finding)), None):
            reasons[judgement.key] = entry.reason
    return reasons


def accepted_keys(configs: Sequence[Config]) -> list[str]:
    """Return the keys of the `[[accepted]]` entries whose profiles have all run.

    An entry for a profile that did not run must not be reported as unmatched.
    """
    profiles_run = {config.profile_name for config in configs}
    have_all_run = profiles_run.issuperset(configs[0].all_profiles)
    keys = []
    for config in configs:
        for entry in config.accepted:
            if entry.profile in profiles_run or (entry.profile is None and have_all_run):
                keys.append(entry.key)
    return list(dict.fromkeys(keys))


def unmatched_keys(keys: Sequence[str], result: Result) -> list[str]:
    """Return the accepted keys that no finding has, although every situation that could show them has finished."""
    finished = {outcome.params.get("situation") for outcome in result.variants}
    for outcome in result.variants:
        if outcome.scenario == CHECK_RUN and outcome.verdict in ("error", "stuck"):
            finished.discard(outcome.params.get("situation"))
    found = {key for finding in result.findings for key in finding.every_key}
    return [key for key in keys if key not in found and finished.issuperset(_situations_that_can_show(key))]


def _situations_that_can_show(key: str) -> Sequence[str]:
    rule = RULES.get(rule_id_in(key))
    if rule is None:
        return []
    return rule.situations or list(SITUATIONS)
