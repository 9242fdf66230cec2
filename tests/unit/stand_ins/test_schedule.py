"""When a stand-in controller's writes happen, on the fake clock."""

import pytest

from hookrace.cluster.api import RequestRefused
from hookrace.core import events
from hookrace.core.kube import reference
from hookrace.stand_ins.schedule import Schedule


def at_generation(generation):
    obj = reference("cert-manager.io/v1", "Certificate", "gate", "acme")
    obj["metadata"] |= {"uid": "1", "generation": generation}
    return obj


OBJECT = at_generation(1)


@pytest.fixture
def schedule(rig):
    return Schedule(rig.recorder, {})


def test_a_write_happens_once_and_only_after_its_delay(rig, schedule):
    writes = []
    assert not schedule.run_once(5, OBJECT, "issue", writes.append)
    rig.clock.advance(3)
    assert not schedule.run_once(5, OBJECT, "issue", writes.append)
    assert schedule.seconds_to_next == pytest.approx(2)
    rig.clock.advance(2.1)
    assert schedule.run_once(5, OBJECT, "issue", writes.append)
    assert schedule.run_once(5, OBJECT, "issue", writes.append)
    assert (writes, schedule.is_done(OBJECT, "issue"), schedule.seconds_to_next) == ([OBJECT], True, None)


def test_another_generation_or_purpose_gets_its_own_write(schedule):
    writes = []
    for obj, purpose in ((OBJECT, "issue"), (OBJECT, "ready"), (at_generation(2), "issue"), (OBJECT, "issue")):
        schedule.run_once(0, obj, purpose, writes.append)
    assert len(writes) == 3
    assert not schedule.is_done(at_generation(3), "issue")


def test_a_refused_write_is_tried_again_a_second_later(rig, schedule):
    attempts = []

    def refused_once(_):
        attempts.append(rig.clock.elapsed)
        if len(attempts) == 1:
            raise RequestRefused(500, "InternalError", "no")

    while not schedule.run_once(0, OBJECT, "issue", refused_once):
        rig.clock.advance(0.25)
    assert attempts == pytest.approx([0, 1])


@pytest.mark.parametrize(("is_held_back", "is_reported"), [(False, True), (True, False)])
def test_a_late_write_is_reported_unless_the_scenario_held_it_back(rig, schedule, is_held_back, is_reported):
    schedule.run_once(2, OBJECT, "issue", lambda _: None)
    rig.clock.advance(10)
    if is_held_back:
        assert not schedule.run_once(2, OBJECT, "issue", lambda _: None, allowed=False)
    assert schedule.run_once(2, OBJECT, "issue", lambda _: None)
    assert bool(rig.recorder.events(events.StandInRanLate)) == is_reported
