"""`Rule` declares one kind of finding. Its `detects` decorator marks the functions that look for it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Flag, auto

from hookrace.checks.framework.caveats import USUAL_CAVEATS, CaveatSource
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Problem
from hookrace.core.result import Basis, Severity

Detect = Callable[[Evidence], Iterable[Problem]]


class Reads(Flag):
    """The kinds of evidence that a detector is given."""

    # The input alone, once for each check. The timeline is empty.
    INPUT = auto()
    # The timeline of any situation that makes no upgrade.
    INSTALL = auto()
    # The same, for an input that has only CRDs.
    INSTALL_WITHOUT_WEBHOOKS = auto()
    # A timeline in which the install is upgraded to itself.
    UPGRADE_TO_ITSELF = auto()
    # A timeline that begins with the release of --from. Most rules would blame this release for that one's faults.
    UPGRADE_FROM_EARLIER = auto()
    # The start of a timeline, up to the timeout of one server, where the situation went on with the other servers.
    ABANDONED_START = auto()
    # The run in which an input without webhooks was given the chance to register some, and did not.
    NOTHING_REGISTERED = auto()

    UPGRADE = UPGRADE_TO_ITSELF | UPGRADE_FROM_EARLIER
    ANY_TIMELINE = INSTALL | INSTALL_WITHOUT_WEBHOOKS | UPGRADE


@dataclass(frozen=True, eq=False)
class Rule:
    """One kind of finding. `hookrace explain` and the SARIF report print `means`, `shown` and `fix`."""

    id: str
    severity: Severity
    means: str  # What is wrong.
    shown: str  # How a check shows it.
    fix: str  # The usual advice.
    situations: Sequence[str] = ()  # The situations that can show it. Empty means any.
    # A problem with an assumption has the basis "stand-in" instead, and one without events has "read".
    basis: Basis = "observed"
    makes_redundant: Sequence[str] = ()  # The symptoms, or the ids of the rules, whose cause it reports.
    caveats: Sequence[CaveatSource] = USUAL_CAVEATS
    # It reports a webhook that was never called, so a call in any other situation disproves it.
    disproved_by_a_call: bool = False
    # Among the findings of its folder that are equally severe, it comes first. The others go by their file names.
    listed_first: bool = False

    def detects(
        self, reads: Reads = Reads.INSTALL, *, phase: str = "", caveats: Sequence[CaveatSource] | None = None
    ) -> Callable[[Detect], "Detector"]:
        """Mark a function that yields this rule's problems. With `phase`, it runs only on timelines that have it."""

        def declare(detect: Detect) -> Detector:
            return Detector(self, detect, reads, phase, self.caveats if caveats is None else caveats)

        return declare


@dataclass(frozen=True, eq=False)
class Detector:
    """A function that yields the problems of one rule, with the evidence that it reads."""

    rule: Rule
    detect: Detect
    reads: Reads
    phase: str
    caveats: Sequence[CaveatSource]

    def applies_to(self, evidence: Evidence, kind: Reads) -> bool:
        return kind in self.reads and (not self.phase or evidence.has_phase(self.phase))
