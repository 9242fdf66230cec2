"""Findings: each is something that a timeline shows about a subject. No rule knows which situation was run."""

from collections.abc import Sequence

from hookrace.outcome.findings import crashes, disruptions, gaps, lifecycle, releases, untested, wiring
from hookrace.outcome.findings.case import Case
from hookrace.result import Event, Finding, Outcome, by_severity
from hookrace.subject.subject import Subject

_RULES = (
    wiring.contradicted,
    wiring.condition_error,
    lifecycle.not_coming_up,
    crashes.restarts_while_starting,
    lifecycle.install_race,
    gaps.rollout_gaps,
    gaps.rotation_gap,
    disruptions.outage,
    disruptions.hang_blocks,
    disruptions.drain_blocked,
    lifecycle.selector_conflict,
    lifecycle.stuck_uninstall,
    releases.orphaned_webhook,
)
# The others would blame this release for what the earlier one did.
_UPGRADE_RULES = (releases.upgrade_fails, releases.upgrade_gap, releases.orphaned_webhook, releases.schema_tightened)


def key_of(finding: Finding) -> str:
    """Where one server can have several of a kind, the rule has put what tells them apart in `key`."""
    return ":".join(filter(None, (finding.id, finding.server or finding.webhook, finding.key))).replace(" ", "/")


def shown_by(timeline: Sequence[Event], subject: Subject, *, on_aks: bool = False) -> list[Finding]:
    """Findings that do not yet say which variant they belong to."""
    case = Case(subject, timeline, on_aks=on_aks)
    rules = _UPGRADE_RULES if case.timeline.action("earlier") else _RULES if case.webhooks else ()
    return [finding for rule in rules for finding in rule(case)]


def findings(outcomes: Sequence[Outcome], subject: Subject, *, on_aks: bool = False) -> list[Finding]:
    """Worst first, and one of each kind for a server, however many situations and webhooks showed it."""
    # Where the harness or the cluster failed, that says nothing about the subject.
    judged = [each for each in outcomes if each.verdict != "error"]
    shown = [
        finding.model_copy(update={"variant": outcome.id, "replay": outcome.rerun})
        for outcome in judged
        for finding in shown_by(outcome.timeline, subject, on_aks=on_aks)
    ]
    shown += untested.not_exercised(judged, subject, list(shown))
    return one_of_each([each.model_copy(update={"key": key_of(each)}) for each in shown])


def one_of_each(shown: Sequence[Finding]) -> list[Finding]:
    found: dict[str, Finding] = {}
    for each in by_severity(shown):
        found.setdefault(each.key, each)
    in_rollouts = {each.server for each in shown if each.id in ("rollout-gap", "ready-too-early")}
    return [
        each
        for each in found.values()
        if not (each.summary.startswith(releases.AS_IN_ANY_ROLLOUT) and each.server in in_rollouts)
    ]
