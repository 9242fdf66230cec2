"""The blocks of summary.md that report a check."""

from collections.abc import Iterator

from hookrace.core.result import DIFF, KUSTOMIZE_PATCH, Check, Finding, Result
from hookrace.report.check_report.finding_text import details_of, level_of, location_of
from hookrace.report.check_report.situation_lines import SituationLine
from hookrace.report.check_report.summary import CheckSummary
from hookrace.report.markdown_blocks import bullet_list, code_block, inline_code, table
from hookrace.report.text import escape_controls, first_lines, printable_command
from hookrace.report.text import escape_markdown as escape
from hookrace.report.wording import describe_environment

_WHERE_ELSE = "see report.html"
# With these limits, the summary of a check that has no errors or warnings has at most 60 lines.
_MAX_MINOR_FINDINGS = 10
_MAX_ASSUMPTIONS = 8
_MAX_NOT_TESTED = 6
_MAX_DIFF_LINES = 200


def check_blocks(result: Result, summary: CheckSummary) -> Iterator[str]:
    """Yield the paragraphs, lists and tables, the most important first."""
    yield f"## hookrace: {summary.headline}"
    yield escape(summary.extent)
    for reason in result.incomplete:
        yield f"> **Incomplete:** {escape(reason)}"
    yield from map(_finding_block, summary.findings_to_act_on)
    if summary.findings_to_act_on:
        yield from _fix_blocks(summary.check)
    if summary.minor_findings:
        minor_lines = first_lines([*map(_minor_finding_line, summary.minor_findings)], _MAX_MINOR_FINDINGS, _WHERE_ELSE)
        yield "### For information\n\n" + "\n".join(f"- {line}" for line in minor_lines)
    yield from map(escape, summary.stale_acceptances)
    if dry_run := summary.check.dry_run:
        yield from bullet_list("Releases", dry_run.releases)
        yield from bullet_list("Webhooks", dry_run.webhooks)
    if summary.situations:
        rows = [_situation_row(line) for line in summary.situations]
        yield "### Situations\n\n" + table(["Result", "Situation", "What it showed"], rows)
    yield from bullet_list("Assumed", first_lines(summary.assumed, _MAX_ASSUMPTIONS, _WHERE_ELSE))
    yield from bullet_list("Not tested", first_lines(summary.not_tested, _MAX_NOT_TESTED, _WHERE_ELSE))
    if environment := describe_environment(result):
        yield escape(environment)


def _finding_block(finding: Finding) -> str:
    details = [(label, escape(text)) for label, text in details_of(finding)]
    if location := location_of(finding):
        details.insert(0, ("Where", inline_code(location)))
    if finding.key:
        details.append(("Key", inline_code(finding.key)))
    paragraphs = [
        f"### {finding.severity}: {escape(finding.id)}",
        escape(finding.summary),
        "\n".join(f"- **{label}:** {text}" for label, text in details),
        code_block(printable_command(finding.replay)) if finding.replay else "",
    ]
    return "\n\n".join(filter(None, paragraphs))


def _minor_finding_line(finding: Finding) -> str:
    reason = f" Accepted because: {finding.accepted}" if finding.accepted is not None else ""
    return f"{level_of(finding)} {inline_code(finding.key or finding.id)}: {escape(finding.summary + reason)}"


def _situation_row(line: SituationLine) -> list[str]:
    status = f"**{line.status}**" if line.status in ("error", "unfinished", "warning") else line.status
    return [status, escape(line.name), escape(line.detail)]


def _fix_blocks(check: Check) -> Iterator[str]:
    in_folder = f" in {escape(check.diff_folder)}" if check.diff_folder else ""
    if check.diff:
        yield f"### Fixes\n\nApply {DIFF}{in_folder} with `git apply`.\n\n{_file_block(check.diff, DIFF, 'diff')}"
    elif check.kustomize_patch:
        yield f"### Fixes, as a kustomize patch\n\n{_file_block(check.kustomize_patch, KUSTOMIZE_PATCH, 'yaml')}"


def _file_block(text: str, file_name: str, language: str) -> str:
    lines = first_lines(text.splitlines(), _MAX_DIFF_LINES, f"see {file_name}")
    return code_block(escape_controls("\n".join(lines)), language)
