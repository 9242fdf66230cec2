"""A finding that the user has accepted, so that it fails no check."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, StringConstraints

from hookrace.core.result import SEVERITIES, Finding, Severity


class AcceptedFinding(BaseModel):
    """An `[[accepted]]` table of the settings file."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)

    key: str
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    severity: Severity = "error"  # the entry stops matching if the finding gets worse than this
    profile: str | None = None  # None for all profiles

    def covers(self, finding: Finding) -> bool:
        """Return True if this entry accepts the finding."""
        if self.key not in finding.every_key:
            return False
        if self.profile is not None and finding.profiles != [self.profile]:
            return False
        # Earlier releases wrote `severity = "warning"` for not-exercised, which can also be an error.
        if finding.id == "not-exercised":
            return True
        return SEVERITIES.index(finding.severity) <= SEVERITIES.index(self.severity)
