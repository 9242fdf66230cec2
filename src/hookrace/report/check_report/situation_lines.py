"""One line for each situation of a check: what it ruled out, what it found, or why it did not run to its end."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from hookrace.core.result import DRY_RUN_SKIP_REASON, Check, Finding, Outcome, by_severity

SituationStatus = Literal["error", "unfinished", "warning", "accepted", "info", "ok", "skipped", "planned"]

# The name of the line for findings that were read from the manifests, and that no situation showed.
MANIFESTS = "manifests"


@dataclass(frozen=True)
class SituationLine:
    """A situation may run once for each release and profile. One line covers all those runs."""

    name: str
    status: SituationStatus
    detail: str
    outcomes: Sequence[Outcome] = ()

    @property
    def has_run(self) -> bool:
        return bool(self.outcomes) and self.status not in ("skipped", "planned")


def situation_lines(check: Check, outcomes: Sequence[Outcome], findings: Sequence[Finding]) -> list[SituationLine]:
    """Return the lines in the order in which the check lists its situations."""
    outcomes_by_name: dict[str, list[Outcome]] = {name: [] for name in check.situations}
    for outcome in outcomes:
        outcomes_by_name.setdefault(situation_of(outcome), []).append(outcome)
    lines = [line_for(name, runs, findings, check) for name, runs in outcomes_by_name.items() if runs]
    if read := [finding for finding in findings if _is_only_read(finding)]:
        lines.insert(0, SituationLine(MANIFESTS, _status_of(read), _list_ids(read)))
    return lines


def situation_of(outcome: Outcome) -> str:
    return str(outcome.params.get("situation", outcome.scenario))


def line_for(name: str, outcomes: Sequence[Outcome], findings: Sequence[Finding], check: Check) -> SituationLine:
    """Return the line for these runs of one situation. `findings` may include those of other situations."""
    shown_by = {outcome.id: _findings_shown_by(outcome, findings) for outcome in outcomes}
    shown = [finding for outcome in outcomes for finding in shown_by[outcome.id]]
    # A wait that timed out is a result if a finding explains it. Otherwise the situation has tested nothing.
    unfinished = [
        outcome
        for outcome in outcomes
        if outcome.verdict == "error" or (outcome.verdict == "stuck" and not shown_by[outcome.id])
    ]
    skipped = [outcome for outcome in outcomes if outcome.skipped]
    if check.dry_run and any(outcome.skipped == DRY_RUN_SKIP_REASON for outcome in outcomes):
        return SituationLine(name, "planned", f"would test that {check.pass_messages.get(name, 'it works')}", outcomes)
    if len(skipped) == len(outcomes) and not shown:
        return SituationLine(name, "skipped", str(skipped[0].skipped), outcomes)

    status: SituationStatus = _status_of(shown) if shown else "ok"
    details = [_list_ids(shown)]
    if unfinished:
        status = "error" if status == "error" else "unfinished"
        details.append(f"could not finish{_for_whom(unfinished, outcomes)}: {_why_unfinished(unfinished[0])}")
    elif not shown:
        details.append(check.pass_messages.get(name, "no finding"))
    if skipped:
        details.append(f"skipped{_for_whom(skipped, outcomes)}: {skipped[0].skipped}")
    return SituationLine(name, status, "; ".join(filter(None, details)), outcomes)


def run_title(outcome: Outcome) -> str:
    """Return the name of one run of a situation, such as "outage of gate, with fixes"."""
    owner = _release_and_profile(outcome)
    title = f"{situation_of(outcome)} of {owner}" if owner else situation_of(outcome)
    return f"{title}, with fixes applied ({outcome.params['trial']})" if "trial" in outcome.params else title


def _findings_shown_by(outcome: Outcome, findings: Sequence[Finding]) -> list[Finding]:
    return [
        finding
        for finding in findings
        if outcome.id in finding.also_in or (outcome.id == finding.variant and not _is_only_read(finding))
    ]


def _is_only_read(finding: Finding) -> bool:
    return finding.basis == "read" and not finding.evidence


def _status_of(findings: Sequence[Finding]) -> SituationStatus:
    worst = by_severity(findings)[0]
    has_accepted = any(finding.accepted is not None for finding in findings)
    if worst.accepted is not None or (worst.severity == "info" and has_accepted):
        return "accepted"
    return worst.severity


def _list_ids(findings: Sequence[Finding]) -> str:
    """Return each id once, the worst first, with the releases that have the finding if the releases have names."""
    releases_by_id: dict[str, dict[str, None]] = defaultdict(dict)
    for finding in by_severity(findings):
        releases_by_id[finding.id].update({finding.release: None} if finding.release else {})
    return ", ".join(
        f"{finding_id} ({', '.join(releases)})" if releases else finding_id
        for finding_id, releases in releases_by_id.items()
    )


def _why_unfinished(outcome: Outcome) -> str:
    """Only a failure of hookrace or of the machine is explained by its cause. A check does not show other causes."""
    if outcome.verdict == "error" and outcome.cause:
        return outcome.cause.summary
    timeouts = [event.text for event in outcome.timeline if event.kind == "deadline-missed"]
    return timeouts[-1] if timeouts else "a wait timed out"


def _for_whom(some: Sequence[Outcome], all_runs: Sequence[Outcome]) -> str:
    owners = [owner for outcome in some if (owner := _release_and_profile(outcome))]
    return f" for {', '.join(owners)}" if owners and len(some) < len(all_runs) else ""


def _release_and_profile(outcome: Outcome) -> str:
    release, profile = outcome.params.get("release", "all"), outcome.params.get("profile")
    owners = ["" if release == "all" else str(release), f"the profile {profile}" if profile else ""]
    return " in ".join(filter(None, owners))
