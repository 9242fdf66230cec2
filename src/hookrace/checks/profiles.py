"""Joins the results of a check's profiles into one, in which a finding that several have is shown once."""

import shlex
from collections.abc import Sequence

from hookrace.core.config import OWN, Options
from hookrace.core.errors import InputError
from hookrace.core.result import Finding, Result
from hookrace.report.merge import merge


def require_one_report(chosen: Sequence[Options]) -> None:
    for name in ("out", "shard"):
        if len({getattr(each, name) for each in chosen}) > 1:
            raise InputError(f"the profiles differ in {name}, and go into one report. Pass --{name}, or one --profile.")
    if len(chosen) > 1 and any("-" in (*each.manifests, *each.then, *each.from_) for each in chosen):
        raise InputError("standard input can be read for one profile only. Pass --profile, or save it to a file.")


def joined(runs: Sequence[tuple[Options, Result]]) -> Result:
    if not runs[0][0].name:
        return runs[0][1]
    result = merge([_labelled(each, options).model_copy(update={"shard": None}) for options, each in runs])
    if shards := [each.shard for _, each in runs if each.shard]:
        digests = {name: "+".join(getattr(each, name) for each in shards) for name in ("selection", "contents")}
        result.shard = shards[0].model_copy(update=digests)
    if len({options.fail_on for options, _ in runs}) > 1:
        thresholds = {options.name: options.fail_on.strip().lower() for options, _ in runs}
        for each in result.findings:
            each.fail_on = thresholds[each.profiles[0]]
    result.findings = shown_once(result.findings)
    return result


def shown_once(findings: Sequence[Finding]) -> list[Finding]:
    """But apart where it is worse in one profile, or accepted in only one."""
    first: dict[object, Finding] = {}
    for each in findings:
        shown = first.setdefault((each.key, each.severity, each.accepted, each.fail_on), each)
        shown.profiles = list(dict.fromkeys([*shown.profiles, *each.profiles]))
    return list(first.values())


def accepted_keys(chosen: Sequence[Options]) -> list[str]:
    """Of the entries whose profiles have all run. Only those can be said to match nothing."""
    ran = {each.name for each in chosen}
    has_all = ran.issuperset(chosen[0].profile)
    entries = (entry for each in chosen for entry in each.accepted)
    return list(dict.fromkeys(each.key for each in entries if (each.profile in ran if each.profile else has_all)))


def _labelled(result: Result, options: Options) -> Result:
    def replay(command: str) -> str:
        config = [] if options.file == OWN or "--config" in shlex.split(command) else ["--config", str(options.file)]
        return command and f"{command} {shlex.join([*config, '--profile', options.name])}"

    for outcome in result.variants:
        outcome.id, outcome.rerun = f"{outcome.id}/profile:{options.name}", replay(outcome.rerun)
        outcome.params = {**outcome.params, "profile": options.name}
    for finding in result.findings:
        finding.variant, finding.replay = f"{finding.variant}/profile:{options.name}", replay(finding.replay)
    if result.check:
        for webhook in result.check.webhooks:
            webhook.profile = options.name
    return result
