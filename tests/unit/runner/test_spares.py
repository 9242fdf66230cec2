"""Clusters that boot ahead of a proof. A function stands in for the boot."""

import time

from hookrace.cluster.settings import Settings
from hookrace.core.errors import Interrupted, MachineError
from hookrace.runner.spares import Spares


def test_a_spare_goes_once_to_a_variant_of_its_shape():
    spares = Spares(lambda settings, workers, _: f"{workers} workers")
    spares.boot(Settings(), 2)
    assert (spares.take(Settings(), 0), spares.take(Settings(aggregator_routing=False), 2)) == (None, None)
    assert (spares.take(Settings(), 2), spares.take(Settings(), 2)) == ("2 workers", None)


def test_one_that_fails_to_boot_fails_no_run():
    def fail(*_):
        raise MachineError("no room")

    spares = Spares(fail)
    spares.boot(Settings(), 0)
    assert (spares.take(Settings(), 0), len(spares)) == (None, 0)


def test_giving_up_ends_a_boot_and_hands_back_what_is_up():
    def boot(_, workers, is_wanted):
        while workers and is_wanted():
            time.sleep(0.01)
        if workers:
            raise Interrupted
        return "up"

    spares = Spares(boot)
    for workers in (1, 0):
        spares.boot(Settings(), workers)
    assert spares.give_up() == ["up"]
