from hypothesis import given
from hypothesis import strategies as st

from hookrace.core.result import Outcome, Rollout
from hookrace.runner.sweep import Plan
from hookrace.scenarios import catalog

(CERT_PHASE,) = catalog.find("cert-phase")


def test_a_distorted_probe_does_not_decide_an_edge():
    plan, seen = Plan(CERT_PHASE, "cert_lag=0..40", {"ordering": "cert-first"}, None), []

    def run_batch(variants):
        for each in variants:
            bent = (each.params["cert_lag"], each.repeat) == (22.5, 1)
            stuck = bent or each.params["cert_lag"] > 26
            facts = {
                "id": each.id,
                "scenario": "cert-phase",
                "params": each.params,
                "repeat": each.repeat,
                "seconds": 0,
            }
            rollout = Rollout(complete=not stuck)
            seen.append(
                Outcome(verdict="stuck" if stuck else "healthy", rollout=rollout, distortions=["slow"] * bent, **facts)
            )
        return seen[-len(variants) :]

    plan(run_batch)
    assert [(each.low, each.high) for each in plan.edges(seen)] == [(25.625, 26.25)]


@given(opens=st.floats(1, 15), width=st.floats(3, 20))
def test_both_edges_of_an_island_are_found(opens, width):
    """The search alone, against a rule instead of a cluster."""
    plan, seen = Plan(CERT_PHASE, "cert_lag=0..40", {}, None), []

    def run_batch(variants):
        for each in variants:
            stuck = each.params["ordering"] == "same-phase" and opens <= each.params["cert_lag"] < opens + width
            facts = {"id": each.id, "scenario": "cert-phase", "params": each.params, "seconds": 0}
            seen.append(Outcome(verdict="stuck" if stuck else "healthy", rollout=Rollout(complete=not stuck), **facts))
        return seen[-len(variants) :]

    plan(run_batch)
    rising, falling = plan.edges(seen)
    assert rising.low < opens <= rising.high <= rising.low + 0.63
    assert falling.low < opens + width <= falling.high <= falling.low + 0.63
    assert len({each.id for each in seen}) == len(seen)
