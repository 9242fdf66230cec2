"""Turns situations into variants. A variant is one run of a situation, which the runner schedules onto a cluster."""

import shlex
from collections.abc import Sequence
from dataclasses import replace

from hookrace.checks.framework.situations import Situation
from hookrace.checks.registry import SITUATIONS
from hookrace.core.config import replay_flags
from hookrace.core.errors import InputError
from hookrace.core.result import Outcome, Value
from hookrace.install.replay_arguments import replay_config
from hookrace.install.subject import Subject
from hookrace.runner.variants import ReportedAs, Variant

# The values of `scenario` in result.json: a situation ran for the check itself, or to prove a fix. The name of the
# situation is in the parameter `situation`.
CHECK_RUN = "check"
PROOF_RUN = "fix"
_ALL_RELEASES = "all"


def plan_variants(subject: Subject, situations: Sequence[Situation]) -> list[Variant]:
    """Return one variant for each situation, or one for each release if the situation has `once_per_release`."""
    can_run = not subject.lacks("webhook") or any(situation.runs_without_webhooks(subject) for situation in situations)
    inputs = subject.install.inputs
    if not can_run and not inputs.is_dry_run_of_gitops_tree and not inputs.is_dry_run_with_real_images:
        raise InputError(
            "the input has CRDs but no webhooks, so only the situation upgrade can run. Add upgrade to --only."
        )
    variants = []
    for situation in situations:
        command = replay_command(subject, situation)
        for release in _releases_to_test(situation, subject):
            variants.append(_variant(situation, subject.at(release), command))
    return variants


def variant_repeating(outcome: Outcome, subject: Subject, *, trial: str = "") -> Variant:
    """Return a variant that runs an outcome's situation again, for the same release. `trial` names a run with fixes."""
    situation = SITUATIONS[str(outcome.params["situation"])]
    releases = _releases_to_test(situation, subject)
    release = str(outcome.params.get("release"))
    subject = subject.at(release if release in releases else releases[-1])
    return _variant(situation, subject, f"{outcome.rerun} --prove-fixes" if trial else outcome.rerun, trial)


def replay_command(subject: Subject, situation: Situation | None = None) -> str:
    """Return the command line that runs one situation of this check again. Without `situation`, it runs them all."""
    config = replay_config(subject.install, overrides_settings_file=True)
    platforms = tuple(sorted(subject.platforms))
    # The settings file or --only would otherwise bring in a platform that this check did not have.
    if not platforms and (config.platform or (situation and situation.implied_platform)):
        platforms = ("none",)
    config = replace(
        config, only=(situation.name,) if situation else (), platform=platforms, nodes=subject.nodes or None
    )
    flags = replay_flags(config, conceal=",".join, overrides_settings_file=True)
    return shlex.join(["hookrace", "check", *config.manifests, *flags])


def _releases_to_test(situation: Situation, subject: Subject) -> list[str]:
    """Return the names of the releases for which the situation runs separately. [""] means one run for all releases."""
    if not situation.once_per_release or len(subject.releases) < 2 or situation.why_skipped(subject):
        return [""]
    with_a_server = {server.release for server in subject.install.servers}
    releases = [
        release
        for release in subject.releases
        if release in with_a_server or situation.runs_without_webhooks(subject.at(release))
    ]
    return releases or [""]


def _variant(situation: Situation, subject: Subject, command: str, trial: str = "") -> Variant:
    return Variant(
        situation.scenario_for(subject),
        params={},
        subject=subject,
        reported_as=_reported_as(situation, subject, trial),
        tag=trial,
        skip_reason=situation.why_skipped(subject),
        judges_the_install=True,
        first_start_seconds=situation.estimate_install_seconds(subject),
        command=command,
    )


def _reported_as(situation: Situation, subject: Subject, trial: str) -> ReportedAs:
    """Return the variant's names in result.json. Its id is like "check/outage/release:gate" or "fix/fix-1/drain"."""
    path = [PROOF_RUN, trial, situation.name] if trial else [CHECK_RUN, situation.name]
    params: dict[str, Value] = {"situation": situation.name}
    if len(subject.releases) > 1:
        params["release"] = subject.targeted_release or _ALL_RELEASES
    if subject.targeted_release:
        path.append(f"release:{subject.targeted_release}")
    if trial:
        params["trial"] = trial
    return ReportedAs("/".join(path), path[0], params)
