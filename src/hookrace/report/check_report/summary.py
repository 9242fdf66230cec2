"""All that the reports say about a check, worked out once."""

from collections.abc import Sequence
from dataclasses import dataclass

from hookrace.core.result import Check, Finding, Outcome, Result, by_severity
from hookrace.report.check_report.headline import extent, headline
from hookrace.report.check_report.not_tested import not_tested
from hookrace.report.check_report.situation_lines import SituationLine, situation_lines

# In result.json, `scenario` says why a check ran a variant: to test it, to prove a fix, or to discover webhooks.
_PROOF_RUN = "fix"
_SCENARIOS_OF_A_CHECK = ("check", _PROOF_RUN, "registration")


@dataclass(frozen=True)
class CheckSummary:
    check: Check
    status: str
    headline: str
    extent: str
    findings_to_act_on: Sequence[Finding]  # errors, warnings, and whatever else fails the run
    minor_findings: Sequence[Finding]  # info findings and accepted findings
    stale_acceptances: Sequence[str]
    situations: Sequence[SituationLine]
    assumed: Sequence[str]
    not_tested: Sequence[str]
    outcomes: Sequence[Outcome]  # including the runs that prove fixes

    @property
    def verdict(self) -> str:
        """The headline and its extent, as one line."""
        return f"{self.headline}. {self.extent}"


def summarize_check(result: Result) -> CheckSummary | None:
    """Return None if the result holds no check."""
    if not result.check and not result.findings:
        return None
    check = result.check or Check()
    findings = by_severity(result.findings)
    outcomes = [outcome for outcome in result.variants if is_part_of_a_check(outcome)]
    situations = situation_lines(check, [outcome for outcome in outcomes if outcome.scenario != _PROOF_RUN], findings)
    return CheckSummary(
        check=check,
        status=result.status,
        headline=headline(result),
        extent=extent(result, check, situations),
        findings_to_act_on=[finding for finding in findings if _needs_action(finding, result.fail_on)],
        minor_findings=[finding for finding in findings if not _needs_action(finding, result.fail_on)],
        stale_acceptances=[
            f"The accepted finding {key} was not found again. Remove its entry from the settings file."
            for key in check.unmatched
        ],
        situations=situations,
        assumed=[*check.substitutions, *check.notes],
        not_tested=not_tested(check, findings, [line.name for line in situations]),
        outcomes=outcomes,
    )


def is_part_of_a_check(outcome: Outcome) -> bool:
    return outcome.scenario in _SCENARIOS_OF_A_CHECK


def scenario_runs_of(result: Result) -> Result | None:
    """Return the part of the result that is reported with verdicts and causes, or None if it holds only a check.

    One pytest session, or one `hookrace report` of several folders, can hold both kinds of run.
    """
    if not result.check and not result.findings:
        return result
    variants = [outcome for outcome in result.variants if not is_part_of_a_check(outcome)]
    if not variants:
        return None
    return result.model_copy(update={"variants": variants, "findings": [], "check": None, "incomplete": []})


def _needs_action(finding: Finding, fail_on: str | None) -> bool:
    return finding.accepted is None and (finding.severity != "info" or finding.fails(fail_on))
