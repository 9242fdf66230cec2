"""One install, and what its check showed."""

from dataclasses import dataclass

from hookrace.core.result import Finding, Outcome
from hookrace.install.subject import Subject


@dataclass(frozen=True, eq=False)
class Checked:
    subject: Subject
    outcomes: list[Outcome]
    findings: list[Finding]
