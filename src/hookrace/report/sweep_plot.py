"""Plots a sweep's rollout times against the swept parameter."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from hookrace.core.result import Outcome, Result
from hookrace.report.grid import build_grids, rollout_seconds
from hookrace.report.scale import Scale
from hookrace.report.wording import format_params, format_value

VERDICT_LETTERS = {"healthy": "o", "delayed": "d", "degraded": "D", "stuck": "X", "error": "E"}

# The size of a plot in text, in characters.
_COLUMNS = 61
_ROWS = 13


class PlotPoint(NamedTuple):
    x: float  # the swept parameter's value
    y: float | None  # the rollout's seconds, or None if it never finished
    outcome: Outcome


@dataclass(frozen=True)
class Series:
    """The points of one plot: the variants that differ only in the swept parameter."""

    label: str
    points: list[PlotPoint]

    @property
    def deadlines(self) -> list[tuple[float, float]]:
        """The deadline at each x. It varies if it only starts once a delayed step is done."""
        deadlines = [(point.x, point.outcome.rollout.deadline_seconds) for point in self.points]
        return [(x, seconds) for x, seconds in deadlines if seconds is not None]


class PlotBounds(NamedTuple):
    min_x: float
    max_x: float
    max_seconds: float


def build_series(result: Result) -> list[Series]:
    """Return one series for each combination of the parameters that were not swept."""
    if not result.sweep:
        return []
    swept, grids = result.sweep.parameter, build_grids(result)
    points_by_label: dict[str, list[PlotPoint]] = defaultdict(list)
    for grid in grids:
        for outcome in grid.outcomes:
            x = outcome.params.get(swept)
            if x is None or isinstance(x, str):
                continue
            other_params = dict(sorted(grid.varying_params(outcome).items()))
            other_params.pop(swept, None)
            label = format_params(other_params)
            if not label or len(grids) > 1:
                label = f"{grid.title} {label}".strip()
            points_by_label[label].append(PlotPoint(x, _plotted_seconds(outcome), outcome))
    return [Series(label, sorted(points, key=lambda point: point.x)) for label, points in points_by_label.items()]


def common_bounds(all_series: list[Series]) -> PlotBounds:
    """Return bounds that fit every series, so that their plots can be compared."""
    points = [point for series in all_series for point in series.points]
    deadlines = [seconds for series in all_series for _, seconds in series.deadlines]
    max_seconds = max([1.0, *(point.y or 0 for point in points), *deadlines])
    return PlotBounds(min(point.x for point in points), max(point.x for point in points), max_seconds)


def describe_edges(result: Result) -> list[str]:
    """Return a line for each pair of neighbouring points whose verdicts differ."""
    if not result.sweep:
        return []
    lines = []
    for edge in result.sweep.edges:
        interval = f"{result.sweep.parameter}={format_value(edge.low)} and {format_value(edge.high)}"
        other_params = f" ({format_params(edge.params)})" if edge.params else ""
        lines.append(f"{edge.before} -> {edge.after} between {interval}{other_params}")
    return lines or ["The verdict did not change between any two neighbouring points."]


def plot_as_text(series: Series, bounds: PlotBounds) -> list[str]:
    """Draw the series with characters. The top row is for the rollouts that never finished."""
    column_of = Scale(bounds.min_x, bounds.max_x, 0, _COLUMNS - 1)
    row_of = Scale(0, bounds.max_seconds, _ROWS, 1)
    canvas = [[" "] * _COLUMNS for _ in range(_ROWS + 1)]
    if deadlines := series.deadlines:
        for column in range(_COLUMNS):
            _, nearest_deadline = min((abs(column_of(x) - column), seconds) for x, seconds in deadlines)
            canvas[round(row_of(max(nearest_deadline, 0)))][column] = "-"
    for point in series.points:
        row = 0 if point.y is None else round(row_of(max(point.y, 0)))
        canvas[row][round(column_of(point.x))] = VERDICT_LETTERS[point.outcome.verdict]

    labels = ["never"]
    for row in range(_ROWS):
        labels.append(f"{bounds.max_seconds * (1 - row / (_ROWS - 1)):.0f} s" if row % 3 == 0 else "")
    lines = [f"{label:>7} |{''.join(characters)}".rstrip() for label, characters in zip(labels, canvas, strict=True)]
    if all(point.y is not None for point in series.points):
        del lines[0]
    left, right = format_value(bounds.min_x), format_value(bounds.max_x)
    return [*lines, " " * 8 + "+" + "-" * _COLUMNS, " " * 9 + left.ljust(_COLUMNS - len(right)) + right]


def _plotted_seconds(outcome: Outcome) -> float | None:
    """Return the rollout time. The webhook's time does not count for a workload that never came up."""
    started_lanes = {event.lane for event in outcome.timeline if event.kind in ("rollout-started", "workload-started")}
    has_no_workload = started_lanes == {"webhook"}
    if outcome.rollout.complete or outcome.rollout.workload_seconds is not None or has_no_workload:
        return rollout_seconds(outcome)
    return None
