from hookrace.core import progress


def test_a_long_step_keeps_saying_that_it_is_alive(fake_clock):
    lines = []
    with progress.shown_by(lines.append), progress.step("booting"):
        fake_clock.wait_for_sleepers()
        fake_clock.advance(20)
    progress.say("nobody listens")
    assert lines == ["booting ...", "booting: 15 s so far", "booting: done in 20.0 s"]


def test_each_variant_has_its_state_and_its_time_in_it(fake_clock):
    progress.mark_waiting(["a", "b"])
    fake_clock.advance(5)
    progress.set_state("a", "running")
    fake_clock.advance(2)
    assert progress.states() == [("a", "running", 2), ("b", "waiting", 7)]
    progress.mark_waiting([])
