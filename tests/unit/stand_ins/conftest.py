from unit.driver.rig import fake_clock, rig

__all__ = ["fake_clock", "rig"]
