import threading

import pytest

from hookrace.core import clock, stop
from hookrace.core.errors import Interrupted


@pytest.fixture
def stop_requested():
    stop.requested.set()
    yield
    stop.requested.clear()


def test_a_sleep_ends_when_the_run_is_told_to_stop(stop_requested):
    with pytest.raises(Interrupted):
        clock.sleep(600)


def test_clean_up_can_sleep_after_the_run_is_told_to_stop(fake_clock, stop_requested):
    clock.sleep(600, interruptible=False)
    assert clock.monotonic() == 600


def test_a_wait_ends_when_its_event_is_set(fake_clock):
    event = threading.Event()
    fake_clock.call_later(7, event.set)
    assert not clock.wait(event, 5)
    assert clock.wait(event, 60)
    assert clock.monotonic() == 7


def test_a_wait_for_a_condition_ends_when_the_predicate_holds(fake_clock):
    condition, items = threading.Condition(), []
    fake_clock.call_later(3, lambda: items.append("item"))
    with condition:
        assert clock.wait_for(condition, lambda: bool(items), 60)
    assert clock.monotonic() == 3


def test_another_thread_runs_at_each_of_its_deadlines(fake_clock):
    closed, ticks = threading.Event(), []

    def tick():
        while not clock.wait(closed, 2):
            ticks.append(clock.monotonic())

    thread = threading.Thread(target=tick)
    thread.start()
    fake_clock.wait_for_sleepers()
    clock.sleep(7)
    closed.set()
    thread.join()
    assert ticks == [2, 4, 6]
