"""Findings: each is something that a timeline shows about a subject. No rule knows which situation was run."""

from collections.abc import Sequence

from hookrace.outcome.findings import disruptions, gaps, lifecycle, untested, wiring
from hookrace.outcome.findings.case import Case
from hookrace.result import Event, Finding, Outcome, by_severity
from hookrace.subject.subject import Subject

_RULES = (
    wiring.contradicted,
    wiring.condition_error,
    lifecycle.not_coming_up,
    lifecycle.install_race,
    gaps.rollout_gaps,
    gaps.rotation_gap,
    disruptions.outage,
    disruptions.hang_blocks,
    disruptions.drain_blocked,
    lifecycle.selector_conflict,
    lifecycle.stuck_uninstall,
)
# One server can have several of these, each in its own place.
_BY_PLACE = ("wrong-certificate", "wrong-service", "blocked-by-network-policy", "condition-error", "not-exercised")


def shown_by(timeline: Sequence[Event], subject: Subject, *, on_aks: bool = False) -> list[Finding]:
    """Findings that do not yet say which variant they belong to."""
    case = Case(subject, timeline, on_aks=on_aks)
    return [finding for rule in _RULES for finding in rule(case)]


def findings(outcomes: Sequence[Outcome], subject: Subject, *, on_aks: bool = False) -> list[Finding]:
    """Worst first, and one of each kind for a server, however many situations and webhooks showed it."""
    # Where the harness or the cluster failed, that says nothing about the subject.
    judged = [each for each in outcomes if each.verdict != "error"]
    shown = [
        finding.model_copy(update={"variant": outcome.id, "replay": outcome.rerun})
        for outcome in judged
        for finding in shown_by(outcome.timeline, subject, on_aks=on_aks)
    ]
    found: dict[tuple[str, ...], Finding] = {}
    for each in by_severity([*shown, *untested.not_exercised(judged, subject, shown)]):
        where = each.server or f"{each.file}:{each.line}"
        found.setdefault((each.id, where, each.summary + each.webhook if each.id in _BY_PLACE else ""), each)
    return list(found.values())
