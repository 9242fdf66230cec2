"""What every format says about a run of scenarios, such as the startup matrix, worked out once."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Literal

from hookrace.core.plural import count
from hookrace.core.result import Cause, Outcome, Result, Value
from hookrace.report.grid import Cell, Grid, build_grids, count_verdicts, parameter_values, worst_first
from hookrace.report.wording import format_seconds, format_value

_UNKNOWN_CAUSE = Cause(id="unknown", summary="No cause was recorded.", chain=[], evidence=[])
_WORD_WITH_A_DIGIT = re.compile(r"\S*\d\S*")
_MAX_LISTED_VALUES = 6

CaveatKind = Literal["skipped", "racy", "distorted", "ran again"]


@dataclass(frozen=True)
class CauseGroup:
    """The variants of one scenario that share a verdict and a cause. A report explains them once, by one example."""

    number: int  # by which the grid's cells refer to it
    grid: Grid
    outcomes: list[Outcome]

    @property
    def example(self) -> Outcome:
        return self.outcomes[0]

    @property
    def example_params(self) -> dict[str, Value]:
        """The parameters that tell the example from the rest of the group. Empty for a group of one."""
        return self.grid.varying_params(self.example) if len(self.outcomes) > 1 else {}

    @property
    def cause(self) -> Cause:
        return self.example.cause or _UNKNOWN_CAUSE

    @property
    def extent(self) -> str:
        """How many variants the group has, and which of the scenario's parameter values they are limited to."""
        all_values = parameter_values(self.grid.outcomes)
        limits = [
            f"{name}={_list_values(values)}"
            for name, values in parameter_values(self.outcomes).items()
            if len(values) < len(all_values[name])
        ]
        size = count(len(self.outcomes), "run" if self.grid.repeated_cells else "variant")
        return f"{size} of {self.grid.title}" + (f" with {' '.join(limits)}" if limits else "")


@dataclass(frozen=True)
class Caveat:
    """A reason to read the verdicts of some variants with care."""

    kind: CaveatKind
    reason: str
    variant_ids: list[str]

    def __str__(self) -> str:
        first, *others = self.variant_ids
        variants = f"{first} and {len(others)} more" if others else first
        return f"{self.kind}: {self.reason} ({variants})"


class Overview:
    """A result, grouped, counted and summed up in sentences."""

    def __init__(self, result: Result) -> None:
        self.result = result
        self.grids = build_grids(result)
        self.verdict_counts = count_verdicts(result.variants)
        self.cause_groups = _group_by_cause(result, self.grids)
        self._group_numbers = {outcome.id: group.number for group in self.cause_groups for outcome in group.outcomes}

    def cell_notes(self, cell: Cell, reference_format: str = "[{}]") -> list[str]:
        """Return what follows the verdict in a cell: its time, the numbers of its cause groups, and its marks."""
        numbers = {self._group_numbers[outcome.id] for outcome in cell.outcomes if outcome.id in self._group_numbers}
        references = [reference_format.format(number) for number in sorted(numbers)]
        return [note for note in (cell.rollout_time, *references, *cell.marks) if note]

    @property
    def headline(self) -> str:
        noun = "run" if any(grid.repeated_cells for grid in self.grids) else "variant"
        headline = f"{count(len(self.result.variants), noun)} in {format_seconds(self.result.wall_seconds)}"
        verdicts = ", ".join(f"{number} {verdict}" for verdict, number in self.verdict_counts.items())
        return f"{headline}: {verdicts}" if verdicts else headline

    @property
    def untested_line(self) -> str:
        """The line that counts the variants which tested nothing. Empty if there are none."""
        counts = {
            "skipped": sum(bool(outcome.skipped) for outcome in self.result.variants),
            "ended by an error": sum(outcome.verdict == "error" for outcome in self.result.variants),
        }
        gaps = [f"{count(number, 'variant')} ({reason})" for reason, number in counts.items() if number]
        return f"Not tested: {'; '.join(gaps)}." if gaps else ""

    @property
    def tests_line(self) -> str:
        # A set, because one test may assert on several variants.
        tests = {(test.nodeid, test.status) for outcome in self.result.variants for test in outcome.tests}
        statuses = Counter[str](status for _, status in tests)
        counts = [f"{statuses[status]} {status}" for status in ("failed", "passed", "skipped") if statuses[status]]
        return f"Tests: {', '.join(counts)}. A reproduced bug is a passing test." if counts else ""

    @property
    def failed_tests(self) -> dict[str, Outcome]:
        """The variant of each failed pytest test, by the test's node id."""
        variants = self.result.variants
        return {test.nodeid: outcome for outcome in variants for test in outcome.tests if test.status == "failed"}

    @property
    def install_sections(self) -> list[tuple[str, list[str]]]:
        """What was done to each of the user's installs so that scenarios could run, as headings with their lines."""
        sections = []
        for install in self.result.installs:
            sections.append((f"Substitutions for {install.name}", install.substitutions))
            sections.append((f"Notes for {install.name}", install.notes))
        return [(heading, lines) for heading, lines in sections if lines]

    @property
    def caveats(self) -> list[Caveat]:
        """One caveat for each reason that variants were skipped, racy, distorted or run again."""
        variant_ids: dict[tuple[CaveatKind, str], list[str]] = defaultdict(list)
        for outcome in self.result.variants:
            reasons: list[tuple[CaveatKind, str | None]] = [("skipped", outcome.skipped), ("racy", outcome.racy)]
            reasons += [("distorted", distortion) for distortion in outcome.distortions]
            reasons.append(("ran again", outcome.ran_again))
            for kind, reason in reasons:
                if reason:
                    variant_ids[kind, reason].append(outcome.id)
        return [Caveat(kind, reason, ids) for (kind, reason), ids in variant_ids.items()]


def _group_by_cause(result: Result, grids: list[Grid]) -> list[CauseGroup]:
    groups: dict[tuple[str, ...], list[Outcome]] = defaultdict(list)
    for outcome in worst_first(result.variants):
        if outcome.verdict == "healthy":
            continue
        cause = outcome.cause or _UNKNOWN_CAUSE
        # A harness error or an unknown cause can be anything, so one example may speak only for variants with the
        # same message. Words with digits, such as pod names and times, differ between runs of the same failure.
        is_unclassified = outcome.verdict == "error" or cause.id == _UNKNOWN_CAUSE.id
        message = _WORD_WITH_A_DIGIT.sub("", cause.summary[:200]) if is_unclassified else ""
        groups[outcome.scenario, outcome.install, outcome.verdict, cause.id, message].append(outcome)
    grid_of = {(grid.scenario, grid.install): grid for grid in grids}
    return [
        CauseGroup(number, grid_of[outcomes[0].scenario, outcomes[0].install], outcomes)
        for number, outcomes in enumerate(groups.values(), 1)
    ]


def _list_values(values: list[Value]) -> str:
    if len(values) > _MAX_LISTED_VALUES:
        values = [*values[:2], "...", values[-1]]
    return ",".join(map(format_value, values))
