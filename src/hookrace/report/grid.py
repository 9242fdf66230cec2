"""Lay each scenario's variants out as a grid of the parameters that vary."""

import math
from collections import Counter
from dataclasses import dataclass
from statistics import NormalDist, median

from hookrace.core.result import VERDICTS, Outcome, Result, Value
from hookrace.report.text import seconds, value

MAX_COLUMNS = 6
_ABSENT = "-"
_Z = NormalDist().inv_cdf(0.975)


def rollout_seconds(outcome: Outcome) -> float | None:
    rollout = outcome.rollout
    return rollout.webhook_seconds if rollout.workload_seconds is None else rollout.workload_seconds


def worst_first(outcomes: list[Outcome]) -> list[Outcome]:
    return sorted(outcomes, key=lambda outcome: -VERDICTS.index(outcome.verdict))


def shown_verdict(outcome: Outcome) -> str:
    """What was not tested must not read as healthy."""
    return "skipped" if outcome.skipped and outcome.verdict == "healthy" else outcome.verdict


def tally(outcomes: list[Outcome]) -> dict[str, int]:
    return dict(Counter(map(shown_verdict, worst_first(outcomes))))


def wilson(hits: int, runs: int) -> tuple[float, float]:
    """The 95% score interval, which unlike the normal one still says something at 0 of n."""
    middle = hits + _Z**2 / 2
    spread = _Z * math.sqrt(hits * (runs - hits) / runs + _Z**2 / 4)
    return max(0.0, (middle - spread) / (runs + _Z**2)), min(1.0, (middle + spread) / (runs + _Z**2))


@dataclass
class Cell:
    """The runs of one variant, worst first."""

    outcomes: list[Outcome]

    @property
    def worst(self) -> Outcome:
        return self.outcomes[0]

    @property
    def label(self) -> str:
        if len(self.outcomes) == 1:
            return shown_verdict(self.worst)
        return ", ".join(f"{verdict} {hits}/{len(self.outcomes)}" for verdict, hits in tally(self.outcomes).items())

    @property
    def time(self) -> str:
        """The median over the runs that rolled something out."""
        times = [time for run in self.outcomes if run.rollout.complete and (time := rollout_seconds(run))]
        return seconds(median(times)) if times else ""

    @property
    def marks(self) -> list[str]:
        flags = {
            "racy": any(run.racy for run in self.outcomes),
            "distorted": any(run.distortions for run in self.outcomes),
            "TEST FAILED": any(test.status == "failed" for run in self.outcomes for test in run.tests),
        }
        return [mark for mark, raised in flags.items() if raised]

    @property
    def rates(self) -> str:
        runs, parts = len(self.outcomes), []
        for verdict, hits in tally(self.outcomes).items():
            low, high = wilson(hits, runs)
            parts.append(f"{verdict} {hits}/{runs} = {hits / runs:.0%} (95% CI {low:.0%}-{high:.0%})")
        return "; ".join(parts)


@dataclass
class Grid:
    scenario: str
    install: str
    fixed: dict[str, Value]
    row_names: list[str]
    headers: list[str]
    rows: list[tuple[list[str], list[Cell | None]]]

    @property
    def title(self) -> str:
        return f"{self.scenario} on {self.install}" if self.install else self.scenario

    @property
    def cells(self) -> list[Cell]:
        return [cell for _, cells in self.rows for cell in cells if cell]

    @property
    def repeated(self) -> list[Cell]:
        return [cell for cell in self.cells if len(cell.outcomes) > 1]

    def varying(self, outcome: Outcome) -> dict[str, Value]:
        return {name: item for name, item in outcome.params.items() if name not in self.fixed}


def grids(result: Result) -> list[Grid]:
    scenarios: dict[tuple[str, str], list[Outcome]] = {}
    for outcome in result.variants:
        scenarios.setdefault((outcome.scenario, outcome.install), []).append(outcome)
    swept = result.sweep.parameter if result.sweep else None
    return [_grid(*key, outcomes, swept) for key, outcomes in scenarios.items()]


def narrowed(grid: Grid) -> Grid:
    """The same in two columns, for a terminal."""
    return _grid(grid.scenario, grid.install, [each for cell in grid.cells for each in cell.outcomes], None, 2)


def without_strays(grid: Grid) -> tuple[Grid, list[Cell]]:
    """A few variants with values of their own would add a column each, and leave most of the grid empty."""
    cells = grid.cells
    counts = {name: Counter(each.worst.params.get(name) for each in cells) for name in axes([c.worst for c in cells])}

    def is_stray(cell: Cell) -> bool:
        return any(2 * len(seen) * seen[cell.worst.params.get(name)] < len(cells) for name, seen in counts.items())

    core = [each for cell in cells if not is_stray(cell) for each in cell.outcomes]
    if not core or not any(map(is_stray, cells)):
        return grid, []
    return _grid(grid.scenario, grid.install, core, None), list(filter(is_stray, cells))


def axes(outcomes: list[Outcome]) -> dict[str, list[Value]]:
    """Each parameter's values: numbers in order, then words as first met."""
    found = {}
    for name in dict.fromkeys(name for outcome in outcomes for name in outcome.params):
        items = dict.fromkeys(outcome.params.get(name, _ABSENT) for outcome in outcomes)
        found[name] = sorted(items, key=lambda item: math.inf if isinstance(item, str) else item)
    return found


def _grid(scenario: str, install: str, outcomes: list[Outcome], swept: str | None, most: int = MAX_COLUMNS) -> Grid:
    values = axes(outcomes)
    varying = [name for name, items in values.items() if len(items) > 1]
    narrow = [name for name in reversed(varying) if len(values[name]) <= most and name != swept]
    column = max(narrow, key=lambda name: len(values[name])) if narrow and len(varying) > 1 else None
    row_names = sorted((name for name in varying if name != column), key=lambda name: name == swept)
    table: dict[tuple[int, ...], dict[int, list[Outcome]]] = {}
    for outcome in worst_first(outcomes):
        position = {name: values[name].index(outcome.params.get(name, _ABSENT)) for name in varying}
        row = table.setdefault(tuple(position[name] for name in row_names), {})
        row.setdefault(0 if column is None else position[column], []).append(outcome)
    headers = ["verdict"] if column is None else [f"{column}={value(item)}" for item in values[column]]
    rows = [
        (
            [value(values[name][index]) for name, index in zip(row_names, key, strict=True)],
            [Cell(row[index]) if index in row else None for index in range(len(headers))],
        )
        for key, row in sorted(table.items())
    ]
    fixed = {name: items[0] for name, items in values.items() if len(items) == 1}
    return Grid(scenario, install, fixed, row_names, headers, rows)
