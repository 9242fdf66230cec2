"""Puts a subject through the chosen situations, and turns their timelines into findings."""

import shlex
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from hookrace.analysis.coverage import coverage, not_tried, remarks
from hookrace.analysis.judge import rejected_input
from hookrace.analysis.timeline import Timeline
from hookrace.checks import shards
from hookrace.checks.durations import expected_seconds, first_start_seconds
from hookrace.checks.findings import findings
from hookrace.checks.findings.evidence import title_of
from hookrace.checks.findings.real_servers import nothing_registered
from hookrace.checks.fixing.chart_values import name_the_values
from hookrace.checks.situations import FOR_EACH_RELEASE, SITUATIONS, SKIPPED_WITHOUT, enforcer, uninstall, upgrade
from hookrace.core import events, progress
from hookrace.core.errors import InputError
from hookrace.core.result import Check, Outcome, Result
from hookrace.core.scenario_spec.parameters import Choice
from hookrace.core.scenario_spec.scenario import Scenario
from hookrace.install.files import Files
from hookrace.install.subject import Subject
from hookrace.installers.releases import as_strings
from hookrace.lab.installed import TIMEOUT
from hookrace.lab.lab import Lab
from hookrace.manifests.manifest import GITOPS_TOOLS
from hookrace.privacy.redaction import redacted_text
from hookrace.runner.session import Session
from hookrace.runner.variants import Variant

_BY_NAME = {each.name: each for each in SITUATIONS}


_ALL = "all"
PLATFORMS = ("aks", "gke", "none")


@dataclass(frozen=True)
class Choices:
    situations: list[Scenario]
    platforms: frozenset[str]
    keep: bool = False  # the cluster of the last
    shard: tuple[int, int] | None = None
    replay_flags: Sequence[str] = ()  # without which the settings would make a replay another run


def choose(only: Sequence[str] = (), platform: Sequence[str] = ()) -> Choices:
    """Asking for `enforcer` by name is asking about AKS."""
    asked, platforms = _names(only, "--only", _BY_NAME), _names(platform, "--platform", PLATFORMS)
    if "none" in platforms and len(platforms) > 1:
        raise InputError(f"--platform none goes with no other, such as {min(platforms)}. Leave one of them out.")
    platforms = platforms or ({"aks"} if "enforcer" in asked else set())
    return Choices([each for each in SITUATIONS if each.name in asked or not asked], frozenset(platforms - {"none"}))


def _names(given: Sequence[str], flag: str, known: Collection[str]) -> set[str]:
    """Each may hold several, with commas."""
    names = [name.strip().lower() for each in as_strings(given) for name in each.split(",")]
    if unknown := [each for each in names if each not in known]:
        raise InputError(f"{flag} cannot be {unknown[0]!r}. Accepted: {', '.join(known)}.")
    return set(names)


def variants_of(subject: Subject, choices: Choices) -> list[Variant]:
    chosen = choices.situations
    if subject.lacks("webhook") and upgrade not in chosen:
        raise InputError("the input has only CRDs, so only the upgrade can be tested. Add it to --only.")
    return [
        _variant(each, subject.at(release), keep=choices.keep and each is chosen[-1])
        for each in chosen
        for release in _releases_for(each, subject)
    ]


def _releases_for(situation: Scenario, subject: Subject) -> list[str]:
    """Empty stands for all at once. One with no webhook is only upgraded, and only from another release."""
    if situation not in FOR_EACH_RELEASE or len(subject.releases) < 2 or _why_skipped(situation, subject):
        return [""]
    serving = {each.release for each in subject.installable.servers}
    return [
        each
        for each in subject.releases
        if each in serving or (situation is upgrade and not subject.at(each).lacks("earlier-release"))
    ] or [""]


def _variant(situation: Scenario, subject: Subject, *, keep: bool) -> Variant:
    parameters, params = {"situation": Choice(*_BY_NAME)}, {"situation": situation.name}
    if len(subject.releases) > 1:
        parameters["release"], params["release"] = Choice(_ALL), subject.focus or _ALL
    is_from_itself = situation is upgrade and subject.lacks("earlier-release")
    # Each release is whole again afterwards, so the next one's turn needs no new cluster.
    is_whole_again = subject.focus and (is_from_itself or situation is uninstall)
    scenario = replace(
        situation,
        name="check",
        function=_drive,
        parameters=parameters,
        exclusive=True,
        expected_seconds=expected_seconds(situation, subject),
        workers=subject.nodes,
        starts="installed" if is_from_itself else situation.starts,
        leaves="installed" if is_whole_again else situation.leaves,
    )
    flags = [*_platform_flags(situation, subject), *(["--nodes", str(subject.nodes)] if subject.nodes else [])]
    return Variant(
        scenario,
        params,
        subject,
        skipped=_why_skipped(situation, subject),
        keep=keep,
        judges_the_install=True,
        first_start_seconds=first_start_seconds(situation, subject),
        command=_replay(subject.source, "--only", situation.name, *flags),
    )


def variant_like(outcome: Outcome, subject: Subject) -> Variant:
    """The same situation, for the same release."""
    variants = variants_of(subject, choose([str(outcome.params["situation"])]))
    return next(
        (each for each in variants if each.params.get("release") == outcome.params.get("release")), variants[-1]
    )


def _why_skipped(situation: Scenario, subject: Subject) -> str | None:
    """As far as the files tell, so that no cluster is booted to find that out."""
    if situation is upgrade and not subject.lacks("earlier-release"):
        return None
    if why := subject.lacks("webhook"):
        return why
    if not any(each.converts or each.spec.get("rules") for each in subject.installable.webhooks):
        return "no webhook has rules"
    return next(filter(None, map(subject.lacks, SKIPPED_WITHOUT.get(situation.name, ()))), None)


def _replay(files: Files, *chosen: str) -> str:
    paths, flags = files.for_a_replay
    return shlex.join(["hookrace", "check", *paths, *chosen, *flags])


def _platform_flags(situation: Scenario, subject: Subject) -> list[str]:
    """Naming `enforcer` implies AKS, so its replay must say if this check was not about that."""
    platforms = sorted(subject.platforms) or (["none"] if situation is enforcer else [])
    return [word for each in platforms for word in ("--platform", each)]


def run_check(subject: Subject, choices: Choices, session: Session, *, more_follow: bool = False) -> Result:
    """The result is not yet redacted, since fixes and their proofs read it."""
    began, (subject, asked) = time.monotonic(), session.ask(subject)
    files, flags = subject.source, [*replace(session.settings, aggregator_routing=True).flags(), *choices.replay_flags]
    if (
        asked
        and subject.lacks("webhook")
        and not (files.before() is not files and files.manifest.crds and asked.verdict != "stuck")
    ):
        asked.rerun = _replay(files, *flags)
        result = _without_a_webhook(subject, asked, session, began)
        result.shard = shards.deal([], *choices.shard)[1] if choices.shard else None
        return result
    variants = [
        replace(each, command=" ".join([each.command, *map(shlex.quote, flags)]))
        for each in variants_of(subject, choices)
    ]
    notes = [*files.notes, *files.samples().notes]
    for webhook in (each for each in files.manifest.webhooks if not each.spec.get("rules")):
        obstacle = files.without_overrides.probes.unreachable[webhook.key]
        progress.say(f"{webhook.name} cannot be tested: {obstacle.why}. {obstacle.fix}")
    variants, shard = (
        shards.deal(variants, *choices.shard, sorted(subject.platforms)) if choices.shard else (variants, None)
    )
    if not variants and shard:
        return Result(shard=shard, check=Check(inputs=list(files.paths)))
    result = session.run_unredacted(lambda run_batch: run_batch(variants), more_follow=more_follow)
    result.wall_seconds, result.shard = round(time.monotonic() - began, 1), shard
    if problem := next(filter(None, map(rejected_input, result.variants)), None):
        raise InputError(redacted_text(problem, result.variants))
    skipped = [f"{each.params['situation']} was not run: {each.skipped}." for each in result.variants if each.skipped]
    result.findings, result.installs = findings(result.variants, subject), []
    name_the_values(result.findings, subject)
    result.check = Check(
        inputs=list(files.paths),
        situations=list(_BY_NAME),
        stand_ins=[title_of(each) for each in files.without_overrides.servers if not each.real and not each.added],
        substitutions=_substitutions(subject),
        webhooks=coverage(result.variants, subject),
        notes=[*notes, *remarks(result.variants), *skipped],
        not_tried=not_tried(result.variants),
    )
    return result


def _substitutions(subject: Subject) -> list[str]:
    made = subject.substitutions
    if any(not each.real for each in subject.installable.servers):
        made.append("Except in cold-start, rollout and upgrade, a stand-in starts at once and is probed each second.")
    programs = (GITOPS_TOOLS.get(each.tool) for each in subject.installable.batches)
    return made + [f"A stand-in for {each} installs it." for each in dict.fromkeys(programs) if each]


def _without_a_webhook(subject: Subject, asked: Outcome, session: Session, began: float) -> Result:
    files = subject.source
    return Result(
        variants=[asked],
        findings=findings([asked], subject) if _was_rejected(asked) else [nothing_registered(asked, subject)],
        check=Check(inputs=list(files.paths), substitutions=subject.substitutions, webhooks=[], notes=files.notes),
        environment=session.pool.environment,
        wall_seconds=round(time.monotonic() - began, 1),
    )


def _was_rejected(outcome: Outcome) -> bool:
    return any(each.reason == "rejected" for each in Timeline(outcome.timeline).of(events.DeadlineMissed))


def _drive(lab: Lab, subject: Subject, situation: str, release: str = _ALL) -> None:
    _BY_NAME[situation](lab, subject)
    lab.wait_for_rollouts(timeout=TIMEOUT)  # a large or slow install may be past the deadline by now
