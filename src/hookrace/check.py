"""`hookrace check`: a subject goes through each situation, and the timelines become findings."""

import shlex
from collections.abc import Sequence
from dataclasses import replace

from hookrace.definition.parameters import Choice
from hookrace.definition.scenario import Scenario
from hookrace.errors import InputError
from hookrace.lab.lab import Lab
from hookrace.outcome.coverage import coverage, left_out
from hookrace.outcome.findings import findings
from hookrace.outcome.judge import rejected_input
from hookrace.result import Check, Result
from hookrace.run.session import Session
from hookrace.run.variants import Variant
from hookrace.scenarios.situations import SITUATIONS
from hookrace.subject.subject import Subject, files_of

_BY_NAME = {each.name: each for each in SITUATIONS}


def situations(only: Sequence[str]) -> list[Scenario]:
    """Each of `only` may name several, with commas."""
    given = [only] if isinstance(only, str) else only
    asked = [name.strip().lower() for each in given for name in each.split(",")]
    if unknown := [each for each in asked if each not in _BY_NAME]:
        raise InputError(f"--only cannot be {unknown[0]!r}. Accepted: {', '.join(_BY_NAME)}.")
    return [each for each in SITUATIONS if each.name in asked or not asked]


def run_check(subject: Subject, chosen: Sequence[Scenario], session: Session) -> Result:
    files = files_of(subject)
    assert files
    flags = [*files.flags, *replace(session.settings, aggregator_routing=True).flags()]
    variants = [
        Variant(
            replace(each, name="check", function=_drive, parameters={"situation": Choice(*_BY_NAME)}),
            {"situation": each.name},
            subject,
            command=shlex.join(["hookrace", "check", *files.paths, "--only", each.name, *flags]),
        )
        for each in chosen
    ]
    result = session.run(lambda run_batch: run_batch(variants))
    if problem := next(filter(None, map(rejected_input, result.variants)), None):
        raise InputError(problem)
    skipped = [f"{each.params['situation']} was not run: {each.skipped}." for each in result.variants if each.skipped]
    result.findings, result.installs = findings(result.variants, subject), []
    result.check = Check(
        inputs=list(files.paths),
        substitutions=subject.substitutions,
        webhooks=coverage(result.variants, subject),
        notes=[*files.notes, *left_out(result.variants), *skipped],
    )
    return result


def _drive(lab: Lab, subject: Subject, situation: str) -> None:
    _BY_NAME[situation](lab, subject)
