"""Stand-ins take the place of programs that do not run, and of what a real cluster has around an install.

Each stand-in has its own file or folder. `StandIns` starts them all for one lab.
"""

from hookrace.stand_ins.aks_enforcer import Enforcer
from hookrace.stand_ins.cluster_memory import StandInMemory
from hookrace.stand_ins.external_certificates import MANAGER
from hookrace.stand_ins.lab_stand_ins import StandIns

__all__ = ["MANAGER", "Enforcer", "StandInMemory", "StandIns"]
