"""A sweep as series of rollout times, and its plot in text."""

from dataclasses import dataclass

from hookrace.core.result import Outcome, Result
from hookrace.report.grid import grids, rollout_seconds
from hookrace.report.scale import Scale
from hookrace.report.text import assignments, value

LETTERS = {"healthy": "o", "delayed": "d", "degraded": "D", "stuck": "X", "error": "E"}


@dataclass
class Point:
    x: float
    y: float | None  # None when the rollout never finished
    outcome: Outcome


@dataclass
class Series:
    label: str
    points: list[Point]

    @property
    def deadlines(self) -> list[tuple[float, float]]:
        """A deadline that starts at a gate moves with the parameter."""
        return [(p.x, y) for p in self.points if (y := p.outcome.rollout.deadline_seconds) is not None]


def series(result: Result) -> list[Series]:
    if not result.sweep:
        return []
    swept, layout = result.sweep.parameter, grids(result)
    found: dict[str, list[Point]] = {}
    for grid in layout:
        for outcome in (outcome for cell in grid.cells for outcome in cell.outcomes):
            x = outcome.params.get(swept)
            if x is None or isinstance(x, str):
                continue
            others = assignments({name: item for name, item in sorted(grid.varying(outcome).items()) if name != swept})
            label = others if others and len(layout) == 1 else f"{grid.title} {others}".strip()
            # The webhook's time must not stand in for a workload that never came up.
            rollouts = {
                event.lane for event in outcome.timeline if event.kind in ("rollout-started", "workload-started")
            }
            finished = (
                outcome.rollout.complete or outcome.rollout.workload_seconds is not None or rollouts == {"webhook"}
            )
            found.setdefault(label, []).append(Point(x, rollout_seconds(outcome) if finished else None, outcome))
    return [Series(label, sorted(points, key=lambda point: point.x)) for label, points in found.items()]


def extent(plots: list[Series]) -> tuple[float, float, float]:
    """Lowest and highest parameter, and longest time: shared, so that the plots can be compared."""
    xs = [point.x for plot in plots for point in plot.points]
    ys = [point.y or 0 for plot in plots for point in plot.points] + [y for plot in plots for _, y in plot.deadlines]
    return min(xs), max(xs), max([1.0, *ys])


def edges(result: Result) -> list[str]:
    if not (sweep := result.sweep):
        return []
    return [
        f"{edge.before} -> {edge.after} between {sweep.parameter}={value(edge.low)} and {value(edge.high)}"
        + (f" ({assignments(edge.params)})" if edge.params else "")
        for edge in sweep.edges
    ] or ["The verdict did not change between any two neighbouring points."]


def text_plot(plot: Series, bounds: tuple[float, float, float], width: int = 61, height: int = 13) -> list[str]:
    low, high, top = bounds
    across, up = Scale(low, high, 0, width - 1), Scale(0, top, height, 1)
    rows = [[" "] * width for _ in range(height + 1)]
    deadlines = plot.deadlines
    for column in range(width if deadlines else 0):
        _, nearest = min((abs(across(x) - column), y) for x, y in deadlines)
        rows[round(up(max(nearest, 0)))][column] = "-"
    for point in plot.points:
        row = 0 if point.y is None else round(up(max(point.y, 0)))
        rows[row][round(across(point.x))] = LETTERS[point.outcome.verdict]
    labels = ["never"] + [f"{top * (1 - n / (height - 1)):.0f} s" if n % 3 == 0 else "" for n in range(height)]
    lines = [f"{label:>7} |{''.join(row)}".rstrip() for label, row in zip(labels, rows, strict=True)]
    axis = [" " * 8 + "+" + "-" * width, " " * 9 + value(low).ljust(width - len(value(high))) + value(high)]
    return lines[0 if any(point.y is None for point in plot.points) else 1 :] + axis
