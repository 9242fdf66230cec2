import pytest
from unit.runner.simulation import StubObserver

from hookrace.machine import capacity
from hookrace.runner.pacing import Pacer


@pytest.fixture
def node(monkeypatch):
    monkeypatch.setattr(capacity, "cores", lambda: 2)
    monkeypatch.setattr(capacity, "available_cores", lambda: 2)
    return StubObserver(None)


def gap(pacer, fake_clock, needs_calm=False):
    """Start a variant, and return the seconds until the pacer allows the next."""
    pacer.note_start(needs_calm=needs_calm)
    started = fake_clock.elapsed
    while not pacer.allows_start(any_running=True):
        fake_clock.advance(0.125)
    return fake_clock.elapsed - started


def test_a_variant_that_needs_calm_gets_a_longer_head_start(node, fake_clock):
    pacer = Pacer([node], many_variants=False)
    assert 0 < gap(pacer, fake_clock) < gap(pacer, fake_clock, needs_calm=True)


def test_only_a_long_run_slows_down_for_other_work_on_the_machine(node, fake_clock, monkeypatch):
    usual = gap(Pacer([node], many_variants=True), fake_clock)
    monkeypatch.setattr(capacity, "available_cores", lambda: 0.5)
    assert gap(Pacer([node], many_variants=True), fake_clock) == 4 * usual
    assert gap(Pacer([node], many_variants=False), fake_clock) == usual


@pytest.mark.parametrize(("pod_start_seconds", "heartbeat_seconds"), [(10, 0), (0, 1)])
def test_a_busy_node_gets_variants_only_one_at_a_time(node, fake_clock, pod_start_seconds, heartbeat_seconds):
    node.pod_start_seconds = pod_start_seconds
    node.heartbeat.delay_seconds = heartbeat_seconds
    pacer = Pacer([StubObserver(None), node], many_variants=False)
    assert not pacer.allows_start(any_running=True)
    assert pacer.allows_start(any_running=False)


def test_a_node_that_fell_behind_is_spared_for_a_while(node, fake_clock):
    pacer = Pacer([node], many_variants=True)
    usual = gap(pacer, fake_clock)
    node.pod_start_seconds = 15
    assert not pacer.allows_start(any_running=True)
    node.pod_start_seconds = 0
    assert gap(pacer, fake_clock) > 4 * usual
    fake_clock.advance(60)
    assert gap(pacer, fake_clock) == usual
