"""The report as it is printed at the end of a run."""

import shlex
import sys
import textwrap
from pathlib import Path
from typing import TextIO

from rich.text import Text

from hookrace.core.result import DIFF, KUSTOMIZE_PATCH, Check, Finding, Result, Span
from hookrace.report import sweep_table
from hookrace.report.digest import Digest, Trouble, location, remarks_on, writes_table
from hookrace.report.grid import Cell, Grid, narrowed, shown_verdict, without_strays
from hookrace.report.screen import LOG_WIDTH, Screen
from hookrace.report.text import assignments, count

_VERDICT_STYLES = {"healthy": "green", "delayed": "yellow", "degraded": "magenta", "stuck": "red", "error": "reverse"}
_SEVERITY_STYLES = {"info": "cyan", "warning": "yellow", "error": "red"}
_MAX_CAVEATS = 10
_LONGEST_WAITS = 3
_OF_A_CHECK = ("check", "fix", "registration")


def print_result(result: Result, out: Path | None = None, file: TextIO | None = None, *, verbose: bool = False) -> None:
    """Of a check, only the findings and what went untested, unless `verbose`."""
    screen, digest = Screen(file or sys.stdout), Digest(result)
    brief = [each for each in digest.findings if not verbose and _needs_no_action(each, result)]
    for finding in (each for each in digest.findings if each not in brief):
        _finding(screen, finding)
    if brief:
        screen.line()
    for finding in brief:
        screen.line(_heading(finding), "dim")
    for line in digest.unmatched:
        screen.heading(line, "yellow")
    shown = [grid for grid in digest.grids if verbose or not result.check or grid.scenario not in _OF_A_CHECK]
    for heading, lines in digest.about_installs:
        screen.heading(heading)
        for line in lines:
            screen.line(line, indent=2)
    for grid in shown:
        _grid(screen, grid, digest)
    for trouble in digest.troubles:
        if trouble.grid in shown or trouble.example.verdict == "error":
            _trouble(screen, trouble)
    for grid in shown:
        _writes(screen, grid)
        _rates(screen, grid)
    _sweep(screen, result)
    if result.check and verbose:
        _check(screen, result.check)
    if result.spans and verbose:
        _spans(screen, result.spans)
    if caveats := [each for each in digest.caveats if shown or each.startswith(("skipped", "ran again"))]:
        screen.heading("Read with care")
        for caveat in caveats[:_MAX_CAVEATS]:
            screen.line(caveat, indent=2)
        if len(caveats) > _MAX_CAVEATS:
            screen.line(f"and {len(caveats) - _MAX_CAVEATS} more in the report", indent=2)
    screen.heading(digest.headline)
    for line in filter(None, (digest.findings_line, digest.tests_line, digest.setting)):
        screen.line(line)
    for reason in result.incomplete:
        screen.line(f"INCOMPLETE: {reason}", "bold red")
    if result.check and result.check.notes and not verbose:
        screen.line(
            f"{count(len(result.check.notes), 'note')} on what was assumed or left out: see --verbose, or the report."
        )
    if out is not None and result.check and result.check.diff:
        folder = result.check.diff_folder
        command = ["-C", folder, "apply", str((out / DIFF).absolute())] if folder else ["apply", str(out / DIFF)]
        screen.verbatim(f"Fixes: git {shlex.join(command)}")
    if out is not None and result.check and result.check.kustomize_patch:
        screen.verbatim(f"Fixes, as a kustomize patch: {out / KUSTOMIZE_PATCH}")
    if out is not None:
        screen.verbatim(f"Report: {out / 'report.html'}")
    if digest.untested_line:
        screen.verbatim(digest.untested_line)


def _grid(screen: Screen, grid: Grid, digest: Digest) -> None:
    grid, strays = (grid, []) if digest.result.sweep else without_strays(grid)
    screen.heading(f"{grid.title}  {assignments(grid.fixed)}")
    for layout in (grid, narrowed(grid)):
        rows: list[list[str | Text]] = [
            [*keys, *(_cell(cell, digest) for cell in cells)] for keys, cells in layout.rows
        ]
        if screen.fits([*layout.row_names, *layout.headers], rows):
            break
    screen.table([*layout.row_names, *layout.headers], rows, keys=len(layout.row_names))
    for cell in strays:
        own = {name: each for name, each in cell.worst.params.items() if grid.fixed.get(name) != each}
        words = f"{_cell(cell, digest).plain}: {assignments(own)}"
        for line in textwrap.wrap(words, LOG_WIDTH - 1, subsequent_indent="   ", break_on_hyphens=False):
            screen.line(line, indent=1)


def _cell(cell: Cell | None, digest: Digest) -> Text:
    if cell is None:
        return Text("-")
    notes = [cell.time, *(f"[{number}]" for number in digest.cause_numbers(cell)), *cell.marks]
    return Text.assemble(
        (cell.label, _VERDICT_STYLES.get(shown_verdict(cell.worst), "dim")), *(f" {note}" for note in notes if note)
    )


def _trouble(screen: Screen, trouble: Trouble) -> None:
    example, cause = trouble.example, trouble.cause
    screen.heading(f"[{trouble.number}] {example.verdict}: {cause.id}", _VERDICT_STYLES[example.verdict])
    screen.line(trouble.where, indent=4)
    if len(trouble.outcomes) > 1 and (params := trouble.grid.varying(example)):
        screen.line(f"for example {assignments(params)}:", "dim", indent=4)
    screen.line(cause.summary, indent=4)
    for step in cause.chain:
        screen.line(f"-> {step}", indent=6)
    if cause.fix:
        screen.line(f"fix: {cause.fix}", indent=4)
    if example.rerun:
        screen.verbatim(f"rerun: {example.rerun}", indent=4)


def _writes(screen: Screen, grid: Grid) -> None:
    labels, rows = writes_table(grid)
    if not rows:
        return
    screen.heading(f"Writes in {grid.scenario}")
    if len(labels) > len(rows):  # the longer side goes down the page
        columns = zip(labels, *(results for _, results in rows), strict=True)
        screen.table(["write", *(name for name, _ in rows)], list(columns))
    else:
        screen.table(["variant", *labels], [[name, *results] for name, results in rows])


def _rates(screen: Screen, grid: Grid) -> None:
    if cells := grid.repeated:
        screen.heading(f"Rates in {grid.scenario}")
        rows = [[assignments(grid.varying(cell.worst)) or grid.scenario, cell.rates] for cell in cells]
        screen.table(["variant", "verdicts"], rows)


def _sweep(screen: Screen, result: Result) -> None:
    if not result.sweep:
        return
    plots = sweep_table.series(result)
    for plot in plots:
        screen.heading(f"Rollout time against {result.sweep.parameter}: {plot.label}")
        for line in sweep_table.text_plot(plot, sweep_table.extent(plots)):
            screen.verbatim(line)
    if plots:
        key = "  ".join(f"{letter} {verdict}" for verdict, letter in sweep_table.LETTERS.items())
        screen.line(f"{key}  --- deadline", indent=9)
    screen.heading("Edges")
    for edge in sweep_table.edges(result):
        screen.line(edge, indent=2)


def _check(screen: Screen, check: Check) -> None:
    coverage = [
        f"{'exercised' if hook.exercised else 'NOT EXERCISED'}: {hook.title}: {hook.detail}" for hook in check.webhooks
    ]
    for heading, lines in (("Substitutions", check.substitutions), ("Webhooks", coverage), ("Notes", check.notes)):
        if lines:
            screen.heading(heading)
        for line in lines:
            screen.line(line, indent=2)


def _spans(screen: Screen, spans: list[Span]) -> None:
    screen.heading("Where the time went")
    for span in spans:
        screen.line(f"{span.start:5.1f} s to {span.start + span.seconds:5.1f} s  {span.name}", indent=2)
        for what, seconds in sorted(span.waits.items(), key=lambda wait: -wait[1])[:_LONGEST_WAITS]:
            screen.line(f"{seconds:4.1f} s waiting for {what}", "dim", indent=24)


def _needs_no_action(finding: Finding, result: Result) -> bool:
    return finding.accepted is not None or (finding.severity == "info" and not finding.fails(result.fail_on))


def _heading(finding: Finding) -> str:
    level = finding.severity if finding.accepted is None else "accepted"
    return f"{level} {finding.id}: {finding.about}  {location(finding)}"


def _finding(screen: Screen, finding: Finding) -> None:
    screen.heading(_heading(finding), _SEVERITY_STYLES[finding.severity])
    screen.line(finding.summary, indent=4)
    for label, text in remarks_on(finding):
        screen.line(f"{label}: {text}", indent=4)
    if finding.key:
        screen.verbatim(f"key: {finding.key}", indent=4)
    if finding.replay:
        screen.verbatim(f"replay: {finding.replay}", indent=4)
