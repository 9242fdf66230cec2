"""A finding of `hookrace check`, as it is stored and reported."""

from collections.abc import Iterable
from typing import Any, Literal

from pydantic import BaseModel, Field

from hookrace.core.result.levels import SEVERITIES, Severity, reaches_threshold

Basis = Literal["observed", "stand-in", "read"]


class Step(BaseModel):
    """One dependency in a deadlock cycle: which component waits for which."""

    waits: str = Field(
        description="The component that waits: a webhook server, as Kind namespace/name, or a Kubernetes component."
    )
    on: str = Field(description="The component that is waited for.")
    why: str  # why `waits` depends on `on`


class Finding(BaseModel):
    """One problem that `hookrace check` found, with its fix."""

    id: str  # the rule that reported the finding, such as drain-blocked
    severity: Severity
    webhook: str = Field(description="The first of `webhooks`.")
    webhooks: list[str] = Field(default=[], description="All the webhooks that have this problem.")
    server: str = Field(
        default="",
        description="The workload that serves the webhooks, as Kind namespace/name. Empty if the workload is not in "
        "the input.",
    )
    release: str = Field(default="", description="The release that the finding concerns, if the releases have names.")
    cycle: list[Step] = Field(
        default=[], description="For a deadlock, the cycle of dependencies. The last step waits for the first."
    )
    variant: str = Field(description="The id of the variant whose timeline shows the problem.")
    also_in: list[str] = Field(default=[], description="The ids of other variants that showed the same problem.")
    summary: str
    fix: str
    file: str = ""
    line: int | None = None
    assumption: str | None = Field(
        default=None,
        description="If the finding depends on how a stand-in (a substitute for a real program) behaves, the "
        "behaviour that was assumed.",
    )
    basis: Basis | None = Field(
        default=None,
        description="The kind of evidence for the finding. observed: the problem does not depend on any stand-in, "
        "or a real server showed it. stand-in: the problem occurs if the real program behaves like "
        "its stand-in. read: the problem was found by reading the files only. Null in results of "
        "older hookrace versions.",
    )
    evidence: list[int] = Field(default=[], description="Indexes into that variant's timeline.")
    replay: str = ""  # a shell command that reproduces the finding
    key: str = Field(
        default="",
        description="Identifies the finding across runs and machines, even if line numbers change. The settings "
        "accept findings by key.",
    )
    earlier_keys: list[str] = Field(
        default=[],
        description="The keys that older hookrace versions gave this finding. The settings can also accept the "
        "finding by these keys.",
    )
    untested: str = Field(default="", description="What could not be tested because of this problem, if anything.")
    repeats: list[str] = Field(
        default=[],
        description="The ids of findings that make this finding redundant. It is omitted if the same server has one "
        "of them.",
    )
    accepted: str | None = Field(
        default=None,
        description="If the finding is accepted in the settings, the reason given. An accepted finding does not fail "
        "a run.",
    )
    patch: dict[str, Any] | None = Field(
        default=None, description="A strategic merge patch that implements the fix: one object, or a List of several."
    )
    change: str = Field(
        default="",
        description="How fixes.diff implements the fix in the source files, or why the diff does not include the fix.",
    )
    changed_files: list[str] = Field(default=[], description="The files that fixes.diff changes for this finding.")
    helm_set: list[str] = Field(
        default=[], description="The Helm chart values that implement the fix, each as KEY=VALUE."
    )
    gives_up: str = Field(default="", description="The protection that is lost by applying the patch, if any.")
    proved: bool | None = Field(
        default=None,
        description="Whether the finding disappeared when the check ran again with the fixes (--prove-fixes). "
        "Null if not tried.",
    )
    proof: str = Field(default="", description="What the check with the fixes showed, or why there is no patch.")

    profiles: list[str] = Field(
        default=[], description="The profiles in which the finding occurs, if the settings have profiles."
    )
    fail_on: str | None = Field(
        default=None,
        description="The fail-on severity of the finding's profiles, if it differs from the fail_on of the result.",
    )

    def fails(self, threshold: str | None) -> bool:
        """Return True if the finding fails a run with this --fail-on."""
        return self.accepted is None and reaches_threshold(self.severity, self.fail_on or threshold, SEVERITIES)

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
