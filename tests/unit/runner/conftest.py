from unit.fakes.clock import fake_clock
from unit.fakes.programs import own_cache
from unit.runner.simulation import simulation

__all__ = ["fake_clock", "own_cache", "simulation"]
