from unit.fakes.clock import fake_clock

__all__ = ["fake_clock"]
