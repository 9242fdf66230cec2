"""Findings: each is something that a timeline shows about a subject. No rule knows which situation was run."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from hookrace.analysis.coverage import coverage
from hookrace.analysis.timeline import Timeline
from hookrace.checks.findings import contradictions, not_run
from hookrace.checks.findings.evidence import Case, key_of
from hookrace.checks.findings.meaning import Meaning
from hookrace.checks.findings.rules import (
    blocked_by_firewall,
    blocked_by_network_policy,
    blocks_bystanders,
    blocks_system,
    condition_error,
    conversion_fails,
    deadlock,
    drain_blocked,
    drift_fight,
    guards_own_kinds,
    hang_blocks,
    install_fails,
    install_race,
    matches_nothing,
    missing_object,
    never_answers,
    node_loss_gap,
    not_exercised,
    orphaned_webhook,
    ready_too_early,
    restarts_while_starting,
    rollout_gap,
    rollout_stuck,
    rotation_gap,
    schema_tightened,
    selector_conflict,
    self_deadlock,
    silent_skip,
    stuck_uninstall,
    upgrade_fails,
    upgrade_gap,
    wrong_certificate,
    wrong_service,
)
from hookrace.core import events
from hookrace.core.result import Basis, Event, Finding, Outcome, WebhookCoverage, by_severity
from hookrace.install.subject import Subject

_Rule = Callable[[Case], Iterable[Finding]]

_WIRING = (wrong_certificate, wrong_service, blocked_by_network_policy, blocked_by_firewall)
_OF_AN_INSTALL = (
    *(
        install_fails,
        *_WIRING,
        conversion_fails,
        condition_error,
        self_deadlock,
        deadlock,
        never_answers,
        restarts_while_starting,
        install_race,
    ),
    *(ready_too_early, rollout_gap, rotation_gap, blocks_system, blocks_bystanders, guards_own_kinds, silent_skip),
    *(hang_blocks, drain_blocked, selector_conflict, stuck_uninstall, orphaned_webhook),
    *(drift_fight, rollout_stuck, node_loss_gap),
)
# The others would blame this release for what the earlier one did.
_OF_AN_UPGRADE = (
    install_fails,
    upgrade_fails,
    upgrade_gap,
    conversion_fails,
    orphaned_webhook,
    schema_tightened,
    drift_fight,
    rollout_stuck,
)
_OF_ONE_SERVER = (self_deadlock.find, deadlock.find, never_answers.never_came_up, rollout_stuck.find)
_SHAPED_BY_THE_TOOL = (
    *("install-race", "install-fails", "drift-fight", "upgrade-fails", "upgrade-gap", "stuck-uninstall"),
    "orphaned-webhook",
)
MEANINGS: dict[str, Meaning] = {
    each.__name__.rpartition(".")[2].replace("_", "-"): each.MEANING
    for each in (*_OF_AN_INSTALL, *_OF_AN_UPGRADE, not_exercised, matches_nothing, missing_object)
}


def shown_by(timeline: Sequence[Event], subject: Subject) -> list[Finding]:
    """Findings that do not yet say which variant they belong to."""
    return _judged(subject, timeline)[1]


def findings(outcomes: Sequence[Outcome], subject: Subject) -> list[Finding]:
    """Worst first, and one of each kind for a server, however many situations and webhooks showed it."""
    # Where the harness or the cluster failed, that says nothing about the subject.
    judged, files, found = [each for each in outcomes if each.verdict != "error"], subject.source, []
    for outcome in (each for each in judged if each.timeline):
        case, shown = _judged(subject, outcome.timeline)
        shown += not_exercised.unfinished(case, str(outcome.params.get("situation", "install")), shown)
        found += _of(case, outcome, [*shown, *not_exercised.not_reached(case, files, shown)])
    ran = [each for each in outcomes if each.timeline] or outcomes
    if first := next((each for each in ran if each.verdict != "error"), None):
        case = Case(subject, Timeline([]))
        found += _of(case, first, missing_object.in_the_input(case))
        found += _of(case, first, never_answers.in_the_input(case))
        found += _of(case, first, matches_nothing.in_the_input(case, files))
        found += _of(case, first, not_exercised.in_the_input(case, files, outcomes))
    return settled(found, coverage(outcomes, subject))


def settled(shown: Sequence[Finding], covered: Sequence[WebhookCoverage]) -> list[Finding]:
    """From all that the situations showed, in their order."""
    return one_of_each(not_exercised.still_open(shown, covered))


def _judged(subject: Subject, recorded: Sequence[Event]) -> tuple[Case, list[Finding]]:
    """A server that did not come up while others did is judged apart from all that followed."""
    whole = Timeline(recorded)
    up = whole.first(events.ReleaseUp)
    misses = [each.index for each in whole.of(events.DeadlineMissed)]
    early = {each for each in misses if each < (up.index if up else misses[-1])}
    case = Case(subject, whole.only(lambda each: each.index not in early))
    shown: list[Finding] = []
    if not whole.action("earlier"):
        for at in sorted(early):
            until = Case(subject, whole.only(partial(_is_until, at, early)))
            shown += [finding for rule in _OF_ONE_SERVER for finding in rule(until)]
    shown += [finding for rule in _rules_for(case) for finding in rule(case)]
    shown = orphaned_webhook.with_what_it_causes(case, shown)
    shown = [_on_its_tool(case, _with_its_release(case, each)) for each in shown]
    shown = [not_run.with_jobs_that_did_not_run(case, _with_its_history(case, each)) for each in shown]
    return case, [_with_basis(each) for each in shown]


def _rules_for(case: Case) -> list[_Rule]:
    if case.timeline.action("earlier"):
        return [each.find for each in _OF_AN_UPGRADE]
    if case.timeline.action("upgrade"):
        return [
            *(each.find for each in (*_OF_AN_UPGRADE, *_WIRING)),
            partial(contradictions.shown, name="never-answers"),
        ]
    return [each.find for each in _OF_AN_INSTALL] if case.webhooks else [install_fails.find]


def _with_its_history(case: Case, finding: Finding) -> Finding:
    """The same words would otherwise be taken for a fault of any first install."""
    timeline = case.timeline
    removed, stopped = timeline.action("uninstall"), timeline.action("interrupt")
    if timeline.action("roll-back") or not removed or finding.id in ("orphaned-webhook", "not-exercised"):
        return finding
    history = ""
    if stopped and not timeline.action("upgrade"):
        history = " That was after an install that stopped before its configuration was in."
    elif not stopped and finding.id != "stuck-uninstall" and max(finding.evidence, default=0) > removed.index:
        history = " That was the second install, after an uninstall."
    return finding.model_copy(update={"summary": f"{finding.summary.rstrip('.')}.{history}"}) if history else finding


def _is_until(last: int, misses: set[int], event: events.Observed) -> bool:
    return event.index == last or (event.index < last and event.index not in misses)


def _with_basis(finding: Finding) -> Finding:
    basis: Basis = "stand-in" if finding.assumption else "observed" if finding.evidence else "read"
    return finding if finding.basis else finding.model_copy(update={"basis": basis})


def _with_its_release(case: Case, finding: Finding) -> Finding:
    return finding.model_copy(update={"release": case.release_of(finding)})


def _on_its_tool(case: Case, finding: Finding) -> Finding:
    """Say so if it rests on the stand-in for Argo CD or for Flux."""
    programs = (each.origin.controller for each in case.documents if each.origin.release == finding.release)
    program = min(filter(None, programs), default=None)
    if not program or not (finding.id in _SHAPED_BY_THE_TOOL or case.timeline.of(events.SyncStalled)):
        return finding
    assumption = ", and ".join(filter(None, (finding.assumption, f"{program} does as its stand-in did")))
    return finding.model_copy(update={"assumption": assumption, "basis": "stand-in"})


def _of(case: Case, outcome: Outcome, shown: Iterable[Finding]) -> list[Finding]:
    where, shown = {"variant": outcome.id, "replay": outcome.rerun}, [_with_its_release(case, each) for each in shown]
    return [_with_basis(each).model_copy(update=where | {"key": key_of(each, each.key)}) for each in shown]


def one_of_each(shown: Sequence[Finding]) -> list[Finding]:
    found: dict[str, Finding] = {}
    for each in by_severity(shown):
        found.setdefault(each.key, each)
    said = {(each.id, each.server) for each in shown}
    return [each for each in found.values() if not any((name, each.server) in said for name in each.repeats)]
