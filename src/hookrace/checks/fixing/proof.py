"""Implements --prove-fixes, which runs the check again with all fixes applied.

If that run shows a new problem, each fix is then tried separately, to find the fix that causes the problem.
"""

from collections.abc import Collection, Sequence
from itertools import count

from hookrace.checks.fixing.fix_records import FixId, FixRequest, Proof
from hookrace.checks.fixing.fix_set import FixSet
from hookrace.checks.fixing.proof_comparison import Comparison, compare_checks
from hookrace.checks.framework.judgement import Judgement
from hookrace.checks.judging import judge_install
from hookrace.checks.profile_run import ProfileRun
from hookrace.checks.situation_variants import variant_repeating
from hookrace.core import progress
from hookrace.core.errors import InputError
from hookrace.core.result import Outcome
from hookrace.install.model import Install

_PROVED = (
    "With all the fixes applied, this finding is {result}, the fixes cause no new finding, and the webhooks answer."
)
_PROVED_EXCEPT_FOR_ROLLOUT = (
    "With all the fixes applied, no call fails with a certificate error, the fixes cause no new finding, and the "
    "webhooks answer. Calls can still fail when an upgrade replaces the pods, as in any rollout: see rollout-gap."
)
_NOT_TRIED = Proof(holds=None, explanation="This fix was not tested, because it is not in the diff.")

# One run of the check with some fixes applied. For each profile's install, it holds the comparison with the first run.
Trial = dict[Install, Comparison]


class _HarnessFailedError(Exception):
    """hookrace or the cluster failed, so the trial says nothing about the fixes."""


class Prover:
    """Verifies fixes by running the situations again, in the same sessions that ran the check."""

    def __init__(self, profiles: Sequence[ProfileRun]) -> None:
        self._profiles = {profile.judged_install.subject.install: profile for profile in profiles}
        self._judgements: dict[FixId, Judgement] = {}
        for install, profile in self._profiles.items():
            self._judgements |= {(install, judgement.key): judgement for judgement in profile.judged_install.judgements}
        self._trial_numbers = count(1)

    def prove(self, fixes: FixSet) -> tuple[FixSet, dict[FixId, Proof]]:
        """Return the fixes that work, which were last run in exactly this combination, and each fix's proof."""
        proofs: dict[FixId, Proof] = {}
        try:
            while fixes.applicable_requests:
                progress.say("Checking again, with the fixes applied")
                tried, trial = fixes, self._run_trial(fixes)
                has_regressed = bool(_regressions(trial))
                failures = (
                    self._find_regressing_fixes(tried, trial)
                    if has_regressed
                    else self._find_ineffective_fixes(tried, trial)
                )
                for request in tried.applicable_requests:
                    if request.key in failures:
                        proofs[request.id] = Proof(holds=False, explanation=failures[request.key])
                if failures:
                    fixes = tried.with_only([request for request in tried.requests if request.id not in proofs])
                if not has_regressed and fixes.has_same_effect_as(tried):
                    proofs |= {request.id: _NOT_TRIED for request in fixes.requests}
                    proofs |= {request.id: self._proof_of(request, trial) for request in fixes.applicable_requests}
                    break
        except _HarnessFailedError:
            pass  # The failed outcome is in the result, and the remaining fixes stay unproved.
        return fixes, proofs

    def _proof_of(self, request: FixRequest, trial: Trial) -> Proof:
        judgement, comparison = self._judgements[request.id], trial[request.install]
        figures = comparison.describe_gaps_before_and_after(judgement)
        if comparison.leaves_only_rollout_gap(judgement):
            return Proof(holds=True, explanation=f"{_PROVED_EXCEPT_FOR_ROLLOUT} {figures}".rstrip())
        revealed = comparison.describe_revealed_on_same_server(judgement)
        sentences = [
            _PROVED.format(result="only info" if comparison.has_become_info(judgement) else "gone"),
            figures,
            revealed and f"The fault was hiding other findings, which the next check will report: {revealed}.",
        ]
        return Proof(holds=True, explanation=" ".join(filter(None, sentences)))

    def _find_ineffective_fixes(self, fixes: FixSet, trial: Trial) -> dict[str, str]:
        """Return an explanation for the key of each finding that its fix did not clear."""
        failures = {}
        for request in fixes.applicable_requests:
            judgement, comparison = self._judgements[request.id], trial[request.install]
            if reason := comparison.why_not_cleared(judgement):
                figures = comparison.describe_gaps_before_and_after(judgement)
                failures[request.key] = f"With the fixes applied, {reason}. {figures}".rstrip()
        return failures

    def _find_regressing_fixes(self, fixes: FixSet, trial: Trial) -> dict[str, str]:
        """Return an explanation for the key of each finding whose fix causes a regression.

        Each fix is tried separately. The essential fixes, without which the webhooks do not work at all, are included
        in every trial.
        """
        requests, regression = fixes.applicable_requests, _regressions(trial)[0]
        keys = list(dict.fromkeys(request.key for request in requests))
        if len(keys) == 1:
            return {keys[0]: f"With this fix, {regression}"}
        progress.say("The fixes caused a new problem. Trying each fix separately to find the cause")
        essential = {request.key for request in requests if self._judgements[request.id].problem.what_is_untested}
        optional = [key for key in keys if key not in essential]
        if essential and optional and (regressions := self._regressions_with(essential, fixes, trial)):
            return dict.fromkeys(essential, f"With this fix, {regressions[0]}")
        blamed = {}
        for key in optional:
            if regressions := self._regressions_with({*essential, key}, fixes, trial):
                blamed[key] = f"With this fix, {regressions[0]}"
        return blamed or dict.fromkeys(
            keys, f"No single fix causes a problem, but with all the fixes together, {regression}"
        )

    def _regressions_with(self, keys: Collection[str], fixes: FixSet, regressed: Trial) -> list[str]:
        some_fixes = fixes.with_only([request for request in fixes.requests if request.key in keys])
        return _regressions(self._run_trial(some_fixes, regressed))

    def _run_trial(self, fixes: FixSet, regressed: Trial | None = None) -> Trial:
        """Run the situations again with the fixes. With `regressed`, run only those that regressed in that trial."""
        trial = {}
        for install, profile in self._profiles.items():
            outcomes = regressed[install].regressed_outcomes if regressed else profile.judged_install.outcomes
            outcomes = [outcome for outcome in outcomes if "situation" in outcome.params]
            try:
                trial[install] = self._run_and_compare(profile, outcomes, fixes) if outcomes else Comparison()
            except InputError as error:
                trial[install] = Comparison([f"the install cannot be read: {error}"], outcomes)
        return trial

    def _run_and_compare(self, profile: ProfileRun, before: Sequence[Outcome], fixes: FixSet) -> Comparison:
        original = profile.judged_install.subject
        fixed, name = original.with_install(fixes.applied_to(original.install)), f"fix-{next(self._trial_numbers)}"
        after = profile.run_again([variant_repeating(outcome, fixed, trial=name) for outcome in before])
        for outcome in after:
            if outcome.rejected_input:
                raise InputError(outcome.rejected_input)
        if any(outcome.verdict == "error" for outcome in after):
            raise _HarnessFailedError
        return compare_checks(profile.judged_install, before, judge_install(after, fixed))


def _regressions(trial: Trial) -> list[str]:
    return [regression for comparison in trial.values() for regression in comparison.regressions]
