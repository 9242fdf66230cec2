"""A finding that the user has accepted, so that it fails no check."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, StringConstraints

from hookrace.core.result import SEVERITIES, Finding, Severity


class AcceptedFinding(BaseModel):
    """An `[[accepted]]` table of the settings file."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)

    key: str  # the key of the accepted finding
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    severity: Severity = "error"  # the entry stops matching if the finding becomes more severe than this
    profile: str | None = None  # the profile that the entry applies to; None for all profiles

    def accepts(self, finding: Finding) -> bool:
        """Return True if this entry accepts the finding."""
        if self.key not in finding.every_key:
            return False
        if self.profile is not None and finding.profiles != [self.profile]:
            return False
        # Older hookrace versions always wrote `severity = "warning"` for not-exercised, which can now also be an error.
        # Ignore the severity, so that those entries keep matching.
        if finding.id == "not-exercised":
            return True
        return SEVERITIES.index(finding.severity) <= SEVERITIES.index(self.severity)
