"""What the stand-ins remember for as long as their cluster lives."""

from collections import Counter
from dataclasses import dataclass, field

from hookrace.core.kube import ObjectRef
from hookrace.install.plan import Plan
from hookrace.stand_ins.pki import Authority, GeneratorCa
from hookrace.stand_ins.schedule import DueTimes


@dataclass
class StandInMemory:
    """State that is passed to the next lab on the same cluster, so that it keeps the CAs and repeats no writes."""

    due_times: DueTimes = field(default_factory=dict)
    ca: GeneratorCa = field(default_factory=GeneratorCa)

    # The rest belongs to the stand-in for cert-manager.
    plan: Plan | None = None  # The plan of the latest install, which is still running when the next lab starts.
    signers: dict[str, str] = field(default_factory=dict)  # Plan.signers, of every install so far.
    authorities: dict[str, Authority] = field(default_factory=dict)  # By the name of the signer.
    self_signed_leaves: set[str] = field(default_factory=set)  # These authorities belong to one leaf Certificate.
    issued_roots: dict[ObjectRef, bytes] = field(default_factory=dict)  # The ca.crt of each Certificate.
    # A counter per Certificate. It gives each reissue of a lost Secret a new key in `due_times`.
    repair_rounds: Counter[ObjectRef] = field(default_factory=Counter)
