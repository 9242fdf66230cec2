"""Renders summary.md, in GitHub's Markdown."""

import re
from collections.abc import Iterator, Sequence

from hookrace.core.result import Check, Finding, Result
from hookrace.report import sweep_plot
from hookrace.report.grid import Cell, Grid
from hookrace.report.overview import CauseGroup, Overview
from hookrace.report.text import escape_markdown as escape
from hookrace.report.text import printable_command
from hookrace.report.wording import finding_details, finding_location, format_params
from hookrace.report.writes_table import build_writes_table

MAX_BYTES = 1024 * 1024  # GitHub drops a step's whole summary if it is larger
_TRUNCATION_NOTICE = "_Cut to fit GitHub's size limit. The rest is in report.html._\n"


def render(result: Result, max_bytes: int = MAX_BYTES) -> str:
    """Return the summary. If it is too long, whole blocks are dropped from its end, so no table is left open."""
    blocks: list[str] = []
    bytes_left = max_bytes - len(_TRUNCATION_NOTICE)
    for block in _blocks(Overview(result)):
        bytes_left -= len(block.encode()) + 2
        if bytes_left < 0:
            return "".join(blocks) + _TRUNCATION_NOTICE if max_bytes >= len(_TRUNCATION_NOTICE) else ""
        blocks.append(block + "\n\n")
    return "".join(blocks)


def _blocks(overview: Overview) -> Iterator[str]:
    """Yield the paragraphs, lists and tables, the most important first."""
    result = overview.result
    yield f"## hookrace: {overview.headline}"
    for reason in result.incomplete:
        yield f"> **Incomplete:** {escape(reason)}"
    totals = [
        overview.findings_line,
        escape(overview.untested_line),
        overview.tests_line,
        escape(overview.environment_line),
    ]
    yield from filter(None, totals)
    yield from _bullet_list("Failed tests", list(overview.failed_tests))
    yield from map(_finding_block, overview.findings)
    yield from map(escape, overview.unmatched_lines)
    for grid in overview.grids:
        yield from _grid_blocks(grid, overview)
    yield from map(_cause_block, overview.cause_groups)
    for grid in overview.grids:
        yield from _writes_and_rates_blocks(grid)
    yield from _sweep_blocks(result)
    if result.check:
        yield from _check_blocks(result.check)
    for heading, lines in overview.install_sections:
        yield from _bullet_list(escape(heading), lines)
    yield from _bullet_list("Read with care", [str(caveat) for caveat in overview.caveats])


def _finding_block(finding: Finding) -> str:
    paragraphs = [
        f"### {finding.severity}: {escape(finding.id)}",
        escape(f"{finding.about} {finding_location(finding)}"),
        escape(finding.summary),
        *(f"**{label.capitalize()}:** {escape(text)}" for label, text in finding_details(finding)),
        _code_block(printable_command(finding.replay)) if finding.replay else "",
    ]
    return "\n\n".join(filter(None, paragraphs))


def _grid_blocks(grid: Grid, overview: Overview) -> Iterator[str]:
    yield f"### {escape(grid.title)}\n\n{escape(format_params(grid.fixed_params))}".strip()
    rows = []
    for row in grid.rows:
        rows.append([*map(escape, row.labels), *(_cell_text(cell, overview) for cell in row.cells)])
    yield _table(grid.headers, rows)


def _cell_text(cell: Cell | None, overview: Overview) -> str:
    if cell is None:
        return "-"
    label = cell.label if cell.worst.verdict == "healthy" else f"**{cell.label}**"
    return " ".join([label, *overview.cell_notes(cell, reference_format="\\[{}\\]")])


def _cause_block(group: CauseGroup) -> str:
    example, cause = group.example, group.cause
    for_example = f". For example {format_params(group.example_params)}:" if group.example_params else ""
    paragraphs = [
        f"### \\[{group.number}\\] {example.verdict}: {escape(cause.id)}",
        escape(group.extent + for_example),
        escape(cause.summary),
        "\n".join(f"1. {escape(step)}" for step in cause.chain),
        f"**Fix:** {escape(cause.fix)}" if cause.fix else "",
        _code_block(printable_command(example.rerun)) if example.rerun else "",
    ]
    return "\n\n".join(filter(None, paragraphs))


def _writes_and_rates_blocks(grid: Grid) -> Iterator[str]:
    writes = build_writes_table(grid)
    if writes.rows:
        rows = [[escape(variant), *map(str, results)] for variant, results in writes.rows]
        yield f"### Writes in {escape(grid.scenario)}\n\n{_table(['variant', *writes.labels], rows)}"
    if grid.repeated_cells:
        rows = [[escape(grid.cell_name(cell)), cell.rates] for cell in grid.repeated_cells]
        yield f"### Rates in {escape(grid.scenario)}\n\n{_table(['variant', 'verdicts'], rows)}"


def _sweep_blocks(result: Result) -> Iterator[str]:
    yield from _bullet_list("Edges", sweep_plot.describe_edges(result))
    all_series = sweep_plot.build_series(result)
    if not all_series:
        return
    bounds = sweep_plot.common_bounds(all_series)
    for series in all_series:
        plot = "\n".join(sweep_plot.plot_as_text(series, bounds))
        yield f"Rollout time: {escape(series.label)}\n\n{_code_block(plot)}"
    legend = ", ".join(f"`{letter}` {verdict}" for verdict, letter in sweep_plot.VERDICT_LETTERS.items())
    yield f"{legend}, `---` deadline"


def _check_blocks(check: Check) -> Iterator[str]:
    for heading, exercised in (("Webhooks not exercised", False), ("Webhooks exercised", True)):
        lines = [f"{webhook.title}: {webhook.detail}" for webhook in check.webhooks if webhook.exercised == exercised]
        yield from _bullet_list(heading, lines)
    yield from _bullet_list("Substitutions", check.substitutions)
    yield from _bullet_list("Notes", check.notes)


def _bullet_list(heading: str, items: list[str]) -> Iterator[str]:
    """Yield one block, or none if there are no items."""
    if items:
        yield f"### {heading}\n\n" + "\n".join(f"- {escape(item)}" for item in items)


def _table(headers: Sequence[str], escaped_rows: Sequence[Sequence[str]]) -> str:
    rows = [[escape(header) for header in headers], ["---"] * len(headers), *escaped_rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _code_block(code: str) -> str:
    """The fence is longer than any run of backticks in the code, so the code cannot close it."""
    longest_run = max(map(len, re.findall("`+", code)), default=0)
    fence = "`" * max(3, longest_run + 1)
    return f"{fence}\n{code}\n{fence}"
