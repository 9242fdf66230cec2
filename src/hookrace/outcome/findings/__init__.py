"""Findings: each is something that a timeline shows about a subject. No rule knows which situation was run."""

from collections.abc import Sequence

from hookrace.outcome.findings import gaps, refusals
from hookrace.outcome.findings.case import Case
from hookrace.result import Event, Finding, Outcome, by_severity
from hookrace.subject.subject import Subject

_RULES = (
    refusals.not_coming_up,
    refusals.install_race,
    gaps.rollout_gap,
    gaps.rotation_gap,
    refusals.outage,
    refusals.selector_conflict,
    refusals.stuck_uninstall,
)


def shown_by(timeline: Sequence[Event], subject: Subject) -> list[Finding]:
    """Findings that do not yet say which variant they belong to."""
    case = Case(subject, timeline)
    return [finding for rule in _RULES for finding in rule(case)]


def findings(outcomes: Sequence[Outcome], subject: Subject) -> list[Finding]:
    """Worst first, and one of each kind for a webhook, however many situations showed it."""
    found: dict[tuple[str, str, str, int | None], Finding] = {}
    for outcome in outcomes:
        if outcome.verdict == "error":  # the harness or the cluster failed, which says nothing about the subject
            continue
        for finding in shown_by(outcome.timeline, subject):
            placed = finding.model_copy(update={"variant": outcome.id, "replay": outcome.rerun})
            found.setdefault((finding.id, finding.webhook, finding.file, finding.line), placed)
    return by_severity(found.values())
