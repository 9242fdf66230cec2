"""The startup matrix, on a simulated cluster whose webhook server takes ten seconds to start."""

import pytest
from unit.scenarios.harness import run

from hookrace.core import events
from hookrace.scenarios.startup_matrix import startup_matrix


@pytest.fixture
def run_matrix(bench):
    bench.kubernetes.start_seconds["webhook"] = 10

    def run_and_wait(**params):
        run("startup-matrix", bench.lab, **params)
        bench.lab.wait_for_rollouts()

    return run_and_wait


@pytest.mark.parametrize(
    ("ordering", "failure_policy", "failed_calls"),
    [
        ("register-first", "Fail", {"refused"}),
        ("register-first", "Ignore", {"failed-open"}),
        ("cert-first", "Fail", set()),
        ("verified", "Fail", set()),
        ("verified", "Ignore", set()),
    ],
)
def test_the_order_decides_whether_calls_fail_and_the_policy_decides_how(
    bench, run_matrix, ordering, failure_policy, failed_calls
):
    run_matrix(ordering=ordering, failure_policy=failure_policy)
    assert {request.result for request in bench.events(events.Admission)} == failed_calls
    assert len(bench.kubernetes.pods("tolerant")) == 1
    assert bench.events(events.DeclaredRacy) == []


@pytest.mark.parametrize(("start", "lanes"), [("first", ["workload", "webhook"]), ("last", ["webhook", "workload"])])
def test_the_workload_starts_before_or_after_the_webhook(bench, run_matrix, start, lanes):
    run_matrix(ordering="cert-first", workload_start=start)
    assert [pod.lane for pod in bench.events(events.PodCreated)] == lanes


@pytest.mark.parametrize(
    ("params", "is_racy"),
    [
        ({"ordering": "cert-first", "pinned": "no"}, True),
        ({"ordering": "verified", "pinned": "no"}, False),
        ({"ordering": "register-first", "workload": "creates-pods", "startup_delay": 0}, True),
        ({"ordering": "register-first", "workload": "creates-pods", "startup_delay": 10}, False),
    ],
)
def test_a_variant_that_chance_decides_is_declared_racy(bench, run_matrix, params, is_racy):
    run_matrix(**params)
    assert bool(bench.events(events.DeclaredRacy)) == is_racy


def test_the_estimate_includes_backoffs_and_the_deadline_of_a_workload_that_crashes():
    params = {"failure_policy": "Fail", "workload": "tolerant", "cert_lag": 9, "startup_delay": 10}

    def estimate(**changes):
        return startup_matrix.expected_seconds(params | {"rollout_deadline": 120} | changes)

    assert estimate(ordering="cert-first") < estimate(ordering="same-phase") < estimate(ordering="register-first")
    assert estimate(ordering="cert-first", workload="crashes") == 120
