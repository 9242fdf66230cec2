"""The model of result.json. Released files must open in every later release: add fields, with defaults."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, get_args

from pydantic import BaseModel, Field
from pydantic.json_schema import SkipJsonSchema

SCHEMA_VERSION = 1

# What a run writes into its output folder.
RESULT_FILE = "result.json"
REPORTS = ("report.html", "junit.xml", "summary.md", "findings.sarif")
DIFF, KUSTOMIZE_PATCH = "fixes.diff", "fixes.patch.yaml"
LEDGER = ".hookrace-files"  # the fixes and what we wrote under variants/, and so may delete
OUTPUT_NAMES = (RESULT_FILE, *REPORTS, DIFF, KUSTOMIZE_PATCH, LEDGER, "variants")

Verdict = Literal["healthy", "delayed", "degraded", "stuck", "error"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)  # best to worst
Severity = Literal["info", "warning", "error"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)  # mildest first
Basis = Literal["observed", "stand-in", "read"]
Lane = Literal["install", "certificate", "webhook", "configuration", "workload", "cluster"]
Value = str | int | float


class Event(BaseModel):
    """One thing that was observed."""

    t: float = Field(description="Seconds since the install's first write; negative before it.")
    lane: Lane
    kind: str
    subject: str = Field(default="", description="The object concerned, as Kind/name.")
    namespace: str = Field(default="", description="That object's namespace, if it has one.")
    text: str = Field(default="", description="What happened, in words. May quote the cluster.")
    bad: bool = Field(default=False, description="Whether this is something going wrong.")
    data: dict[str, Any] = {}


class Cause(BaseModel):
    id: str
    summary: str = Field(description="The root cause, in one sentence.")
    chain: list[str] = Field(default=[], description="How the root cause led to the outcome, in order.")
    fix: str = ""
    evidence: list[int] = Field(default=[], description="Indexes into the variant's timeline.")


class Admission(BaseModel):
    """The workload's pods and, for a user's install, its other writes."""

    rejected: int = 0
    mutated: int = 0
    unmutated: int = 0


class Requests(BaseModel):
    """Every request that met admission, of any kind. The harness's own probes are left out."""

    admitted: int = 0
    refused: int = 0
    failed_open: int = 0


class Restart(BaseModel):
    pod: str
    container: str
    exit_code: int
    reason: str
    t: float = 0
    component: str = Field(default="", description="The pod's app label, or else its name.")
    log: list[str] = Field(default=[], description="The last lines before the exit.")
    blamed_on_webhook: bool = False


class Rollout(BaseModel):
    complete: bool = Field(description="Whether all that was waited for happened before the deadline.")
    webhook_seconds: float | None = None
    workload_seconds: float | None = None
    deadline_seconds: float | None = None


class Window(BaseModel):
    """A span in which the webhook was registered and could not answer."""

    start: float
    end: float


class Write(BaseModel):
    """A write that the scenario tried under a label."""

    label: str
    result: Literal["pass", "warn", "fail"]
    message: str = ""


class PytestResult(BaseModel):
    """A pytest test that asserted on a variant. A reproduced bug is a passing test."""

    nodeid: str
    status: Literal["passed", "failed", "skipped"]
    message: str = ""


class Outcome(BaseModel):
    """What happened to one variant."""

    id: str = Field(description="Unique within a result.")
    scenario: str
    install: str = Field(default="", description="The install under test, by its paths. Empty for the toy.")
    params: dict[str, Value] = Field(description="As declared, before any jitter.")
    verdict: Verdict
    cause: Cause | None = Field(
        default=None, description="Null when healthy. For the verdict error, the harness's failure."
    )
    seconds: float
    admission: Admission = Admission()
    restarts: list[Restart] = []
    rollout: Rollout
    requests: Requests = Requests()
    writes: list[Write] = []
    exposed: list[Window] = []
    timeline: list[Event] = []
    repeat: int = Field(default=1, description="Which run of these parameters this is, from 1.")
    jittered: dict[str, float] = Field(default={}, description="The delays that were really used, under --jitter.")
    skipped: str | None = Field(
        default=None, description="Why it tested nothing, if so. Its verdict then says nothing."
    )
    racy: str | None = Field(default=None, description="Why the verdict is a matter of chance, if it is.")
    distortions: list[str] = Field(default=[], description="Ways in which the machine's load bent the timing.")
    ran_again: str | None = Field(default=None, description="The stall that spoilt its first run, if one did.")
    rerun: str = Field(default="", description="A shell command that runs just this variant again.")
    tests: list[PytestResult] = []
    files: dict[str, str] = Field(
        default={}, description="Objects, events and logs by file name, unless all went well."
    )


class Step(BaseModel):
    """One wait of a deadlock."""

    waits: str = Field(description="A server, as Kind namespace/name, or a part of Kubernetes.")
    on: str = Field(description="The one that it waits for.")
    why: str


class Finding(BaseModel):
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
    # In place of a patch that repeats private values. It is never written out, and the diff can still make it.
    private_patch: SkipJsonSchema[dict[str, Any] | None] = Field(default=None, exclude=True, repr=False)
    # Its fix is to keep a chart's CA. That is a change to the chart, and to no object.
    keeps_the_ca: SkipJsonSchema[bool] = Field(default=False, exclude=True, repr=False)
    # The old and the new number, if its fix moves the server's port. Other fixes must then use the new one.
    moves_port: SkipJsonSchema[tuple[int, int] | None] = Field(default=None, exclude=True, repr=False)

    @property
    def any_patch(self) -> dict[str, Any] | None:
        return self.patch or self.private_patch

    def fails(self, threshold: str | None) -> bool:
        return self.accepted is None and reaches(self.severity, self.fail_on or threshold, SEVERITIES)

    @property
    def every_key(self) -> list[str]:
        return [self.key, *self.earlier_keys]

    @property
    def is_to_be_fixed(self) -> bool:
        return self.accepted is None and self.proved is not False

    @property
    def about(self) -> str:
        """Its webhooks and their server, for a heading."""
        more = f" and {len(self.webhooks) - 1} more" if len(self.webhooks) > 1 else ""
        server = f" on {self.server}" if self.server else ""
        return self.webhook + more + server + (f", in the release {self.release}" if self.release else "")


class WebhookCoverage(BaseModel):
    key: str = Field(default="", description="Unique in an install, which a name is not.")
    name: str
    configuration: str
    profile: str = ""
    exercised: bool
    detail: str = Field(description="The proof that it was called, or why no probe reached it.")

    @property
    def title(self) -> str:
        return f"{self.name} ({self.configuration}{self.profile and f', in the profile {self.profile}'})"


class Check(BaseModel):
    """What `hookrace check` did to the manifests."""

    inputs: list[str] = []
    situations: list[str] = Field(default=[], description="All that a whole check has, whether they ran or not.")
    stand_ins: list[str] = Field(default=[], description="The servers whose real programs did not run.")
    substitutions: list[str] = []
    webhooks: list[WebhookCoverage] = []
    notes: list[str] = []
    not_tried: dict[str, str] = Field(
        default={}, description="The kinds and fields that no object could be made for, each with why."
    )
    accepted_keys: list[str] = Field(default=[], description="The keys that the settings accept.")
    unmatched: list[str] = Field(default=[], description="The keys of accepted findings that were not found again.")
    diff: str = Field(default="", description="The fixes as changes to the source, for `git apply`.")
    diff_folder: str = Field(default="", description="Where to apply it, if not in the folder where the check ran.")
    kustomize_patch: str = Field(
        default="", description="As YAML, the patches of charts, and those that the diff lacks."
    )


class InstallReport(BaseModel):
    """What was done to a user's install so that scenarios could run on it."""

    name: str
    substitutions: list[str] = []
    notes: list[str] = Field(default=[], description="What could not be varied or tested, and why.")


class Edge(BaseModel):
    """Two neighbouring points of a sweep with different verdicts."""

    params: dict[str, Value] = Field(description="The parameters that were not varied.")
    low: float
    high: float
    before: Verdict
    after: Verdict


class Sweep(BaseModel):
    parameter: str
    edges: list[Edge] = []


class Shard(BaseModel):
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


def reaches(level: str, threshold: str | None, scale: Sequence[str]) -> bool:
    """Whether a verdict or a severity is as bad as --fail-on."""
    return threshold is not None and threshold in scale and scale.index(level) >= scale.index(threshold)


def by_severity(findings: Iterable[Finding]) -> list[Finding]:
    """The worst first, and accepted ones last."""
    return sorted(findings, key=lambda finding: (finding.accepted is not None, -SEVERITIES.index(finding.severity)))
