"""Finds where the verdict changes along one parameter."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from hookrace.core.errors import InputError
from hookrace.core.result import Edge, Outcome, Value
from hookrace.core.scenario_spec.parameters import Seconds, parse_seconds
from hookrace.core.scenario_spec.scenario import Scenario
from hookrace.install.subject import Subject
from hookrace.runner.session import RunBatch
from hookrace.runner.variants import Variant, expand, why_fixed

_FIRST_POINTS = 17
_SPLITS = 4  # how many parts each round cuts an interval into


class Plan:
    """An even grid first, since the verdict may change any number of times; then each change is narrowed down."""

    def __init__(
        self,
        scenario: Scenario,
        vary: str,
        chosen: Mapping[str, object],
        resolution: float | None,
        subject: Subject | None = None,
    ) -> None:
        self.parameter, self._low, self._high = _parse(scenario, vary)
        if self.parameter in chosen:
            raise InputError(f"{self.parameter} is given to both --vary and --set. Drop one.")
        self._series = expand([scenario], {**chosen, self.parameter: self._low}, subject)
        self._can_vary = not why_fixed(scenario.parameters[self.parameter], self._series[0].subject)
        self._resolution = max(resolution or (self._high - self._low) / 64, 0.05)

    def __call__(self, run_batch: RunBatch) -> None:
        if not self._can_vary:
            run_batch(self._series)
            return
        outcomes = run_batch(
            [
                self._at(each, value)
                for each in self._series
                for value in _evenly_spaced(self._low, self._high, _FIRST_POINTS - 1)
            ]
        )
        while points := self._narrowing(outcomes):
            outcomes += run_batch(points)

    def edges(self, outcomes: Sequence[Outcome]) -> list[Edge]:
        series: dict[tuple[tuple[str, Value], ...], list[tuple[float, Outcome]]] = defaultdict(list)
        # A second try outranks the first.
        latest = {str(each.params): each for each in sorted(outcomes, key=lambda each: each.repeat)}
        for outcome in latest.values():
            if outcome.verdict != "error":
                others = tuple(each for each in outcome.params.items() if each[0] != self.parameter)
                series[others].append((float(outcome.params[self.parameter]), outcome))
        return [
            Edge(params=dict(others), low=low, high=high, before=before.verdict, after=after.verdict)
            for others, points in series.items()
            for (low, before), (high, after) in itertools.pairwise(sorted(points, key=lambda point: point[0]))
            if before.verdict != after.verdict
        ]

    def _narrowing(self, outcomes: Sequence[Outcome]) -> list[Variant]:
        tried = {outcome.id for outcome in outcomes}
        points = [
            self._at(replace(self._series[0], params={**self._series[0].params, **edge.params}), value)
            for edge in self.edges(outcomes)
            if edge.high - edge.low > self._resolution * 1.01
            for value in _evenly_spaced(edge.low, edge.high, _SPLITS)
        ]
        # The first round crowds the node. A point that it bent must not decide an edge, so it gets one more try.
        for edge in self.edges(outcomes):
            for each in outcomes:
                at_edge = each.params in ({**edge.params, self.parameter: end} for end in (edge.low, edge.high))
                if at_edge and each.distortions:
                    points.append(replace(self._series[0], params=each.params, repeat=2))
        return list({each.id: each for each in points if each.id not in tried}.values())

    def _at(self, variant: Variant, value: float) -> Variant:
        return replace(variant, params={**variant.params, self.parameter: value})


def _evenly_spaced(low: float, high: float, parts: int) -> list[float]:
    return list(dict.fromkeys(parse_seconds(round(low + (high - low) * step / parts, 3)) for step in range(parts + 1)))


def _parse(scenario: Scenario, vary: str) -> tuple[str, float, float]:
    name, _, span = vary.partition("=")
    name = name.replace("-", "_")
    durations = [key for key, parameter in scenario.parameters.items() if isinstance(parameter, Seconds)]
    if name not in durations:
        raise InputError(
            f"--vary {vary}: {scenario.name} has no duration {name}. Accepted: {', '.join(durations) or 'none'}."
        )
    try:
        low, high = map(parse_seconds, span.split(".."))
    except ValueError:
        low = high = 0
    if low >= high:
        raise InputError(f"--vary {vary}: write it as NAME=LO..HI with LO below HI, such as {name}=0..40")
    return name, low, high
