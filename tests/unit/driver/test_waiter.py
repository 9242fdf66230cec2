"""Waiting, the deadline, and failures in the background."""

import pytest

from hookrace.core import events
from hookrace.core.errors import Interrupted, MachineError
from hookrace.core.kube import reference
from hookrace.driver.scenario_errors import ScenarioHung, WaitFailed
from hookrace.driver.waiter import AbortReason

GATE = reference("apps/v1", "Deployment", "gate", "acme")


def wait(rig, condition, timeout, **options):
    return rig.waiter.wait(condition, timeout, what="the gate", reason="ready", about=GATE, **options)


def never():
    return False


def test_a_wait_returns_the_first_true_value(rig):
    assert wait(rig, lambda: rig.clock.elapsed >= 3 and "up", 10, poll=1) == "up"
    assert rig.waiter.seconds_waited == {"the gate": 3}
    assert rig.recorder.events(events.DeadlineMissed) == []


def test_a_sleep_inside_a_measured_block_counts_only_for_the_block(rig):
    with rig.waiter.measuring("helm install"):
        rig.waiter.sleep(4)
    rig.waiter.sleep(1, what="the deploy tool")
    assert rig.waiter.seconds_waited == pytest.approx({"helm install": 4, "the deploy tool": 1})


def test_an_observed_change_ends_a_wait_at_once(rig):
    rig.clock.call_later(0.05, lambda: rig.recorder.add(events.Action(text="something")))
    wait(rig, lambda: rig.recorder.events(events.Action), 10)
    assert rig.clock.elapsed == pytest.approx(0.05)


def test_a_timeout_is_recorded_with_what_was_awaited(rig):
    with pytest.raises(WaitFailed) as raised:
        wait(rig, never, 5)
    (missed,) = rig.recorder.events(events.DeadlineMissed)
    assert (missed.ref, missed.reason, missed.waited) == (("apps", "Deployment", "acme", "gate"), "ready", 5)
    assert raised.value.about == GATE
    assert 5 < rig.clock.elapsed < 6


def test_a_wait_ends_as_soon_as_it_is_aborted(rig):
    def abort_if():
        return AbortReason("it fits on no node", "no-room", GATE) if rig.clock.elapsed >= 2 else None

    with pytest.raises(WaitFailed):
        wait(rig, never, 60, abort_if=abort_if, poll=1)
    (missed,) = rig.recorder.events(events.DeadlineMissed)
    assert (missed.reason, missed.waited, rig.clock.elapsed) == ("no-room", 0, 2)


def test_a_wait_without_a_timeout_ends_at_the_deadline(rig):
    rig.deadline.set(7, overtime=0)
    with pytest.raises(WaitFailed):
        wait(rig, never, None, poll=1)
    assert [missed.waited for missed in rig.recorder.events(events.DeadlineMissed)] == [7]


def test_a_wait_with_a_timeout_outlasts_the_deadline(rig):
    rig.deadline.set(1, overtime=0)
    wait(rig, lambda: rig.clock.elapsed >= 50, 60, poll=1)
    rig.deadline.raise_if_scenario_hangs()
    assert rig.recorder.events(events.DeadlineMissed) == []


def test_overtime_lets_the_scenario_go_on_and_the_miss_is_recorded_once(rig):
    rig.deadline.set(2, overtime=10)
    wait(rig, lambda: rig.clock.elapsed >= 5, None, poll=1)
    wait(rig, lambda: rig.clock.elapsed >= 8, None, poll=1)
    assert len(rig.recorder.events(events.DeadlineMissed)) == 1


def test_the_first_install_sets_zero_even_after_a_write(rig):
    for start in (rig.deadline.start_timeline_at_first_write, rig.deadline.start_timeline_at_first_install):
        rig.clock.advance(5)
        start()
        assert rig.deadline.elapsed_seconds == 0
    rig.clock.advance(5)
    rig.deadline.start_timeline_at_first_install()
    rig.deadline.start_timeline_at_first_write()
    assert rig.deadline.elapsed_seconds == 5


def test_an_endless_loop_of_short_sleeps_is_an_overrun(rig):
    rig.deadline.set(2, overtime=0)
    with pytest.raises(ScenarioHung):
        for _ in range(1000):
            rig.waiter.sleep(1)
            rig.clock.advance(0.01)  # the loop's own work
    assert rig.clock.elapsed < 40


@pytest.mark.parametrize(("holds_at", "expected"), [(2, True), (20, False)])
def test_a_condition_that_may_not_come_about_is_no_failure(rig, holds_at, expected):
    assert rig.waiter.holds_within(5, lambda: rig.clock.elapsed >= holds_at, poll=1) is expected
    assert rig.clock.elapsed == pytest.approx(min(holds_at, 5))
    assert rig.recorder.events(events.DeadlineMissed) == []


def fail():
    raise MachineError("the controller failed")


def test_a_failure_in_the_background_ends_the_next_wait(rig):
    rig.background.start(fail).join()
    with pytest.raises(MachineError, match="the controller failed"):
        wait(rig, never, 5)


def test_a_failure_during_a_planned_outage_is_ignored(rig):
    rig.observer.health.outage_expected = True
    rig.background.start(fail).join()
    assert wait(rig, lambda: "up", 5) == "up"


def test_a_controller_runs_every_second_and_sooner_if_it_asks(rig):
    calls = []

    def reconcile():
        calls.append(rig.clock.elapsed)
        return 0.25 if len(calls) == 1 else None

    rig.background.start_controller(reconcile)
    rig.clock.wait_for_sleepers()
    rig.clock.advance(2.5)
    assert calls == [0, 0.25, 1.25, 2.25]


def test_a_closed_lab_interrupts_its_scenario(rig):
    rig.background.close()
    with pytest.raises(Interrupted):
        rig.waiter.sleep(1)
