"""The result of a whole run."""

from pydantic import BaseModel, Field

from hookrace.core.result.finding import Finding
from hookrace.core.result.install_summary import Check, InstallReport
from hookrace.core.result.levels import VERDICTS, Verdict, reaches
from hookrace.core.result.outcome import Outcome, Value

SCHEMA_VERSION = 1


class Edge(BaseModel):
    """Two neighbouring points of a sweep with different verdicts."""

    params: dict[str, Value] = Field(description="The parameters that were not varied.")
    low: float
    high: float
    before: Verdict
    after: Verdict


class Sweep(BaseModel):
    """Where the verdict changes as one parameter is varied."""

    parameter: str
    edges: list[Edge] = []


class Shard(BaseModel):
    """Which part of a run this is."""

    index: int = Field(description="From 1.")
    count: int
    selection: str = Field(description="A digest of all the variant ids, equal in every shard of one run.")
    contents: str = Field(default="", description="A digest of what was tested. Shards that differ in it do not merge.")


class Span(BaseModel):
    """A stretch of a check's time: reading the input, booting a cluster, or a variant."""

    name: str
    start: float = Field(description="Seconds since the check began.")
    seconds: float
    waits: dict[str, float] = Field(default={}, description="The seconds that a variant waited, by what for.")


class Environment(BaseModel):
    """The versions and settings of the clusters."""

    kubernetes: str = ""
    engine: str = ""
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
        default=[], description="Why this is not the whole run: an interrupt, a missing shard."
    )
    fail_on: str | None = Field(default=None, description="The verdict or severity at which the run was asked to fail.")
    seed: int | None = Field(default=None, description="The seed of --jitter.")
    shard: Shard | None = None
    sweep: Sweep | None = None
    check: Check | None = None
    installs: list[InstallReport] = []
    spans: list[Span] = Field(default=[], description="Where a check's time went. They overlap.")

    @property
    def exit_status(self) -> int:
        """Return 2 for bad input, 3 if the run could not finish, 1 if it reached `fail_on`, and else 0."""
        if any(outcome.rejected_input for outcome in self.variants):
            return 2
        if self.incomplete or any(outcome.verdict == "error" for outcome in self.variants):
            return 3
        if self.check:
            return int(any(finding.fails(self.fail_on) for finding in self.findings))
        return int(any(reaches(outcome.verdict, self.fail_on, VERDICTS) for outcome in self.variants))
