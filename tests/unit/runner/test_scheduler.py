"""When variants start, and what happens to the others when one fails."""

import sys

import pytest

from hookrace.core import clock, events, stop
from hookrace.core.errors import MachineError, NotInstallable, RejectedInput
from hookrace.driver.scenario_errors import ScenarioSkipped


def raising(error):
    def then(lab):
        raise error

    return then


def verdicts(run):
    return [outcome.verdict for outcome in run.outcomes]


def test_outcomes_keep_the_order_of_the_variants_although_the_longest_starts_first(simulation):
    run = simulation.run([simulation.variant("short", 1), simulation.variant("long", 3)])
    assert [attempt.name for attempt in simulation.attempts] == ["long", "short"]
    assert [(outcome.id, outcome.verdict) for outcome in run.outcomes] == [("short", "healthy"), ("long", "healthy")]
    assert simulation.chains() == [["long", "short"]]


@pytest.mark.parametrize("exclusive", [False, True])
@pytest.mark.parametrize("jobs", [1, 2])
def test_no_more_variants_run_at_a_time_than_jobs(simulation, jobs, exclusive):
    simulation.run([simulation.variant(f"v{number}", 3, exclusive=exclusive) for number in range(4)], jobs=jobs)
    assert (len(simulation.attempts), simulation.most_at_a_time()) == (4, jobs)


def test_exclusive_clusters_are_limited_and_no_more_boot_at_once_than_there_are_cores(simulation):
    simulation.run([simulation.variant(f"v{number}", 5, exclusive=True) for number in range(4)])
    first, second, third, _ = (attempt.start for attempt in simulation.attempts)
    assert simulation.most_at_a_time() == 3
    assert second - first < 1 < third - second


def test_a_variant_that_needs_calm_starts_last_and_no_cluster_boots_beside_it(simulation):
    calm = simulation.variant("calm", 4, needs_calm=True)
    simulation.run([calm, simulation.variant("plain", 1), simulation.variant("alone", 1, exclusive=True)])
    assert [attempt.name for attempt in simulation.attempts] == ["plain", "calm", "alone"]
    assert simulation.attempt("alone").start > simulation.attempt("calm").end + 1


def test_an_exclusive_variant_does_not_wait_for_a_few_shared_ones(simulation):
    shared = [simulation.variant(f"v{number}", 3) for number in range(6)]
    simulation.run([*shared, simulation.variant("alone", exclusive=True)])
    assert simulation.attempt("alone").start < simulation.attempt("v1").start


def test_a_scenario_that_asks_for_other_routing_gets_another_shared_cluster(simulation):
    simulation.run([simulation.variant("usual", 2), simulation.variant("proxied", aggregator_routing=False)])
    assert simulation.chains() == [["usual"], ["proxied"]]


def test_a_skipped_variant_needs_no_cluster(simulation):
    run = simulation.run([simulation.variant("idle", fields={"skip_reason": "no reason to"})])
    assert (run.outcomes[0].skipped, simulation.clusters) == ("no reason to", [])


def test_a_scenario_can_skip_itself(simulation):
    run = simulation.run([simulation.variant("idle", then=raising(ScenarioSkipped("nothing to rotate")))])
    assert (verdicts(run), run.outcomes[0].skipped) == (["healthy"], "nothing to rotate")


@pytest.mark.parametrize("fault", [lambda lab: 1 / 0, lambda lab: sys.exit(1)])
def test_a_fault_in_a_scenario_is_located_and_spoils_no_other_variant(simulation, fault):
    run = simulation.run([simulation.variant("faulty", then=fault), simulation.variant("sound")])
    assert (verdicts(run), run.incomplete_reasons) == (["error", "healthy"], [])
    assert "simulation.py:" in run.outcomes[0].cause.summary


def test_a_dying_cluster_ends_a_scenario_that_would_never_return(simulation):
    def hang(lab):
        lab.observer.health.raise_if_failed = lambda: raising(MachineError("the node is gone"))(lab)
        clock.sleep(3600)

    (outcome,) = simulation.run([simulation.variant("hanging", then=hang)]).outcomes
    assert (outcome.cause.summary, outcome.files["node/log"]) == ("the node is gone", "last words")
    assert simulation.clock.elapsed < 10


def stalling(times):
    """Return a step in which a request fails during a stall of the node, in the first `times` attempts."""
    remaining = [True] * times

    def then(lab):
        if remaining and remaining.pop():
            lab.recorder.add(events.NodeStalled(t=clock.now() - 5, lane="cluster", text="stalled", seconds=5))
            raise MachineError("a request timed out")

    return then


@pytest.mark.parametrize(("stalls", "verdict"), [(1, "healthy"), (5, "error")])
def test_a_stalled_variant_runs_once_more_after_the_others(simulation, stalls, verdict):
    run = simulation.run([simulation.variant("unlucky", then=stalling(stalls)), simulation.variant("slow", 4)])
    assert [attempt.name for attempt in simulation.attempts] == ["slow", "unlucky", "unlucky"]
    assert simulation.attempts[-1].start >= simulation.attempt("slow").end
    assert verdicts(run) == [verdict, "healthy"]
    assert [bool(outcome.ran_again) for outcome in run.outcomes] == [True, False]


@pytest.mark.parametrize("exclusive", [False, True])
def test_once_an_install_is_rejected_its_other_variants_fail_without_a_run(simulation, exclusive):
    subject = simulation.subject()
    options = {"subject": subject, "exclusive": exclusive}
    variants = [
        simulation.variant("first", 3, then=raising(RejectedInput("bad field")), **options),
        simulation.variant("second", 2, **options),
        simulation.variant("toy", 1, exclusive=exclusive),
    ]
    run = simulation.run(variants, jobs=1)
    assert [outcome.rejected_input for outcome in run.outcomes] == ["bad field", "bad field", None]
    assert [attempt.name for attempt in simulation.attempts] == ["first", "toy"]


def test_a_rejection_is_a_verdict_for_a_variant_that_judges_the_install(simulation):
    variant = simulation.variant("check", then=raising(NotInstallable("bad")), fields={"judges_the_install": True})
    (outcome,) = simulation.run([variant]).outcomes
    assert (outcome.verdict, outcome.rejected_input) == ("stuck", None)


@pytest.mark.parametrize("exclusive", [False, True])
def test_a_failed_boot_before_any_outcome_is_raised(simulation, exclusive):
    simulation.boot_failure = MachineError("no engine")
    with pytest.raises(MachineError, match="no engine"):
        simulation.run([simulation.variant(f"v{number}", exclusive=exclusive) for number in range(5)])


def test_after_a_later_failed_boot_every_variant_still_has_an_outcome(simulation):
    def fill_the_disk(lab):
        simulation.boot_failure = MachineError("the disk is full")

    first = simulation.variant("first", 2, then=fill_the_disk, exclusive=True)
    run = simulation.run([first, *(simulation.variant(name, exclusive=True) for name in "ab")], jobs=1)
    assert verdicts(run) == ["healthy", "error", "error"]
    assert run.incomplete_reasons == ["the disk is full; 2 of 3 variants never ran"]


@pytest.mark.parametrize("exclusive", [False, True])
def test_an_interrupt_ends_the_run_with_every_outcome_and_no_cluster(simulation, exclusive):
    def interrupt(lab):
        stop.requested.set()
        stop.raise_if_requested()

    done = simulation.variant("done", 1, expected_seconds=9, exclusive=exclusive)
    cut_short = simulation.variant("cut-short", 2, then=interrupt, exclusive=exclusive)
    run = simulation.run([done, cut_short, simulation.variant("unstarted", exclusive=exclusive)], jobs=1)
    assert [outcome.interrupted for outcome in run.outcomes] == [False, True, True]
    assert len(run.incomplete_reasons) == 1
    assert all(cluster.record.removed for cluster in simulation.clusters)


@pytest.mark.parametrize("short_lived", [False, True])
def test_a_shared_cluster_is_cleaned_up_after_the_last_variant_unless_it_is_about_to_go(simulation, short_lived):
    simulation.run([simulation.variant("long", 4), simulation.variant("short", 1)], short_lived=short_lived)
    cleaned_up_at = simulation.attempt("short").lab.cleaned_up_at
    assert cleaned_up_at is None if short_lived else cleaned_up_at >= simulation.attempt("long").end


def test_in_a_long_run_the_early_variants_are_cleaned_up_at_once(simulation):
    simulation.run([simulation.variant(f"v{number}", 0.2) for number in range(36)])
    first, last = simulation.attempts[0], simulation.attempts[-1]
    assert first.lab.cleaned_up_at < first.end + 1 < last.start


def test_a_silent_run_shows_that_it_is_alive(simulation):
    simulation.run([simulation.variant("slow", 16)])
    assert [line for line in simulation.said if line.startswith("[0/1]") and "slow" in line]
