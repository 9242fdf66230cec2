"""The result of a whole run."""

from typing import Literal

from pydantic import BaseModel, Field, computed_field

from hookrace.core.result.finding import Finding
from hookrace.core.result.install_summary import Check, InstallReport
from hookrace.core.result.levels import VERDICTS, Verdict, reaches_threshold
from hookrace.core.result.outcome import Outcome, Value

SCHEMA_VERSION = 1


class Edge(BaseModel):
    """A change of verdict between two neighbouring values of the parameter that a sweep varies."""

    params: dict[str, Value] = Field(description="The parameters that were not varied.")
    low: float  # the lower value, in seconds
    high: float  # the higher value, in seconds
    before: Verdict  # the verdict at `low`
    after: Verdict  # the verdict at `high`


class Sweep(BaseModel):
    """Where the verdict changes as one parameter is varied."""

    parameter: str
    edges: list[Edge] = []


class Shard(BaseModel):
    """Identifies one part of a run that was split with --shard I/N."""

    index: int = Field(description="The number of this shard, starting at 1.")
    count: int
    selection: str = Field(description="A digest of all the variant ids, equal in every shard of one run.")
    contents: str = Field(
        default="",
        description="A digest of the files and settings that were tested. Shards with different digests cannot be "
        "merged.",
    )


class Span(BaseModel):
    """The time that a check spent on one activity: reading the input, creating a cluster, or running a variant."""

    name: str
    start: float = Field(description="Seconds since the check began.")
    seconds: float
    waits: dict[str, float] = Field(
        default={}, description="The seconds that a variant spent waiting, by what it waited for."
    )


class Environment(BaseModel):
    """The versions and settings of the clusters."""

    kubernetes: str = ""
    engine: str = ""  # the container engine, such as Docker or Podman
    node_image: str = ""
    aggregator_routing: bool = True
    hookrace: str = ""


class Result(BaseModel):
    """The whole of result.json."""

    schema_version: int = SCHEMA_VERSION
    environment: Environment = Environment()
    wall_seconds: float = 0
    variants: list[Outcome] = []
    findings: list[Finding] = []
    incomplete: list[str] = Field(
        default=[], description="Why the result does not cover the whole run, such as an interrupt or a missing shard."
    )
    fail_on: str | None = Field(default=None, description="The verdict or severity at which the run was asked to fail.")
    seed: int | None = Field(default=None, description="The seed of --jitter.")
    shard: Shard | None = None
    sweep: Sweep | None = None
    check: Check | None = None
    installs: list[InstallReport] = []
    spans: list[Span] = Field(default=[], description="How long each activity of a check took. Spans can overlap.")

    @computed_field(  # type: ignore[prop-decorator]
        description="failed: a finding, verdict or test failed the run, or the run could not finish. An error that is "
        "not accepted is a failure even if `fail_on` is null. not-run: nothing was tested, as in every dry run."
    )
    @property
    def status(self) -> Literal["passed", "failed", "not-run"]:
        if self.check and self.check.dry_run:
            return "not-run"
        has_failing_finding = any(finding.fails(self.fail_on or "error") for finding in self.findings)
        has_failed_test = any(test.status == "failed" for outcome in self.variants for test in outcome.tests)
        if self.exit_status or has_failing_finding or has_failed_test:
            return "failed"
        return "not-run" if all(outcome.skipped for outcome in self.variants) else "passed"

    @property
    def is_incomplete(self) -> bool:
        """True if the run was interrupted, lacks a shard, or met a failure of hookrace or of the machine."""
        return bool(self.incomplete) or any(outcome.verdict == "error" for outcome in self.variants)

    @property
    def exit_status(self) -> int:
        """Return 2 for bad input, 3 if the run could not finish, 1 if it reached `fail_on`, and else 0."""
        if any(outcome.rejected_input for outcome in self.variants):
            return 2
        if self.is_incomplete:
            return 3
        if self.check:
            return int(any(finding.fails(self.fail_on) for finding in self.findings))
        return int(any(reaches_threshold(outcome.verdict, self.fail_on, VERDICTS) for outcome in self.variants))
