from unit.fakes.clock import fake_clock
from unit.fakes.programs import fake_program, own_cache

__all__ = ["fake_clock", "fake_program", "own_cache"]
