"""One check as it was asked for, from its options to its result."""

import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import reduce
from operator import or_

from hookrace.analysis.judge import rejected_input
from hookrace.checks import profiles, shards
from hookrace.checks.check_request import Asked, asked_by
from hookrace.checks.checked import Checked
from hookrace.checks.fixing.fix_set import Fixes, keys_with_a_fix
from hookrace.checks.fixing.proof import Proof
from hookrace.checks.variants import choose, variant_like, variants_of
from hookrace.checks.variants import run_check as run_situations
from hookrace.core import progress
from hookrace.core.config import Options
from hookrace.core.errors import HookraceError, InputError
from hookrace.core.result import SEVERITIES, Check, Outcome, Result, Span, by_severity
from hookrace.installers.releases import Release
from hookrace.privacy import PrivateValues
from hookrace.privacy.redaction import private_values_of, redacted
from hookrace.runner.session import Session
from hookrace.runner.variants import Variant


class Request:
    def __init__(self, chosen: Sequence[Options], releases: Sequence[Release] = ()) -> None:
        """Reads the input of each profile, so that all that is wrong with it is said before any cluster starts.

        `releases` take the place of the settings' tables.
        """
        self._began, self._proves = time.monotonic(), any(each.prove_fixes for each in chosen)
        if self._proves and not shutil.which("git"):
            raise InputError("--prove-fixes applies the fixes with git, which is not on PATH. Install it.")
        profiles.require_one_report(chosen)
        self._asked = [asked_by(each, releases) for each in chosen]
        self._of_proofs = PrivateValues()

    def run(self, session_for: Callable[[Options], Session]) -> Result:
        began = self._began
        spans = [Span(name="reading the input", start=began, seconds=time.monotonic() - began)]
        runs: dict[Checked, tuple[Asked, Session, Result]] = {}
        for asked in self._asked:
            session = session_for(asked.options)
            result = self._check(asked, session)
            runs[Checked(session.ask(asked.subject)[0], [*result.variants], result.findings)] = asked, session, result
            if result.incomplete:
                break
        fixes = self._fixes(runs)
        for checked, (asked, session, result) in runs.items():
            if asked.options.keep_cluster and not _keeps_at_once(asked) and result.variants and not result.incomplete:
                _leave_a_cluster(checked, result, session)
        for _, session, _ in runs.values():
            session.pool.drop_spares()
        result = profiles.joined([(asked.options, each) for asked, _, each in runs.values()])
        result.incomplete += [f"the profile {each.options.name} was not run" for each in self._asked[len(runs) :]]
        assert result.check
        result.check = result.check.model_copy(update=fixes.model_dump(exclude_unset=True))
        result.check.accepted_keys = profiles.accepted_keys([asked.options for asked, _, _ in runs.values()])
        result.check.unmatched = shards.unmatched(result)
        spans += [each for session in {each[1] for each in runs.values()} for each in session.pool.spans]
        result.wall_seconds = round(time.monotonic() - began, 1)
        result.spans = [
            each.model_copy(update={"start": round(each.start - began, 1), "seconds": round(each.seconds, 1)})
            for each in sorted(spans, key=lambda each: each.start)
            if each.start >= began
        ]
        # A proof can quote an outcome that the result leaves out.
        return redacted(
            result, reduce(or_, (checked.subject.source.private_values for checked in runs), self._of_proofs)
        )

    def _check(self, asked: Asked, session: Session) -> Result:
        if asked.options.name:
            progress.say(f"Checking the profile {asked.options.name}")
        choices = replace(asked.choices, keep=_keeps_at_once(asked))
        result = run_situations(
            asked.subject, choices, session, more_follow=self._proves or asked is not self._asked[-1]
        )
        mark_accepted(result, asked.options)
        return result

    def _fixes(self, runs: dict[Checked, tuple[Asked, Session, Result]]) -> Check:
        """With only the fields that hold them."""

        def run(checked: Checked, variants: Sequence[Variant]) -> list[Outcome]:
            _, session, result = runs[checked]
            tried = session.run_unredacted(lambda run_batch: run_batch(variants))
            self._of_proofs |= private_values_of(tried.variants)
            result.variants += [each for each in tried.variants if not rejected_input(each)]
            result.incomplete += tried.incomplete
            return tried.variants

        written, checks = Check(), list(runs)
        if keys := keys_with_a_fix(checks):
            try:
                with ExitStack() as folders:
                    fixes = Fixes(checks, keys, folders)
                    if self._proves and not any(result.incomplete for _, _, result in runs.values()):
                        fixes = Proof(checks, run, folders).of(fixes)
                    fixes.write_into(written)
            except HookraceError as error:
                runs[checks[0]][2].incomplete.append(f"{error}, so no fixes were written")
        return written


def mark_accepted(result: Result, options: Options) -> None:
    assert result.check
    for finding in result.findings:
        finding.profiles = [options.name] if options.name else []
        finding.accepted = next((each.reason for each in options.accepted if each.covers(finding)), None)
    result.check.accepted_keys = profiles.accepted_keys([options])
    result.check.unmatched = shards.unmatched(result)


def _keeps_at_once(asked: Asked) -> bool:
    return asked.options.keep_cluster and len(asked.choices.situations) == 1 and len(asked.subject.releases) < 2


def _leave_a_cluster(checked: Checked, result: Result, session: Session) -> None:
    """Which situation is worth looking at is known only now."""
    subject = checked.subject
    if subject.lacks("webhook"):
        return
    outcomes = {each.id: each for each in result.variants}
    worst = (variant_like(outcomes[each.variant], subject) for each in by_severity(result.findings))
    variant = replace(next(worst, None) or variants_of(subject, choose(["cold-start"]))[0], keep=True)
    progress.say(f"Running {variant.params['situation']} again, on a cluster to keep")
    result.incomplete += session.run(lambda run_batch: run_batch([variant])).incomplete


def run_check(configs: Sequence[Options], session_for: Callable[[Options], Session]) -> Result:
    """Run one check, with one configuration for each profile."""
    result = Request(configs).run(session_for)
    thresholds = [config.fail_on.strip().lower() for config in configs]
    result.fail_on = next((severity for severity in SEVERITIES if severity in thresholds), None)
    return result
