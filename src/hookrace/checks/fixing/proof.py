"""Runs the check again with all the fixes applied, and looks for the one to blame only if something new appears."""

from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import count

from hookrace.analysis.judge import rejected_input
from hookrace.checks.checked import Checked
from hookrace.checks.findings import findings
from hookrace.checks.fixing.fix_set import Fixes, keys_with_a_fix
from hookrace.checks.fixing.proof_comparison import Comparison, compared
from hookrace.checks.variants import variant_like
from hookrace.core import progress
from hookrace.core.errors import InputError
from hookrace.core.result import Finding, Outcome
from hookrace.core.scenario_spec.parameters import Choice
from hookrace.install.subject import Subject
from hookrace.runner.variants import Variant

Run = Callable[[Checked, Sequence[Variant]], list[Outcome]]
_PROVED = "With all the fixes applied, the check no longer shows it, nothing new appears, and the webhooks answer."
_ONLY_THE_ROLLOUT = (
    "With all the fixes applied, no call fails on the certificate, nothing new appears, and the webhooks answer. "
    "An upgrade that replaces the pods can still lose calls, as in any rollout: see rollout-gap."
)
_NOT_TRIED = "It was not tried, since the diff does not hold it."


class _HarnessFailedError(Exception):
    """The fixes were then not tried."""


@dataclass
class _Trial:
    by_check: dict[Checked, Comparison] = field(default_factory=dict)

    @property
    def new(self) -> list[str]:
        return [what for each in self.by_check.values() for what in each.new]


class Proof:
    def __init__(self, checks: Sequence[Checked], run: Run, folders: ExitStack, tag: str = "fix") -> None:
        self._checks, self._run, self._folders = checks, run, folders
        self._tags = (f"{tag}-{each}" for each in count(1))

    def of(self, fixes: Fixes) -> Fixes:
        """Sets `proved` and `proof`. Returns the fixes that are left, which were then tried just as they are."""
        try:
            while fixes.to_try:
                progress.say("Checking again, with the fixes applied")
                trial = self._try(fixes)
                failed = self._blamed(fixes, trial) if trial.new else self._without_effect(fixes, trial)
                for _, finding in (each for each in fixes.to_try if each[1].key in failed):
                    finding.proved, finding.proof = False, failed[finding.key]
                tried, fixes = fixes, self._with(keys_with_a_fix(self._checks)) if failed else fixes
                if not trial.new and fixes.contents == tried.contents:
                    self._mark_proved(fixes, trial)
                    break
        except _HarnessFailedError:
            pass
        return fixes

    def _with(self, keys: Collection[str]) -> Fixes:
        return Fixes(self._checks, keys, self._folders)

    def _mark_proved(self, fixes: Fixes, trial: _Trial) -> None:
        wanted = keys_with_a_fix(self._checks)
        for finding in (each for checked in self._checks for each in checked.findings):
            finding.proof = _NOT_TRIED if finding.key in wanted and finding.is_to_be_fixed else finding.proof
        for checked, finding in fixes.to_try:
            revealed = trial.by_check[checked].revealed_by(finding)
            finding.proved, finding.proof = True, _PROVED + (f" It can now show {revealed}." if revealed else "")
            if trial.by_check[checked].leaves_only_the_rollout(finding):
                finding.proof = _ONLY_THE_ROLLOUT

    def _without_effect(self, fixes: Fixes, trial: _Trial) -> dict[str, str]:
        reasons = ((each.key, trial.by_check[checked].why_not_cleared(each)) for checked, each in fixes.to_try)
        return {key: f"With the fixes applied, {why}." for key, why in reasons if why}

    def _blamed(self, fixes: Fixes, trial: _Trial) -> dict[str, str]:
        """Each runs alone, but with those that the webhooks cannot work at all without."""
        keys = list(dict.fromkeys(each.key for _, each in fixes.to_try))
        needed = list(dict.fromkeys(each.key for _, each in fixes.to_try if each.untested))
        if len(keys) == 1:
            return {keys[0]: f"With this fix, {trial.new[0]}"}
        progress.say("Something new has appeared, so each fix is tried alone")
        if needed and needed != keys and (new := self._try(self._with(needed), trial).new):
            return dict.fromkeys(needed, f"With this fix, {new[0]}")
        alone = {key: self._try(self._with([*needed, key]), trial).new for key in keys if key not in needed}
        blamed = {key: f"With this fix, {new[0]}" for key, new in alone.items() if new}
        return blamed or dict.fromkeys(keys, f"No single fix is to blame, but with all of them {trial.new[0]}")

    def _try(self, fixes: Fixes, where_new: _Trial | None = None) -> _Trial:
        """In all that was run, or only where that trial showed something new."""
        trial = _Trial()
        for checked in self._checks:
            before = where_new.by_check[checked].where_new if where_new else checked.outcomes
            before = [each for each in before if "situation" in each.params]
            try:
                trial.by_check[checked] = self._compared(checked, before, fixes) if before else Comparison()
            except InputError as error:
                trial.by_check[checked] = Comparison([f"the install cannot be read: {error}"], before)
        return trial

    def _compared(self, checked: Checked, before: Sequence[Outcome], fixes: Fixes) -> Comparison:
        patched, tag = fixes.applied_to(checked), next(self._tags)
        after = self._run(checked, [_variant(each, patched, tag) for each in before])
        if problem := next(filter(None, map(rejected_input, after)), None):
            raise InputError(problem)
        if any(each.verdict == "error" for each in after):
            raise _HarnessFailedError
        found: list[Finding] = findings(after, patched)
        return compared(checked, before, Checked(patched, after, found))


def _variant(outcome: Outcome, patched: Subject, tag: str) -> Variant:
    variant = variant_like(outcome, patched)
    run = variant.scenario.function
    scenario = replace(
        variant.scenario,
        name="fix",
        parameters={**variant.scenario.parameters, "trial": Choice(tag)},
        function=lambda lab, trial, **arguments: run(lab, **arguments),
    )
    params = {**variant.params, "trial": tag}
    return replace(variant, scenario=scenario, params=params, tag=tag, command=f"{outcome.rerun} --prove-fixes")
