"""Compares the check of the fixed install with the check of the original install."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field

from hookrace.analysis.coverage import coverage
from hookrace.checks.common.gaps import describe_gaps
from hookrace.checks.common.phrases import join_names
from hookrace.checks.framework.judgement import Judgement
from hookrace.checks.framework.problems import Symptom
from hookrace.checks.judging import JudgedInstall, judge_situation
from hookrace.checks.merging import rules_that_explain
from hookrace.core import events
from hookrace.core.result import SEVERITIES, Outcome


@dataclass(frozen=True)
class Comparison:
    """How one profile's check went with fixes applied, compared with its first run."""

    regressions: Sequence[str] = ()  # What the fixes made worse. Each completes the sentence "With this fix, ...".
    regressed_outcomes: Sequence[Outcome] = ()  # The original outcome of the first situation that has a regression.
    remaining_findings: Sequence[Judgement] = ()  # Every finding of the fixed install.
    # New findings that are not regressions, because the first check could not see them.
    revealed_findings: Sequence[Judgement] = ()
    unreached_webhooks: Set[str] = frozenset()  # The names of the webhooks that no request reached after the fixes.
    # By the key of each first finding that has lost calls: the calls that its server still loses in the same situation.
    still_lost_calls: Mapping[str, Sequence[events.Admission]] = field(default_factory=dict)

    def why_not_cleared(self, judgement: Judgement) -> str:
        """Return why a finding of the first check does not count as fixed, or "" if it does."""
        # An error or a warning that has become info counts as fixed.
        threshold = min(SEVERITIES.index(judgement.severity), SEVERITIES.index("warning"))
        remains = any(SEVERITIES.index(same.severity) >= threshold for same in self._with_key_of(judgement))
        if remains and not self.leaves_only_rollout_gap(judgement):
            return "the check still reports this finding"
        webhooks = judgement.problem.affected.names
        if all(name in self.unreached_webhooks for name in webhooks):
            return f"this finding is gone, but no request reaches {join_names(webhooks)}"
        return ""

    def leaves_only_rollout_gap(self, judgement: Judgement) -> bool:
        """Return True if the chart now reuses its CA, and calls fail only as they would in any rollout."""
        remaining = self._with_key_of(judgement)
        is_only_rollout = all(Symptom.CALLS_LOST_IN_ROLLOUT in same.problem.symptoms for same in remaining)
        return judgement.problem.needs_chart_to_reuse_ca and bool(remaining) and is_only_rollout

    def has_become_info(self, judgement: Judgement) -> bool:
        return any(same.severity == "info" for same in self._with_key_of(judgement))

    def describe_gaps_before_and_after(self, judgement: Judgement) -> str:
        """Return two sentences with the figures, or "" if the finding is not about calls that failed in a gap."""
        if judgement.key not in self.still_lost_calls:
            return ""
        before, after = judgement.problem.lost_calls, self.still_lost_calls[judgement.key]
        return f"Before the fixes, {describe_gaps(before)}. After the fixes, {describe_gaps(after)}."

    def describe_revealed_on_same_server(self, judgement: Judgement) -> str:
        same_server = [revealed for revealed in self.revealed_findings if revealed.server == judgement.server]
        return ", ".join(dict.fromkeys(f"{revealed.id} ({revealed.severity})" for revealed in same_server))

    def _with_key_of(self, judgement: Judgement) -> list[Judgement]:
        return [remaining for remaining in self.remaining_findings if remaining.key == judgement.key]


def compare_checks(original: JudgedInstall, before: Sequence[Outcome], fixed: JudgedInstall) -> Comparison:
    """`before` has the original check's outcome for each outcome of the fixed check, in the same order."""
    outcomes_before = {after.id: outcome for outcome, after in zip(before, fixed.outcomes, strict=True)}
    reached_before = {outcome.id: _webhooks_reached(outcome, original) for outcome in before}
    unreached = {webhook.name for webhook in fixed.webhook_coverage if not webhook.exercised}
    webhook_names = {webhook.name for webhook in original.subject.install.webhooks}
    reported_before = {(judgement.id, judgement.server) for judgement in original.judgements}

    regressions: list[tuple[str, Outcome]] = []
    revealed = []
    for judgement in _new_or_worse(original, fixed):
        outcome = outcomes_before[judgement.outcome.id]
        webhooks = webhook_names.intersection(judgement.problem.affected.names)
        if judgement.id == "not-exercised" and webhooks:
            continue  # A webhook that is no longer reached is reported below.
        was_hidden = outcome.verdict == "stuck" or outcome.skipped or not webhooks <= reached_before[outcome.id]
        explaining_rules = rules_that_explain(judgement)
        was_redundant = any((rule_id, judgement.server) in reported_before for rule_id in explaining_rules)
        if was_redundant or (was_hidden and webhooks.isdisjoint(unreached)):
            revealed.append(judgement)
        else:
            regressions.append((f"the new finding {judgement.id} appears: {judgement.problem.summary}", outcome))

    for outcome, after in zip(before, fixed.outcomes, strict=True):
        if lost := unreached & reached_before[outcome.id]:
            regressions.append((f"no request reaches {join_names(sorted(lost))} any more.", outcome))
        elif after.skipped and not outcome.skipped:
            regressions.append(
                (f"the situation {outcome.params['situation']} is now skipped: {after.skipped}.", outcome)
            )

    # One situation is enough to find out which fix is to blame.
    first_regressed = [outcome for _, outcome in regressions[:1]]
    return Comparison(
        [text for text, _ in regressions],
        first_regressed,
        fixed.judgements,
        revealed,
        unreached,
        _still_lost_calls(original, before, fixed),
    )


def _still_lost_calls(
    original: JudgedInstall, before: Sequence[Outcome], fixed: JudgedInstall
) -> dict[str, list[events.Admission]]:
    outcomes_after = {outcome.id: after for outcome, after in zip(before, fixed.outcomes, strict=True)}
    still_lost = {}
    for judgement in original.judgements:
        after = outcomes_after.get(judgement.outcome.id)
        # A situation that was skipped, or that ended early, has measured no gap.
        if judgement.problem.lost_calls and after and not after.skipped and after.verdict != "stuck":
            # `fixed.judgements` would not do: it has each finding once, with the calls of any one situation.
            same_server = [other for other in judge_situation(after, fixed.subject) if other.server == judgement.server]
            calls = {call.index: call for other in same_server for call in other.problem.lost_calls}
            still_lost[judgement.key] = [calls[index] for index in sorted(calls)]
    return still_lost


def _new_or_worse(original: JudgedInstall, fixed: JudgedInstall) -> list[Judgement]:
    """Return the warnings and errors of the fixed install that the original did not have, or had less severely."""
    ranks = {judgement.key: SEVERITIES.index(judgement.severity) for judgement in original.judgements}
    return [
        judgement
        for judgement in fixed.judgements
        if SEVERITIES.index(judgement.severity) > ranks.get(judgement.key, 0)
    ]


def _webhooks_reached(outcome: Outcome, original: JudgedInstall) -> set[str]:
    return {webhook.name for webhook in coverage([outcome], original.subject) if webhook.exercised}
