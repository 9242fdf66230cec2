"""Which exclusive variants get a new cluster, and which take over the cluster of another."""

from functools import partial

import pytest

from hookrace.core import events
from hookrace.core.errors import MachineError
from hookrace.driver.scenario_errors import WaitFailed


class Variants:
    """Makes the three sorts of exclusive variant for one install."""

    def __init__(self, simulation):
        variant = partial(simulation.variant, subject=simulation.subject(), exclusive=True)
        self.installing = partial(variant, starts="empty", leaves="installed")
        self.harmless = partial(variant, starts="installed", leaves="installed")
        self.destructive = partial(variant, starts="installed", leaves="changed")


@pytest.fixture
def make(simulation):
    return Variants(simulation)


def test_variants_follow_the_install_on_its_cluster_and_the_destructive_one_comes_last(simulation, make):
    simulation.run([make.destructive("uninstall", 3), make.harmless("outage"), make.installing("install")])
    assert simulation.chains() == [["install", "outage", "uninstall"]]
    install, outage, uninstall = (attempt.lab for attempt in simulation.attempts)
    assert (install.inherited, outage.inherited, uninstall.inherited) == (None, install, outage)


def test_each_destructive_variant_uses_up_one_cluster(simulation, make):
    harmless = [make.harmless(name) for name in ("outage", "rollout", "drain")]
    simulation.run([make.installing("install"), *harmless, make.destructive("end-a"), make.destructive("end-b")])
    assert sorted(chain[-1] for chain in simulation.chains()) == ["end-a", "end-b"]
    assert len(simulation.attempts) == 6


def test_a_slow_variant_is_not_left_to_the_end(simulation, make):
    quick = [make.harmless(f"quick-{number}", 2) for number in range(4)]
    simulation.run([make.installing("one"), make.installing("two"), *quick, make.destructive("slow", 12)])
    assert simulation.attempt("slow").start < min(attempt.end for attempt in simulation.attempts) + 1
    assert simulation.clock.elapsed < simulation.attempt("slow").end + 1


def test_a_variant_that_is_slow_to_install_inherits_while_another_starts_the_cluster(simulation, make):
    simulation.run([make.harmless("slow-start", 3, fields={"first_start_seconds": 20}), make.harmless("plain")])
    assert simulation.chains() == [["plain", "slow-start"]]


def break_the_install(lab):
    lab.install_is_up = False


def fail_a_request(lab):
    raise MachineError("a request failed")


@pytest.mark.parametrize("mishap", [break_the_install, fail_a_request])
def test_a_cluster_in_doubt_is_not_handed_on(simulation, make, mishap):
    simulation.run([make.installing("install", then=mishap), make.harmless("outage")])
    assert simulation.chains() == [["install"], ["outage"]]


def test_if_the_install_never_comes_up_the_variants_that_need_it_are_skipped(simulation, make):
    def time_out(lab):
        lab.recorder.add(events.DeadlineMissed(lane="cluster", text="no answer"))
        raise WaitFailed("no answer")

    run = simulation.run([make.installing("install", then=time_out), make.harmless("outage")])
    assert simulation.chains() == [["install"]]
    assert (run.outcomes[0].verdict, bool(run.outcomes[1].skipped)) == ("stuck", True)


@pytest.mark.parametrize(
    "difference",
    [{"workers": 1}, {"aggregator_routing": False}, {"fields": {"keep_cluster": True}}, {"subject": None}],
    ids=["workers", "routing", "kept", "the toy"],
)
def test_a_variant_that_needs_another_sort_of_cluster_gets_its_own(simulation, make, difference):
    simulation.run([make.installing("install"), make.harmless("outage", **difference)])
    assert sorted(simulation.chains()) == [["install"], ["outage"]]


def test_no_cluster_goes_to_another_install(simulation, make):
    other = Variants(simulation)
    simulation.run([make.harmless("a1", 2), other.harmless("b1", 2), make.harmless("a2"), other.harmless("b2")])
    assert sorted(simulation.chains()) == [["a1", "a2"], ["b1", "b2"]]


def test_destructive_variants_alone_each_install_for_themselves(simulation, make):
    simulation.run([make.destructive("uninstall", 2), make.destructive("restart")])
    assert sorted(simulation.chains()) == [["restart"], ["uninstall"]]
