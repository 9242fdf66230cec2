"""Repeating a refused write."""

import pytest

from hookrace.core import events
from hookrace.core.kube import reference
from hookrace.driver.retry import Retry
from hookrace.driver.scenario_errors import WaitFailed

SETTINGS = reference("v1", "ConfigMap", "settings", "acme")
TOKEN = reference("v1", "Secret", "token", "acme")


def test_the_interval_counts_from_the_end_of_an_attempt(fake_clock):
    began = []

    def slow_attempt():
        began.append(fake_clock.elapsed)
        fake_clock.advance(3)
        return len(began) == 3

    retry = Retry(slow_attempt, interval=2)
    while not retry.poll():
        fake_clock.advance(0.5)
    assert retry.poll()
    assert began == [0, 5, 10]


def test_a_write_that_passes_is_not_queued(rig):
    rig.retry_queue.put(SETTINGS, Retry(lambda: True))
    assert SETTINGS not in rig.retry_queue


def test_a_queued_write_is_repeated_while_the_scenario_goes_on(rig):
    rig.retry_queue.put(SETTINGS, Retry(lambda: rig.clock.elapsed >= 3))
    rig.retry_queue.put(TOKEN, Retry(lambda: False))
    rig.clock.wait_for_sleepers()
    rig.retry_queue.wait_until_written(10, among=[SETTINGS])
    assert (SETTINGS in rig.retry_queue, TOKEN in rig.retry_queue) == (False, True)
    assert 3 <= rig.clock.elapsed < 4


def test_a_write_that_never_passes_is_named_until_the_queue_is_cleared(rig):
    rig.retry_queue.put(TOKEN, Retry(lambda: False))
    with pytest.raises(WaitFailed):
        rig.retry_queue.wait_until_written(2)
    (missed,) = rig.recorder.events(events.DeadlineMissed)
    assert (missed.subject, missed.reason) == ("Secret/token", "write")
    rig.retry_queue.clear()
    assert TOKEN not in rig.retry_queue
