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
    # The timeline of any situation that does not upgrade the install.
    INSTALL = auto()
    # Like INSTALL, but for an input that has CRDs and no webhooks.
    INSTALL_WITHOUT_WEBHOOKS = auto()
    # A timeline in which the same version is applied again as an upgrade, because --from was not given.
    UPGRADE_TO_ITSELF = auto()
    # A timeline that begins with the earlier version that --from names. Most rules must not read it, because they would
    # blame the current version for faults of the earlier version.
    UPGRADE_FROM_EARLIER = auto()
    # The first part of a timeline, up to where one server failed to start and the situation continued without it.
    UNTIL_SERVER_GIVEN_UP = auto()
    # The discovery run of an input that declares no webhooks, if its real images did not register any either.
    NOTHING_REGISTERED = auto()

    UPGRADE = UPGRADE_TO_ITSELF | UPGRADE_FROM_EARLIER
    ANY_TIMELINE = INSTALL | INSTALL_WITHOUT_WEBHOOKS | UPGRADE


@dataclass(frozen=True, eq=False)
class Rule:
    """One kind of finding. `hookrace explain` and SARIF reports print its three texts."""

    id: str
    severity: Severity
    description: str  # What is wrong, and why it matters.
    how_detected: str  # What a check does to reveal the problem.
    how_to_fix: str  # General advice. Each problem has more specific advice of its own.
    situations: Sequence[str] = ()  # The situations that can reveal the problem. Empty means any situation.
    # What the finding rests on. A problem with an assumption gets "stand-in" instead, and a problem without events gets
    # "read", which means that it was read from the input.
    basis: Basis = "observed"
    makes_redundant: Sequence[str] = ()  # The symptoms, or the ids of other rules, whose cause this rule reports.
    # The ids of rules, from any situation, that report this rule's cause. If one of those rules has a finding for the
    # same server, this rule's finding is dropped.
    redundant_with: Sequence[str] = ()
    caveats: Sequence[CaveatSource] = USUAL_CAVEATS
    # True if the rule reports webhooks that were never called, so that a call in any situation cancels the finding.
    cancelled_if_webhook_called: bool = False
    # True to list this rule's findings before equally severe findings from the same folder. The default is file order.
    listed_first: bool = False

    def detects(
        self, reads: Reads = Reads.INSTALL, *, phase: str = "", caveats: Sequence[CaveatSource] | None = None
    ) -> Callable[[Detect], "Detector"]:
        """Mark a function that yields this rule's problems. With `phase`, only timelines with that phase are read."""

        def declare(detect: Detect) -> Detector:
            return Detector(self, detect, reads, phase, self.caveats if caveats is None else caveats)

        return declare


@dataclass(frozen=True, eq=False)
class Detector:
    """A function that yields the problems of one rule, and the kinds of evidence that the function reads."""

    rule: Rule
    detect: Detect
    reads: Reads
    phase: str
    caveats: Sequence[CaveatSource]

    def applies_to(self, evidence: Evidence, kind: Reads) -> bool:
        return kind in self.reads and (not self.phase or evidence.has_phase(self.phase))
