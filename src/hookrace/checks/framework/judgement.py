"""A `Judgement` is a problem plus its key, its severity and its basis (observed, stand-in, or read from the input)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from hookrace.checks.framework.caveats import ProblemCaveat
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.patch_safety import NoPatch, why_not_offered
from hookrace.checks.framework.problems import Patch, Problem
from hookrace.checks.framework.redundancy import Detection
from hookrace.checks.framework.rules import Rule
from hookrace.core.migration import LegacyKey
from hookrace.core.result import Basis, Outcome, Severity


@dataclass(frozen=True, eq=False)
class Judgement:
    """A problem that will be reported. Fixes and proofs refer to it, and the stored Finding is built from it."""

    rule: Rule
    problem: Problem
    severity: Severity
    outcome: Outcome  # The run whose timeline shows the problem.
    release: str
    caveats: Sequence[ProblemCaveat]
    no_patch: NoPatch | None  # Why the rule's patch is not offered.
    inherited_keys: Sequence[LegacyKey]  # The keys of the problems that this problem replaced as their root cause.

    @classmethod
    def from_detection(
        cls, detection: Detection, replaced: Sequence[Detection], evidence: Evidence, outcome: Outcome
    ) -> Self:
        problem, caveats = detection.problem, []
        for source in detection.detector.caveats:
            caveat = source(evidence, problem)
            if caveat and (detection.severity == "error" or not caveat.only_for_errors):
                caveats.append(caveat)
        return cls(
            rule=detection.detector.rule,
            problem=problem,
            severity=detection.severity,
            outcome=outcome,
            release=evidence.release_of(problem.affected),
            caveats=caveats,
            no_patch=why_not_offered(problem.patch, evidence.manifest) if problem.patch else None,
            inherited_keys=_keys_inherited_from(replaced, problem),
        )

    @property
    def id(self) -> str:
        return self.rule.id

    @property
    def server(self) -> str:
        return self.problem.affected.server_title

    @property
    def key(self) -> str:
        """Return the key with which users accept the finding. It is the same across runs, edits and machines."""
        return _key(self.id, self.problem.affected.object_part_of_key(self.release), self.problem.key_detail)

    @property
    def legacy_keys(self) -> list[str]:
        """Return the keys that older hookrace versions gave this finding.

        Those versions did not look up which release a problem belongs to, so these keys use `affected.release` and not
        `self.release`.
        """
        affected = self.problem.affected
        keys = (
            _key(
                legacy.finding_id or self.id,
                legacy.object_part or affected.object_part_of_key(affected.release),
                legacy.detail_part,
            )
            for legacy in (*self.problem.legacy_keys, *self.inherited_keys)
        )
        return list(dict.fromkeys(keys))

    @property
    def basis(self) -> Basis:
        problem = self.problem
        if any(caveat.assumption for caveat in self.caveats):
            return "stand-in"
        if problem.basis:
            return problem.basis
        if problem.assumption:
            return "stand-in"
        return self.rule.basis if problem.events else "read"

    @property
    def patch(self) -> Patch | None:
        """Return the rule's patch, if it can be offered."""
        return None if self.no_patch else self.problem.patch


def _keys_inherited_from(replaced: Sequence[Detection], root_cause: Problem) -> list[LegacyKey]:
    if not root_cause.report_only_if_root_cause:
        return []
    keys = []
    for detection in replaced:
        rule_id, affected = detection.detector.rule.id, detection.problem.affected
        if rule_id in root_cause.makes_redundant:
            keys.append(LegacyKey(rule_id, detection.problem.key_detail, affected.object_part_of_key(affected.release)))
    return keys


def _key(rule_id: str, owner: str, detail: str) -> str:
    return ":".join(part for part in (rule_id, owner, detail) if part).replace(" ", "/")
