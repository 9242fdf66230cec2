"""Finds the values of one duration parameter at which a scenario's verdict changes."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from hookrace.core.errors import InputError
from hookrace.core.result import Edge, Outcome, Result, Sweep, Value
from hookrace.core.scenario_spec.parameters import Seconds, parse_seconds
from hookrace.core.scenario_spec.scenario import Scenario
from hookrace.install.subject import Subject
from hookrace.runner.session import Session
from hookrace.runner.variants import Variant, expand_to_variants, why_parameter_is_fixed

_GRID_INTERVALS = 16
_NARROWING_INTERVALS = 4  # Each later round divides the interval around an edge into this many parts.
_DEFAULT_RESOLUTION = 1 / 64  # as a fraction of the range
_FINEST_RESOLUTION_SECONDS = 0.05


class EdgeSearch:
    """The search behind `hookrace sweep`. An edge is an interval whose two ends have different verdicts.

    The first round is an even grid, because the verdict may change any number of times. Later rounds narrow each edge.
    A series is one combination of the other parameters, and each series has its own edges.
    """

    def __init__(
        self,
        scenario: Scenario,
        vary: str,
        chosen: Mapping[str, object],
        resolution: float | None,
        subject: Subject | None = None,
    ) -> None:
        self.parameter, self._low, self._high = _parse_range(scenario, vary)
        if self.parameter in chosen:
            raise InputError(f"{self.parameter} is given to both --vary and --set. Remove it from one of them.")
        self._series = expand_to_variants([scenario], {**chosen, self.parameter: self._low}, subject)
        self._can_vary = not why_parameter_is_fixed(scenario.parameters[self.parameter], self._series[0].subject)
        default_resolution = (self._high - self._low) * _DEFAULT_RESOLUTION
        self._resolution = max(resolution or default_resolution, _FINEST_RESOLUTION_SECONDS)

    def run(self, session: Session) -> Result:
        """Run every round, and return the redacted result with its edges."""
        series = session.with_discovered_webhooks(self._series)
        run = session.run(self._grid(series) if self._can_vary else series)
        while self._can_vary and not run.incomplete_reasons:
            variants = self._next_round(series[0], run.outcomes)
            if not variants:
                break
            run = session.run(variants, earlier=run)
        sweep = Sweep(parameter=self.parameter, edges=self._edges(run.outcomes))
        return run.result().model_copy(update={"sweep": sweep})

    def _edges(self, outcomes: Sequence[Outcome]) -> list[Edge]:
        """Return each pair of neighbouring values, within a series, that have different verdicts."""
        by_repeat = sorted(outcomes, key=lambda outcome: outcome.repeat)
        latest = {str(outcome.params): outcome for outcome in by_repeat}  # A second run replaces the first.
        series: dict[tuple[tuple[str, Value], ...], list[Outcome]] = defaultdict(list)
        for outcome in latest.values():
            if outcome.verdict != "error":
                other_params = tuple(item for item in outcome.params.items() if item[0] != self.parameter)
                series[other_params].append(outcome)
        edges = []
        for other_params, points in series.items():
            for lower, upper in itertools.pairwise(sorted(points, key=self._value_in)):
                if lower.verdict != upper.verdict:
                    low, high = self._value_in(lower), self._value_in(upper)
                    params = dict(other_params)
                    edges.append(Edge(params=params, low=low, high=high, before=lower.verdict, after=upper.verdict))
        return edges

    def _grid(self, series: Sequence[Variant]) -> list[Variant]:
        values = _evenly_spaced(self._low, self._high, _GRID_INTERVALS)
        return [self._with_value(variant, value) for variant in series for value in values]

    def _next_round(self, template: Variant, outcomes: Sequence[Outcome]) -> list[Variant]:
        edges = self._edges(outcomes)
        variants = []
        for edge in edges:
            if edge.high - edge.low > self._resolution * 1.01:  # the extra 1% allows for rounding
                in_series = replace(template, params={**template.params, **edge.params})
                values = _evenly_spaced(edge.low, edge.high, _NARROWING_INTERVALS)
                variants += [self._with_value(in_series, value) for value in values]
        # The first round loads the node heavily. If the load distorted the timing of a run at either end of an edge,
        # repeat that run so that the edge is reliable.
        for edge in edges:
            ends = [{**edge.params, self.parameter: value} for value in (edge.low, edge.high)]
            for outcome in outcomes:
                if outcome.distortions and outcome.params in ends:
                    variants.append(replace(template, params=outcome.params, repeat=2))
        already_run = {outcome.id for outcome in outcomes}
        return list({variant.id: variant for variant in variants if variant.id not in already_run}.values())

    def _with_value(self, variant: Variant, value: float) -> Variant:
        return replace(variant, params={**variant.params, self.parameter: value})

    def _value_in(self, outcome: Outcome) -> float:
        return float(outcome.params[self.parameter])


def _evenly_spaced(low: float, high: float, intervals: int) -> list[float]:
    values = [low + (high - low) * step / intervals for step in range(intervals + 1)]
    return list(dict.fromkeys(parse_seconds(round(value, 3)) for value in values))


def _parse_range(scenario: Scenario, vary: str) -> tuple[str, float, float]:
    """Parse the NAME=LO..HI of --vary."""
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
