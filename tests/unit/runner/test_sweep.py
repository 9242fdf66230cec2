"""The search for edges, against a rule in place of a cluster."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hookrace.core.errors import InputError
from hookrace.core.result import Outcome, Rollout
from hookrace.core.scenario_spec.parameters import Choice, Seconds
from hookrace.core.scenario_spec.scenario import scenario
from hookrace.runner.run_outcomes import RunOutcomes
from hookrace.runner.sweep import EdgeSearch


@scenario("lagging", lag=Seconds(0), order=Choice("early", "late"))
def lagging(lab, lag, order):
    pass


class RuleSession:
    """A session in which a variant is stuck if `is_stuck(variant)`, or if its timing `is_distorted(variant)`."""

    def __init__(self, is_stuck, is_distorted=lambda variant: False, incomplete=()):
        self._is_stuck = is_stuck
        self._is_distorted = is_distorted
        self._incomplete = list(incomplete)

    def with_discovered_webhooks(self, variants):
        return variants

    def run(self, variants, earlier=None):
        earlier = earlier or RunOutcomes()
        outcomes = [self._outcome(variant) for variant in variants]
        return RunOutcomes(earlier.variants + variants, earlier.outcomes + outcomes, self._incomplete)

    def _outcome(self, variant):
        stuck = self._is_distorted(variant) or self._is_stuck(variant)
        return Outcome(
            id=variant.id,
            scenario="lagging",
            params=variant.params,
            repeat=variant.repeat,
            seconds=0,
            verdict="stuck" if stuck else "healthy",
            rollout=Rollout(complete=not stuck),
            distortions=["slow"] if self._is_distorted(variant) else [],
        )


def test_a_distorted_run_does_not_decide_an_edge():
    session = RuleSession(
        is_stuck=lambda variant: variant.params["lag"] > 26,
        is_distorted=lambda variant: (variant.params["lag"], variant.repeat) == (22.5, 1),
    )
    result = EdgeSearch(lagging, "lag=0..40", {"order": "early"}, None).run(session)
    assert [(edge.low, edge.high) for edge in result.sweep.edges] == [(25.625, 26.25)]


@settings(max_examples=25, deadline=None)
@given(start=st.floats(1, 15), width=st.floats(3, 20))
def test_both_edges_of_a_stuck_interval_are_found(start, width):
    def is_stuck(variant):
        return variant.params["order"] == "late" and start <= variant.params["lag"] < start + width

    result = EdgeSearch(lagging, "lag=0..40", {}, None).run(RuleSession(is_stuck))
    rising, falling = result.sweep.edges
    assert rising.low < start <= rising.high <= rising.low + 0.63
    assert falling.low < start + width <= falling.high <= falling.low + 0.63
    assert len({outcome.id for outcome in result.variants}) == len(result.variants)


def test_an_incomplete_round_is_the_last():
    session = RuleSession(lambda variant: variant.params["lag"] > 26, incomplete=["interrupted"])
    result = EdgeSearch(lagging, "lag=0..40", {"order": "early"}, None).run(session)
    assert [(edge.low, edge.high) for edge in result.sweep.edges] == [(25, 27.5)]


@pytest.mark.parametrize(
    ("vary", "chosen"), [("order=0..4", {}), ("lag=4..0", {}), ("lag=soon", {}), ("lag=0..4", {"lag": "1"})]
)
def test_a_range_that_cannot_be_swept_is_bad_input(vary, chosen):
    with pytest.raises(InputError):
        EdgeSearch(lagging, vary, chosen, None)
