"""summary.md, in GitHub's Markdown."""

import re
from collections.abc import Iterator, Sequence

from hookrace.core.result import Finding, Result
from hookrace.report import sweep_table
from hookrace.report.digest import Digest, Trouble, location, remarks_on, writes_table
from hookrace.report.grid import Cell, Grid
from hookrace.report.text import assignments, command
from hookrace.report.text import markdown as escape

LIMIT = 1024 * 1024  # GitHub drops a step's whole summary above this
_CUT = "_Cut to fit GitHub's size limit. The rest is in report.html._\n"


def render(result: Result, limit: int = LIMIT) -> str:
    """At most `limit` bytes. Whole blocks are dropped from the end, so that no table or fence is left open."""
    kept: list[str] = []
    room = limit - len(_CUT)
    for block in _blocks(Digest(result)):
        room -= len(block.encode()) + 2
        if room < 0:
            return "".join(kept) + _CUT if limit >= len(_CUT) else ""
        kept.append(block + "\n\n")
    return "".join(kept)


def _blocks(digest: Digest) -> Iterator[str]:
    result = digest.result
    yield f"## hookrace: {digest.headline}"
    for reason in result.incomplete:
        yield f"> **Incomplete:** {escape(reason)}"
    yield from filter(
        None, (digest.findings_line, escape(digest.untested_line), digest.tests_line, escape(digest.setting))
    )
    yield from _list("Failed tests", list(digest.failed_tests))
    yield from map(_finding, digest.findings)
    yield from map(escape, digest.unmatched)
    for grid in digest.grids:
        yield f"### {escape(grid.title)}\n\n{escape(assignments(grid.fixed))}".strip()
        rows = [[*map(escape, keys), *(_cell(cell, digest) for cell in cells)] for keys, cells in grid.rows]
        yield _table([*grid.row_names, *grid.headers], rows)
    yield from map(_trouble, digest.troubles)
    for grid in digest.grids:
        yield from _details(grid)
    yield from _list("Edges", sweep_table.edges(result))
    plots = sweep_table.series(result)
    for plot in plots:
        yield f"Rollout time: {escape(plot.label)}\n\n" + _fence(
            "\n".join(sweep_table.text_plot(plot, sweep_table.extent(plots)))
        )
    if plots:
        yield ", ".join(f"`{letter}` {verdict}" for verdict, letter in sweep_table.LETTERS.items()) + ", `---` deadline"
    if check := result.check:
        for heading, exercised in (("Webhooks not exercised", False), ("Webhooks exercised", True)):
            hooks = [hook for hook in check.webhooks if hook.exercised == exercised]
            yield from _list(heading, [f"{hook.title}: {hook.detail}" for hook in hooks])
        yield from _list("Substitutions", check.substitutions)
        yield from _list("Notes", check.notes)
    for heading, lines in digest.about_installs:
        yield from _list(escape(heading), lines)
    yield from _list("Read with care", digest.caveats)


def _cell(cell: Cell | None, digest: Digest) -> str:
    if cell is None:
        return "-"
    label = cell.label if cell.worst.verdict == "healthy" else f"**{cell.label}**"
    return " ".join(
        filter(None, [label, cell.time, *(f"\\[{number}\\]" for number in digest.cause_numbers(cell)), *cell.marks])
    )


def _trouble(trouble: Trouble) -> str:
    example, cause = trouble.example, trouble.cause
    params = assignments(trouble.grid.varying(example)) if len(trouble.outcomes) > 1 else ""
    parts = [
        f"### \\[{trouble.number}\\] {example.verdict}: {escape(cause.id)}",
        escape(trouble.where + (f". For example {params}:" if params else "")),
        escape(cause.summary),
        "\n".join(f"1. {escape(step)}" for step in cause.chain),
        cause.fix and f"**Fix:** {escape(cause.fix)}",
        example.rerun and _fence(command(example.rerun)),
    ]
    return "\n\n".join(filter(None, parts))


def _finding(finding: Finding) -> str:
    parts = [
        f"### {finding.severity}: {escape(finding.id)}",
        escape(f"{finding.about} {location(finding)}"),
        escape(finding.summary),
        *(f"**{label.capitalize()}:** {escape(text)}" for label, text in remarks_on(finding)),
        finding.replay and _fence(command(finding.replay)),
    ]
    return "\n\n".join(filter(None, parts))


def _details(grid: Grid) -> Iterator[str]:
    labels, rows = writes_table(grid)
    if rows:
        table = _table(["variant", *labels], [[escape(name), *results] for name, results in rows])
        yield f"### Writes in {escape(grid.scenario)}\n\n{table}"
    if grid.repeated:
        rates = [[escape(assignments(grid.varying(cell.worst)) or grid.scenario), cell.rates] for cell in grid.repeated]
        yield f"### Rates in {escape(grid.scenario)}\n\n{_table(['variant', 'verdicts'], rates)}"


def _list(heading: str, items: list[str]) -> Iterator[str]:
    if items:
        yield f"### {heading}\n\n" + "\n".join(f"- {escape(item)}" for item in items)


def _table(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in ([*map(escape, headers)], ["---" for _ in headers], *rows))


def _fence(code: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}\n{code}\n{fence}"
