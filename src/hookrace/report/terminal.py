"""Prints the report at the end of a run."""

import shlex
import sys
import textwrap
from pathlib import Path
from typing import TextIO

from rich.text import Text

from hookrace.core.plural import count
from hookrace.core.result import DIFF, KUSTOMIZE_PATCH, Check, Finding, Result, Span
from hookrace.report import sweep_plot
from hookrace.report.grid import Cell, Grid, split_off_outliers, with_two_columns
from hookrace.report.overview import CauseGroup, Overview
from hookrace.report.screen import LOG_WIDTH, Screen, TableRows
from hookrace.report.wording import finding_details, finding_location, format_params, shown_verdict
from hookrace.report.writes_table import build_writes_table

_VERDICT_STYLES = {"healthy": "green", "delayed": "yellow", "degraded": "magenta", "stuck": "red", "error": "reverse"}
_SEVERITY_STYLES = {"info": "cyan", "warning": "yellow", "error": "red"}
_MAX_CAVEATS = 10
_MAX_WAITS_PER_SPAN = 3
_SCENARIOS_OF_A_CHECK = ("check", "fix", "registration")


def print_result(result: Result, out: Path | None = None, file: TextIO | None = None, *, verbose: bool = False) -> None:
    """Print the result, and where in the folder `out` its files are.

    Unless `verbose` is set, a check shows only its findings and what it did not test.
    """
    screen, overview = Screen(file or sys.stdout), Overview(result)
    grids = overview.grids
    if result.check and not verbose:
        grids = [grid for grid in grids if grid.scenario not in _SCENARIOS_OF_A_CHECK]

    _print_findings(screen, overview, verbose=verbose)
    for heading, lines in overview.install_sections:
        screen.section(heading, lines)
    for grid in grids:
        _print_grid(screen, grid, overview)
    for group in overview.cause_groups:
        if group.grid in grids or group.example.verdict == "error":
            _print_cause(screen, group)
    for grid in grids:
        _print_writes(screen, grid)
        _print_rates(screen, grid)
    _print_sweep(screen, result)
    if verbose and result.check:
        _print_check_details(screen, result.check)
    if verbose and result.spans:
        _print_spans(screen, result.spans)
    _print_caveats(screen, overview, verdicts_are_shown=bool(grids))
    _print_totals(screen, overview, verbose=verbose)
    if out is not None:
        _print_file_paths(screen, result.check, out)
    if overview.untested_line:
        screen.verbatim(overview.untested_line)


def _print_findings(screen: Screen, overview: Overview, *, verbose: bool) -> None:
    """A finding that needs no action gets a single line, after the others."""
    minor_findings = []
    for finding in overview.findings:
        if verbose or _needs_action(finding, overview.result.fail_on):
            _print_finding(screen, finding)
        else:
            minor_findings.append(finding)
    if minor_findings:
        screen.line()
    for finding in minor_findings:
        screen.line(_finding_heading(finding), "dim")
    for line in overview.unmatched_lines:
        screen.heading(line, "yellow")


def _needs_action(finding: Finding, fail_on: str | None) -> bool:
    return finding.accepted is None and (finding.severity != "info" or finding.fails(fail_on))


def _finding_heading(finding: Finding) -> str:
    level = finding.severity if finding.accepted is None else "accepted"
    return f"{level} {finding.id}: {finding.about}  {finding_location(finding)}"


def _print_finding(screen: Screen, finding: Finding) -> None:
    screen.heading(_finding_heading(finding), _SEVERITY_STYLES[finding.severity])
    screen.line(finding.summary, indent=4)
    for label, text in finding_details(finding):
        screen.line(f"{label}: {text}", indent=4)
    if finding.key:
        screen.verbatim(f"key: {finding.key}", indent=4)
    if finding.replay:
        screen.verbatim(f"replay: {finding.replay}", indent=4)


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


def _print_check_details(screen: Screen, check: Check) -> None:
    coverage = [
        f"{'exercised' if webhook.exercised else 'NOT EXERCISED'}: {webhook.title}: {webhook.detail}"
        for webhook in check.webhooks
    ]
    screen.section("Substitutions", check.substitutions)
    screen.section("Webhooks", coverage)
    screen.section("Notes", check.notes)


def _print_spans(screen: Screen, spans: list[Span]) -> None:
    screen.heading("Where the time went")
    for span in spans:
        screen.line(f"{span.start:5.1f} s to {span.start + span.seconds:5.1f} s  {span.name}", indent=2)
        longest_first = sorted(span.waits.items(), key=lambda wait: -wait[1])
        for awaited, seconds in longest_first[:_MAX_WAITS_PER_SPAN]:
            screen.line(f"{seconds:4.1f} s waiting for {awaited}", "dim", indent=24)


def _print_caveats(screen: Screen, overview: Overview, *, verdicts_are_shown: bool) -> None:
    """That a verdict is racy or distorted matters only if the verdict is shown."""
    caveats = overview.caveats
    if not verdicts_are_shown:
        caveats = [caveat for caveat in caveats if caveat.kind in ("skipped", "ran again")]
    lines = [str(caveat) for caveat in caveats]
    if len(lines) > _MAX_CAVEATS:
        lines = [*lines[:_MAX_CAVEATS], f"and {len(lines) - _MAX_CAVEATS} more in the report"]
    screen.section("Read with care", lines)


def _print_totals(screen: Screen, overview: Overview, *, verbose: bool) -> None:
    screen.heading(overview.headline)
    for line in (overview.findings_line, overview.tests_line, overview.environment_line):
        if line:
            screen.line(line)
    for reason in overview.result.incomplete:
        screen.line(f"INCOMPLETE: {reason}", "bold red")
    check = overview.result.check
    if check and check.notes and not verbose:
        screen.line(f"{count(len(check.notes), 'note')} on what was assumed or left out: see --verbose, or the report.")


def _print_file_paths(screen: Screen, check: Check | None, out: Path) -> None:
    if check and check.diff:
        git_arguments = ["apply", str(out / DIFF)]
        if check.diff_folder:
            git_arguments = ["-C", check.diff_folder, "apply", str((out / DIFF).absolute())]
        screen.verbatim(f"Fixes: git {shlex.join(git_arguments)}")
    if check and check.kustomize_patch:
        screen.verbatim(f"Fixes, as a kustomize patch: {out / KUSTOMIZE_PATCH}")
    screen.verbatim(f"Report: {out / 'report.html'}")
