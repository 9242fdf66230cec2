"""Tabulates the writes that a scenario tried under a label, for each of its variants."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from hookrace.report.grid import Grid


@dataclass(frozen=True)
class WriteResults:
    """How one labelled write ended, over all the runs of a variant."""

    counts: Counter[str]

    @property
    def has_failure(self) -> bool:
        return "fail" in self.counts

    def __str__(self) -> str:
        if self.counts.total() == 1:
            return next(iter(self.counts))
        return ", ".join(f"{result} x{number}" for result, number in self.counts.items()) or "-"


class WritesTable(NamedTuple):
    labels: list[str]
    rows: list[tuple[str, list[WriteResults]]]  # a variant's name, and its results in the order of the labels


def build_writes_table(grid: Grid) -> WritesTable:
    """Return the table of the grid's writes. It has no rows if the scenario labelled no write."""
    labels = list(dict.fromkeys(write.label for outcome in grid.outcomes for write in outcome.writes))
    rows = []
    for cell in grid.cells:
        writes = [write for outcome in cell.outcomes for write in outcome.writes]
        if not writes:
            continue
        results = {label: WriteResults(Counter()) for label in labels}
        for write in writes:
            results[write.label].counts[write.result] += 1
        rows.append((grid.cell_name(cell), list(results.values())))
    return WritesTable(labels, rows)
