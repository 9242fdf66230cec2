"""OLD interface."""

from hookrace.stand_ins.cluster_memory import StandInMemory as Memory

__all__ = ["Memory"]
