"""Arranges each scenario's variants in a grid, by the parameters that vary."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from statistics import NormalDist, median
from typing import NamedTuple

from hookrace.core.result import VERDICTS, Outcome, Result, Value
from hookrace.report.wording import format_params, format_seconds, format_value, shown_verdict

_MAX_COLUMNS = 6
_NO_VALUE = "-"  # for a variant that lacks a parameter which others have
_Z_95 = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Cell:
    """The runs of one variant, worst first. There are several under --repeat."""

    outcomes: list[Outcome]

    @property
    def worst(self) -> Outcome:
        return self.outcomes[0]

    @property
    def label(self) -> str:
        """The verdict, or how often each verdict came up."""
        runs = len(self.outcomes)
        if runs == 1:
            return shown_verdict(self.worst)
        return ", ".join(f"{verdict} {hits}/{runs}" for verdict, hits in count_verdicts(self.outcomes).items())

    @property
    def rollout_time(self) -> str:
        """The median over the runs that completed a rollout, or an empty string if none did."""
        times = [rollout_seconds(outcome) for outcome in self.outcomes if outcome.rollout.complete]
        measured = [seconds for seconds in times if seconds]
        return format_seconds(median(measured)) if measured else ""

    @property
    def marks(self) -> list[str]:
        applies = {
            "racy": any(outcome.racy for outcome in self.outcomes),
            "distorted": any(outcome.distortions for outcome in self.outcomes),
            "TEST FAILED": any(test.status == "failed" for outcome in self.outcomes for test in outcome.tests),
        }
        return [mark for mark in applies if applies[mark]]

    @property
    def rates(self) -> str:
        """Each verdict's share of the runs, with its confidence interval."""
        runs, rates = len(self.outcomes), []
        for verdict, hits in count_verdicts(self.outcomes).items():
            low, high = wilson_interval(hits, runs)
            rates.append(f"{verdict} {hits}/{runs} = {hits / runs:.0%} (95% CI {low:.0%}-{high:.0%})")
        return "; ".join(rates)


class GridRow(NamedTuple):
    labels: list[str]  # its values of the grid's `row_parameters`
    cells: list[Cell | None]  # None where that combination did not run


@dataclass(frozen=True)
class Grid:
    """The variants of one scenario on one install. One parameter makes the columns, and the others make the rows."""

    scenario: str
    install: str
    fixed_params: dict[str, Value]  # those that are the same in every variant
    row_parameters: list[str]
    column_labels: list[str]
    rows: list[GridRow]

    @property
    def title(self) -> str:
        return f"{self.scenario} on {self.install}" if self.install else self.scenario

    @property
    def headers(self) -> list[str]:
        return [*self.row_parameters, *self.column_labels]

    @property
    def cells(self) -> list[Cell]:
        return [cell for row in self.rows for cell in row.cells if cell]

    @property
    def outcomes(self) -> list[Outcome]:
        return [outcome for cell in self.cells for outcome in cell.outcomes]

    @property
    def repeated_cells(self) -> list[Cell]:
        return [cell for cell in self.cells if len(cell.outcomes) > 1]

    def varying_params(self, outcome: Outcome) -> dict[str, Value]:
        return {name: value for name, value in outcome.params.items() if name not in self.fixed_params}

    def cell_name(self, cell: Cell) -> str:
        """Return a name for the cell's variant, for tables other than the grid."""
        return format_params(self.varying_params(cell.worst)) or self.scenario


def build_grids(result: Result) -> list[Grid]:
    """Return one grid for each scenario and install of the result."""
    groups: dict[tuple[str, str], list[Outcome]] = defaultdict(list)
    for outcome in result.variants:
        groups[outcome.scenario, outcome.install].append(outcome)
    swept = result.sweep.parameter if result.sweep else None
    return [_build_grid(outcomes, swept=swept) for outcomes in groups.values()]


def with_two_columns(grid: Grid) -> Grid:
    """Rearrange the grid for a narrow terminal."""
    return _build_grid(grid.outcomes, max_columns=2)


def split_off_outliers(grid: Grid) -> tuple[Grid, list[Cell]]:
    """Return the grid without the cells that have a rare parameter value, and those cells.

    Each rare value would add a column or rows of its own, and leave most of the grid empty.
    """
    cells = grid.cells
    names = parameter_values([cell.worst for cell in cells])
    frequencies = {name: Counter(cell.worst.params.get(name) for cell in cells) for name in names}

    def is_rare(name: str, value: Value | None) -> bool:
        """Return True if fewer than half as many cells have this value as would in a full grid."""
        return 2 * len(frequencies[name]) * frequencies[name][value] < len(cells)

    outliers, other_outcomes = [], []
    for cell in cells:
        if any(is_rare(name, cell.worst.params.get(name)) for name in names):
            outliers.append(cell)
        else:
            other_outcomes += cell.outcomes
    if not outliers or not other_outcomes:
        return grid, []
    return _build_grid(other_outcomes), outliers


def parameter_values(outcomes: list[Outcome]) -> dict[str, list[Value]]:
    """Return each parameter's values: the numbers in ascending order, then the words in order of appearance."""
    values_by_name = {}
    for name in dict.fromkeys(name for outcome in outcomes for name in outcome.params):
        values = dict.fromkeys(outcome.params.get(name, _NO_VALUE) for outcome in outcomes)
        values_by_name[name] = sorted(values, key=lambda value: math.inf if isinstance(value, str) else value)
    return values_by_name


def rollout_seconds(outcome: Outcome) -> float | None:
    """Return when the workload was ready or, if there is no such time, when the webhook was."""
    rollout = outcome.rollout
    return rollout.webhook_seconds if rollout.workload_seconds is None else rollout.workload_seconds


def worst_first(outcomes: list[Outcome]) -> list[Outcome]:
    return sorted(outcomes, key=lambda outcome: -VERDICTS.index(outcome.verdict))


def count_verdicts(outcomes: list[Outcome]) -> dict[str, int]:
    """Return how many of the outcomes have each verdict, worst verdict first."""
    return dict(Counter(map(shown_verdict, worst_first(outcomes))))


def wilson_interval(hits: int, runs: int) -> tuple[float, float]:
    """Return the 95% Wilson score interval. Unlike the normal approximation, it has a width even at 0 hits."""
    middle = hits + _Z_95**2 / 2
    spread = _Z_95 * math.sqrt(hits * (runs - hits) / runs + _Z_95**2 / 4)
    denominator = runs + _Z_95**2
    return max(0.0, (middle - spread) / denominator), min(1.0, (middle + spread) / denominator)


def _build_grid(outcomes: list[Outcome], *, swept: str | None = None, max_columns: int = _MAX_COLUMNS) -> Grid:
    values = parameter_values(outcomes)
    varying = {name: values[name] for name in values if len(values[name]) > 1}
    column_parameter = _choose_column_parameter(varying, swept, max_columns)
    row_parameters = [name for name in varying if name != column_parameter]
    row_parameters.sort(key=lambda name: name == swept)  # last, so that neighbouring rows are neighbouring points
    column_labels = ["verdict"]
    if column_parameter is not None:
        column_labels = [f"{column_parameter}={format_value(value)}" for value in values[column_parameter]]

    # Rows and columns are keyed by the index of each value, so that they sort as the values do.
    indexes = {name: {value: index for index, value in enumerate(varying[name])} for name in varying}
    table: dict[tuple[int, ...], dict[int, list[Outcome]]] = defaultdict(lambda: defaultdict(list))
    for outcome in worst_first(outcomes):
        position = {name: indexes[name][outcome.params.get(name, _NO_VALUE)] for name in varying}
        row_key = tuple(position[name] for name in row_parameters)
        column = 0 if column_parameter is None else position[column_parameter]
        table[row_key][column].append(outcome)

    rows = []
    for row_key, columns in sorted(table.items()):
        labels = [format_value(values[name][index]) for name, index in zip(row_parameters, row_key, strict=True)]
        cells = [Cell(columns[column]) if column in columns else None for column in range(len(column_labels))]
        rows.append(GridRow(labels, cells))
    fixed_params = {name: values[name][0] for name in values if name not in varying}
    return Grid(outcomes[0].scenario, outcomes[0].install, fixed_params, row_parameters, column_labels, rows)


def _choose_column_parameter(varying: dict[str, list[Value]], swept: str | None, max_columns: int) -> str | None:
    """Return the parameter with the most values that still fit. Of several such, the last declared wins."""
    if len(varying) < 2:
        return None
    candidates = [name for name in reversed(varying) if len(varying[name]) <= max_columns and name != swept]
    return max(candidates, key=lambda name: len(varying[name]), default=None)
