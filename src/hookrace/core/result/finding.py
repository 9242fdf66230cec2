"""A finding of `hookrace check`, as it is stored and reported."""

from collections.abc import Iterable
from typing import Any, Literal

from pydantic import BaseModel, Field

from hookrace.core.result.levels import SEVERITIES, Severity, reaches

Basis = Literal["observed", "stand-in", "read"]


class Step(BaseModel):
    """One step of a deadlock: who waits for whom."""

    waits: str = Field(description="A server, as Kind namespace/name, or a part of Kubernetes.")
    on: str = Field(description="The one that it waits for.")
    why: str


class Finding(BaseModel):
    """One problem that `hookrace check` found, with its fix."""

    id: str
    severity: Severity
    webhook: str = Field(description="The first of `webhooks`.")
    webhooks: list[str] = Field(default=[], description="All that have this problem.")
    server: str = Field(default="", description="What serves them, as Kind namespace/name. Empty if not in the input.")
    release: str = Field(default="", description="The release that it is about, if the releases have names.")
    cycle: list[Step] = Field(default=[], description="Of a deadlock. The last step waits for the first.")
    variant: str = Field(description="The id of the variant whose timeline shows it.")
    summary: str
    fix: str
    file: str = ""
    line: int | None = None
    assumption: str | None = Field(
        default=None, description="The stand-in's behaviour that the finding depends on, if any."
    )
    basis: Basis | None = Field(
        default=None,
        description="What it rests on. observed: it holds whatever the stand-ins do, or a real server showed it. "
        "stand-in: it holds if the real program behaves as its stand-in. read: the files alone. "
        "Null in a result of an earlier release.",
    )
    evidence: list[int] = Field(default=[], description="Indexes into that variant's timeline.")
    replay: str = ""
    key: str = Field(default="", description="The same across runs, lines and machines. Accepted findings go by it.")
    earlier_keys: list[str] = Field(default=[], description="The keys that earlier releases gave it. They match too.")
    untested: str = Field(default="", description="What was not tested, if that is what it reports.")
    repeats: list[str] = Field(default=[], description="It is left out if its server has one of these findings.")
    accepted: str | None = Field(default=None, description="The reason, if it is accepted. It then fails no run.")
    patch: dict[str, Any] | None = Field(
        default=None, description="A strategic merge patch that follows the fix: one object, or a List of several."
    )
    change: str = Field(default="", description="How the diff makes that fix in the source, or why it does not.")
    changed_files: list[str] = Field(default=[], description="The files that the diff changes for it.")
    helm_set: list[str] = Field(default=[], description="The chart's values that make it, each as KEY=VALUE.")
    gives_up: str = Field(default="", description="What protection the patch costs.")
    proved: bool | None = Field(
        default=None, description="Whether a check with the fixes cleared it. Null if not tried."
    )
    proof: str = Field(default="", description="What that run showed, or why there is no patch.")

    profiles: list[str] = Field(default=[], description="Those that have it, if the settings have profiles.")
    fail_on: str | None = Field(default=None, description="That of its profiles, if the result's is another.")

    def fails(self, threshold: str | None) -> bool:
        """Return True if the finding fails a run with this --fail-on."""
        return self.accepted is None and reaches(self.severity, self.fail_on or threshold, SEVERITIES)

    @property
    def every_key(self) -> list[str]:
        """Return all the keys by which the settings may accept the finding."""
        return [self.key, *self.earlier_keys]

    @property
    def about(self) -> str:
        """Return the finding's webhooks and their server, for a heading."""
        more = f" and {len(self.webhooks) - 1} more" if len(self.webhooks) > 1 else ""
        server = f" on {self.server}" if self.server else ""
        return self.webhook + more + server + (f", in the release {self.release}" if self.release else "")


def by_severity(findings: Iterable[Finding]) -> list[Finding]:
    """Return the findings with the worst first, and the accepted ones last."""
    return sorted(findings, key=lambda finding: (finding.accepted is not None, -SEVERITIES.index(finding.severity)))
