"""Renders summary.md, in GitHub's Markdown."""

from collections.abc import Iterator

from hookrace.core.result import Result
from hookrace.report import sweep_plot
from hookrace.report.check_report.for_markdown import check_blocks
from hookrace.report.check_report.summary import scenario_runs_of, summarize_check
from hookrace.report.grid import Cell, Grid
from hookrace.report.markdown_blocks import bullet_list, code_block, table
from hookrace.report.overview import CauseGroup, Overview
from hookrace.report.text import escape_markdown as escape
from hookrace.report.text import printable_command
from hookrace.report.wording import describe_environment, format_params
from hookrace.report.writes_table import build_writes_table

MAX_BYTES = 1024 * 1024  # GitHub drops a step's whole summary if it is larger
_TRUNCATION_NOTICE = "_Cut to fit GitHub's size limit. The rest is in report.html._\n"


def render(result: Result, max_bytes: int = MAX_BYTES) -> str:
    """Return the summary. If it is too long, whole blocks are dropped from its end, so no table is left open."""
    blocks: list[str] = []
    bytes_left = max_bytes - len(_TRUNCATION_NOTICE)
    for block in _blocks(result):
        bytes_left -= len(block.encode()) + 2
        if bytes_left < 0:
            return "".join(blocks) + _TRUNCATION_NOTICE if max_bytes >= len(_TRUNCATION_NOTICE) else ""
        blocks.append(block + "\n\n")
    return "".join(blocks)


def _blocks(result: Result) -> Iterator[str]:
    if summary := summarize_check(result):
        yield from check_blocks(result, summary)
    if scenario_runs := scenario_runs_of(result):
        yield from _scenario_blocks(Overview(scenario_runs))


def _scenario_blocks(overview: Overview) -> Iterator[str]:
    """Yield the paragraphs, lists and tables, the most important first."""
    result = overview.result
    yield f"## hookrace: {overview.headline}"
    for reason in result.incomplete:
        yield f"> **Incomplete:** {escape(reason)}"
    totals = [escape(overview.untested_line), overview.tests_line, escape(describe_environment(result))]
    yield from filter(None, totals)
    yield from bullet_list("Failed tests", list(overview.failed_tests))
    for grid in overview.grids:
        yield from _grid_blocks(grid, overview)
    yield from map(_cause_block, overview.cause_groups)
    for grid in overview.grids:
        yield from _writes_and_rates_blocks(grid)
    yield from _sweep_blocks(result)
    for heading, lines in overview.install_sections:
        yield from bullet_list(escape(heading), lines)
    yield from bullet_list("Read with care", [str(caveat) for caveat in overview.caveats])


def _grid_blocks(grid: Grid, overview: Overview) -> Iterator[str]:
    yield f"### {escape(grid.title)}\n\n{escape(format_params(grid.fixed_params))}".strip()
    rows = []
    for row in grid.rows:
        rows.append([*map(escape, row.labels), *(_cell_text(cell, overview) for cell in row.cells)])
    yield table(grid.headers, rows)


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
        code_block(printable_command(example.rerun)) if example.rerun else "",
    ]
    return "\n\n".join(filter(None, paragraphs))


def _writes_and_rates_blocks(grid: Grid) -> Iterator[str]:
    writes = build_writes_table(grid)
    if writes.rows:
        rows = [[escape(variant), *map(str, results)] for variant, results in writes.rows]
        yield f"### Writes in {escape(grid.scenario)}\n\n{table(['variant', *writes.labels], rows)}"
    if grid.repeated_cells:
        rows = [[escape(grid.cell_name(cell)), cell.rates] for cell in grid.repeated_cells]
        yield f"### Rates in {escape(grid.scenario)}\n\n{table(['variant', 'verdicts'], rows)}"


def _sweep_blocks(result: Result) -> Iterator[str]:
    yield from bullet_list("Edges", sweep_plot.describe_edges(result))
    all_series = sweep_plot.build_series(result)
    if not all_series:
        return
    bounds = sweep_plot.common_bounds(all_series)
    for series in all_series:
        plot = "\n".join(sweep_plot.plot_as_text(series, bounds))
        yield f"Rollout time: {escape(series.label)}\n\n{code_block(plot)}"
    legend = ", ".join(f"`{letter}` {verdict}" for verdict, letter in sweep_plot.VERDICT_LETTERS.items())
    yield f"{legend}, `---` deadline"
