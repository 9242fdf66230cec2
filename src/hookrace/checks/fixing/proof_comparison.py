"""Compares a check of the fixed install with that of the install as it is."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from hookrace.analysis.coverage import coverage
from hookrace.checks.checked import Checked
from hookrace.checks.findings.evidence import listed
from hookrace.core.result import SEVERITIES, Finding, Outcome


@dataclass(frozen=True)
class Comparison:
    new: list[str] = field(default_factory=list)  # what the fixes have made worse, as the end of a sentence
    where_new: list[Outcome] = field(default_factory=list)  # of the first check
    found: list[Finding] = field(default_factory=list)
    revealed: list[Finding] = field(default_factory=list)  # those that the first check could not have shown
    silent: set[str] = field(default_factory=set)  # the webhooks that no request reached

    def why_not_cleared(self, finding: Finding) -> str:
        least = min(SEVERITIES.index(finding.severity), SEVERITIES.index("warning"))
        remains = any(each.key == finding.key and SEVERITIES.index(each.severity) >= least for each in self.found)
        if remains and not self.leaves_only_the_rollout(finding):
            return "the check still shows it"
        if finding.webhooks and self.silent.issuperset(finding.webhooks):
            return f"it is gone, but no request reaches {listed(finding.webhooks)}"
        return ""

    def leaves_only_the_rollout(self, finding: Finding) -> bool:
        """True if the CA is now kept, and what remains under the same key is the gap of any rollout."""
        remaining = [found for found in self.found if found.key == finding.key]
        return finding.keeps_the_ca and bool(remaining) and all("rollout-gap" in found.repeats for found in remaining)

    def revealed_by(self, finding: Finding) -> str:
        return listed(each.id for each in self.revealed if each.server == finding.server) if self.revealed else ""


def compared(first: Checked, before: Sequence[Outcome], fixed: Checked) -> Comparison:
    """`before` has the first check's outcome for each of the fixed one's."""
    earlier = {now.id: then for then, now in zip(before, fixed.outcomes, strict=True)}
    silent = {each.name for each in coverage(fixed.outcomes, fixed.subject) if not each.exercised}
    reached = {each.id: _reached(each, first) for each in before}
    known = {each.key: SEVERITIES.index(each.severity) for each in first.findings}
    said = {(each.id, each.server) for each in first.findings}
    names = {each.name for each in first.subject.installable.webhooks}
    new: list[tuple[str, Outcome]] = []
    revealed = []
    for each in (each for each in fixed.findings if SEVERITIES.index(each.severity) > known.get(each.key, 0)):
        then, own = earlier[each.variant], names.intersection(each.webhooks)
        if each.id == "not-exercised" and own:  # one that was reached before is named below
            continue
        was_hidden = then.verdict == "stuck" or then.skipped or not own <= reached[then.id]
        if (was_hidden and not own & silent) or any((name, each.server) in said for name in each.repeats):
            revealed.append(each)
        else:
            new.append((f"{each.id} appears: {each.summary}", then))
    for now in fixed.outcomes:
        then = earlier[now.id]
        if lost := silent & reached[then.id]:
            new.append((f"no request reaches {listed(sorted(lost))} any more.", then))
        elif now.skipped and not then.skipped:
            new.append((f"{then.params.get('situation', 'a situation')} tests nothing: {now.skipped}.", then))
    where = list({each.id: each for _, each in new}.values())[:1]
    return Comparison([what for what, _ in new], where, fixed.findings, revealed, silent)


def _reached(outcome: Outcome, first: Checked) -> set[str]:
    return {each.name for each in coverage([outcome], first.subject) if each.exercised}
