"""Prints the report at the end of a run."""

import sys
import textwrap
from pathlib import Path
from typing import TextIO

from rich.text import Text

from hookrace.core.result import Result
from hookrace.report import sweep_plot
from hookrace.report.check_report.for_terminal import print_check
from hookrace.report.check_report.summary import scenario_runs_of, summarize_check
from hookrace.report.grid import Cell, Grid, split_off_outliers, with_two_columns
from hookrace.report.overview import CauseGroup, Overview
from hookrace.report.screen import LOG_WIDTH, Screen, TableRows
from hookrace.report.text import first_lines
from hookrace.report.wording import describe_environment, format_params, shown_verdict
from hookrace.report.writes_table import build_writes_table

_VERDICT_STYLES = {"healthy": "green", "delayed": "yellow", "degraded": "magenta", "stuck": "red", "error": "reverse"}
_MAX_CAVEATS = 10


def print_result(result: Result, out: Path | None = None, file: TextIO | None = None, *, verbose: bool = False) -> None:
    """Print the result, and where in the folder `out` its files are. With `verbose`, a check shortens no list."""
    screen, summary = Screen(file or sys.stdout), summarize_check(result)
    if scenario_runs := scenario_runs_of(result):
        _print_scenario_runs(screen, Overview(scenario_runs))
    if summary:
        print_check(screen, result, summary, out, verbose=verbose)
    elif out is not None:
        screen.verbatim(f"Report: {out / 'report.html'}")


def _print_scenario_runs(screen: Screen, overview: Overview) -> None:
    for heading, lines in overview.install_sections:
        screen.section(heading, lines)
    for grid in overview.grids:
        _print_grid(screen, grid, overview)
    for group in overview.cause_groups:
        _print_cause(screen, group)
    for grid in overview.grids:
        _print_writes(screen, grid)
        _print_rates(screen, grid)
    _print_sweep(screen, overview.result)
    caveats = [str(caveat) for caveat in overview.caveats]
    screen.section("Read with care", first_lines(caveats, _MAX_CAVEATS, "see the report"))
    _print_totals(screen, overview)


def _print_grid(screen: Screen, grid: Grid, overview: Overview) -> None:
    outliers: list[Cell] = []
    if not overview.result.sweep:
        grid, outliers = split_off_outliers(grid)
    screen.heading(f"{grid.title}  {format_params(grid.fixed_params)}")
    layout = grid if screen.fits(grid.headers, _grid_rows(grid, overview)) else with_two_columns(grid)
    screen.table(layout.headers, _grid_rows(layout, overview), key_columns=len(layout.row_parameters))
    for cell in outliers:
        params = {name: value for name, value in cell.worst.params.items() if grid.fixed_params.get(name) != value}
        text = f"{_cell_text(cell, overview).plain}: {format_params(params)}"
        for line in textwrap.wrap(text, LOG_WIDTH - 1, subsequent_indent="   ", break_on_hyphens=False):
            screen.line(line, indent=1)


def _grid_rows(grid: Grid, overview: Overview) -> TableRows:
    rows: list[list[str | Text]] = []
    for row in grid.rows:
        rows.append([*row.labels, *(_cell_text(cell, overview) for cell in row.cells)])
    return rows


def _cell_text(cell: Cell | None, overview: Overview) -> Text:
    if cell is None:
        return Text("-")
    style = _VERDICT_STYLES.get(shown_verdict(cell.worst), "dim")
    return Text.assemble((cell.label, style), *(f" {note}" for note in overview.cell_notes(cell)))


def _print_cause(screen: Screen, group: CauseGroup) -> None:
    example, cause = group.example, group.cause
    screen.heading(f"[{group.number}] {example.verdict}: {cause.id}", _VERDICT_STYLES[example.verdict])
    screen.line(group.extent, indent=4)
    if group.example_params:
        screen.line(f"for example {format_params(group.example_params)}:", "dim", indent=4)
    screen.line(cause.summary, indent=4)
    for step in cause.chain:
        screen.line(f"-> {step}", indent=6)
    if cause.fix:
        screen.line(f"fix: {cause.fix}", indent=4)
    if example.rerun:
        screen.verbatim(f"rerun: {example.rerun}", indent=4)


def _print_writes(screen: Screen, grid: Grid) -> None:
    writes = build_writes_table(grid)
    if not writes.rows:
        return
    screen.heading(f"Writes in {grid.scenario}")
    rows = [[variant, *map(str, results)] for variant, results in writes.rows]
    if len(writes.labels) > len(rows):  # transpose, so that the longer side goes down the page
        headers, *transposed = zip(["write", *writes.labels], *rows, strict=True)
        screen.table(headers, transposed)
    else:
        screen.table(["variant", *writes.labels], rows)


def _print_rates(screen: Screen, grid: Grid) -> None:
    if cells := grid.repeated_cells:
        screen.heading(f"Rates in {grid.scenario}")
        screen.table(["variant", "verdicts"], [[grid.cell_name(cell), cell.rates] for cell in cells])


def _print_sweep(screen: Screen, result: Result) -> None:
    if not result.sweep:
        return
    if all_series := sweep_plot.build_series(result):
        bounds = sweep_plot.common_bounds(all_series)
        for series in all_series:
            screen.heading(f"Rollout time against {result.sweep.parameter}: {series.label}")
            for line in sweep_plot.plot_as_text(series, bounds):
                screen.verbatim(line)
        legend = "  ".join(f"{letter} {verdict}" for verdict, letter in sweep_plot.VERDICT_LETTERS.items())
        screen.line(f"{legend}  --- deadline", indent=9)
    screen.section("Edges", sweep_plot.describe_edges(result))


def _print_totals(screen: Screen, overview: Overview) -> None:
    screen.heading(overview.headline)
    for line in (overview.untested_line, overview.tests_line, describe_environment(overview.result)):
        if line:
            screen.line(line)
    for reason in overview.result.incomplete:
        screen.line(f"INCOMPLETE: {reason}", "bold red")
