"""Prints the report of a check. Whether it passed is the last line, which is where a reader of a CI log looks."""

import shlex
import textwrap
from pathlib import Path

from hookrace.core.result import DIFF, KUSTOMIZE_PATCH, Check, Finding, Result, Span
from hookrace.report.check_report.finding_text import details_of, heading_of
from hookrace.report.check_report.summary import CheckSummary
from hookrace.report.screen import Screen
from hookrace.report.text import first_lines
from hookrace.report.wording import describe_environment

_STYLES = {"error": "red", "unfinished": "red", "warning": "yellow", "info": "cyan", "ok": "green"}
_STATUS_STYLES = {"passed": "bold green", "failed": "bold red", "not-run": "bold"}
_WHERE_ELSE = "see report.html"
# With these limits, a check that has no errors or warnings fits on one screen.
_MAX_MINOR_FINDINGS = 3
_MAX_ASSUMPTIONS = 2
_MAX_NOT_TESTED = 3
_MAX_MINOR_TEXT_LENGTH = 120
_MAX_WAITS_PER_SPAN = 5


def print_check(screen: Screen, result: Result, summary: CheckSummary, out: Path | None, *, verbose: bool) -> None:
    """`out` is the folder in which the reports were saved. With `verbose`, no list is shortened."""

    def shortened(lines: list[str], limit: int) -> list[str]:
        return lines if verbose or summary.check.dry_run else first_lines(lines, limit, _WHERE_ELSE)

    if dry_run := summary.check.dry_run:
        screen.section("Releases", dry_run.releases)
        screen.section("Webhooks", dry_run.webhooks)
    for finding in [*summary.findings_to_act_on, *(summary.minor_findings if verbose else ())]:
        _print_finding(screen, finding)
    if summary.minor_findings and not verbose:
        screen.line()
        minor_lines = [_minor_finding_line(finding) for finding in summary.minor_findings]
        for line in shortened(minor_lines, _MAX_MINOR_FINDINGS):
            screen.line(line, "dim")
    for line in summary.stale_acceptances:
        screen.heading(line, "yellow")
    _print_situations(screen, summary)
    screen.section("Assumed", shortened([*summary.assumed], _MAX_ASSUMPTIONS))
    screen.section("Not tested", shortened([*summary.not_tested], _MAX_NOT_TESTED))
    if verbose:
        _print_webhooks(screen, summary.check)
        _print_spans(screen, result.spans)
        screen.heading(describe_environment(result))
    screen.line()
    if out is not None:
        if summary.findings_to_act_on or verbose:
            _print_fix_paths(screen, summary.check, out)
        screen.verbatim(f"Report: {out / 'report.html'}")
    for reason in result.incomplete:
        screen.line(f"INCOMPLETE: {reason}", "bold red")
    screen.line(summary.verdict, _STATUS_STYLES[summary.status])


def _print_finding(screen: Screen, finding: Finding) -> None:
    screen.heading(heading_of(finding), _STYLES[finding.severity])
    screen.line(finding.summary, indent=4)
    for label, text in details_of(finding):
        screen.line(f"{label}: {text}", indent=4)
    for label, text in (("Key", finding.key), ("Replay", finding.replay)):
        if text:
            screen.verbatim(f"{label}: {text}", indent=4)


def _minor_finding_line(finding: Finding) -> str:
    text = finding.summary if finding.accepted is None else finding.accepted
    return f"{heading_of(finding)}  {textwrap.shorten(text, _MAX_MINOR_TEXT_LENGTH, placeholder=' ...')}"


def _print_situations(screen: Screen, summary: CheckSummary) -> None:
    if not summary.situations:
        return
    status_width = max(len(line.status) for line in summary.situations)
    name_width = max(len(line.name) for line in summary.situations)
    screen.line()
    for line in summary.situations:
        text = f"{line.status:<{status_width}}  {line.name:<{name_width}}  {line.detail}"
        screen.line(text, _STYLES.get(line.status, "dim"), indent=2)


def _print_webhooks(screen: Screen, check: Check) -> None:
    lines = [
        f"{'answered' if webhook.exercised else 'DID NOT ANSWER'}: {webhook.title}: {webhook.detail}"
        for webhook in check.webhooks
    ]
    screen.section("Webhooks", lines)


def _print_spans(screen: Screen, spans: list[Span]) -> None:
    if spans:
        screen.heading("Where the time went")
    for span in spans:
        screen.line(f"{span.start:5.1f} s to {span.start + span.seconds:5.1f} s  {span.name}", indent=2)
        longest_first = sorted(span.waits.items(), key=lambda wait: -wait[1])
        for awaited, seconds in longest_first[:_MAX_WAITS_PER_SPAN]:
            screen.line(f"{seconds:4.1f} s waiting for {awaited}", "dim", indent=24)


def _print_fix_paths(screen: Screen, check: Check, out: Path) -> None:
    if check.diff:
        git_arguments = ["apply", str(out / DIFF)]
        if check.diff_folder:
            git_arguments = ["-C", check.diff_folder, "apply", str((out / DIFF).absolute())]
        screen.verbatim(f"Fixes: git {shlex.join(git_arguments)}")
    if check.kustomize_patch:
        screen.verbatim(f"Fixes, as a kustomize patch: {out / KUSTOMIZE_PATCH}")
