"""Findings: each is something that a situation's timeline shows."""

from collections.abc import Iterator, Sequence

from hookrace.check.findings import gaps, refusals
from hookrace.check.findings.case import Case
from hookrace.check.situations import INSTALL
from hookrace.result import Finding, Outcome, by_severity
from hookrace.subject.adapt import Install
from hookrace.subject.manifest import Manifest

_RULES = {
    INSTALL: [refusals.not_coming_up],
    "cold-start": [refusals.not_coming_up, refusals.install_race],
    "rollout": [refusals.not_coming_up, gaps.rollout_gap],
    "rotation": [refusals.not_coming_up, gaps.rotation_gap],
    "outage": [refusals.not_coming_up, refusals.outage],
    "enforcer": [refusals.not_coming_up, refusals.selector_conflict],
    "uninstall": [refusals.stuck_uninstall],
}


def findings(manifest: Manifest, install: Install, outcomes: Sequence[Outcome]) -> list[Finding]:
    """Worst first, and one of each kind for a webhook, however many situations showed it."""
    found: dict[tuple[str, str, str, int | None], Finding] = {}
    for outcome in outcomes:
        for finding in _shown_by(Case(manifest, install, outcome)) if outcome.verdict != "error" else ():
            found.setdefault((finding.id, finding.webhook, finding.file, finding.line), finding)
    return by_severity(found.values())


def _shown_by(case: Case) -> Iterator[Finding]:
    for rule in _RULES[str(case.outcome.params["situation"])]:
        yield from rule(case)
