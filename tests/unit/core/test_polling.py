import pytest

from hookrace.core import clock
from hookrace.core.errors import MachineError
from hookrace.core.polling import poll


def test_it_returns_the_first_true_value(fake_clock):
    assert poll(lambda: clock.monotonic() >= 3 and "ready", "the node", 60, interval=1) == "ready"
    assert fake_clock.elapsed == 3


def test_running_out_of_time_is_the_machines_failure(fake_clock):
    with pytest.raises(MachineError, match="the node"):
        poll(lambda: None, "the node", 60, interval=1)
    assert fake_clock.elapsed == 60
