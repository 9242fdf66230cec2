"""Stand-ins are hookrace's substitutes for programs that do not run on the test cluster.

They replace the user's containers whose images are unavailable, and services that a real cluster would have, such as
cert-manager. Each stand-in has its own module or package. `StandIns` starts them all for one lab.
"""

from hookrace.stand_ins.aks_enforcer import Enforcer
from hookrace.stand_ins.cluster_memory import StandInMemory
from hookrace.stand_ins.external_certificates import FIELD_MANAGER
from hookrace.stand_ins.lab_stand_ins import StandIns

__all__ = ["FIELD_MANAGER", "Enforcer", "StandInMemory", "StandIns"]
