"""What happened to one variant."""

from typing import Literal

from pydantic import BaseModel, Field

from hookrace.core.events import Event, HarnessError, typed
from hookrace.core.result.levels import Verdict
from hookrace.core.timeline import Timeline

Value = str | int | float


class Cause(BaseModel):
    """Why a variant was not healthy."""

    id: str
    summary: str = Field(description="The root cause, in one sentence.")
    chain: list[str] = Field(default=[], description="How the root cause led to the outcome, in order.")
    fix: str = ""
    evidence: list[int] = Field(default=[], description="Indexes into the variant's timeline.")


class AdmissionCounts(BaseModel):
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
    """One restart of a container."""

    pod: str
    container: str
    exit_code: int
    reason: str
    t: float = 0
    component: str = Field(default="", description="The pod's app label, or else its name.")
    log: list[str] = Field(default=[], description="The last lines before the exit.")
    blamed_on_webhook: bool = False


class Rollout(BaseModel):
    """Whether the webhook and the workload came up, and after how long."""

    complete: bool = Field(description="Whether all that was waited for happened before the deadline.")
    webhook_seconds: float | None = None
    workload_seconds: float | None = None
    deadline_seconds: float | None = None


class Window(BaseModel):
    """A span in which the webhook was registered and could not answer."""

    start: float
    end: float


class LabelledWrite(BaseModel):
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
    admission: AdmissionCounts = AdmissionCounts()
    restarts: list[Restart] = []
    rollout: Rollout
    requests: Requests = Requests()
    writes: list[LabelledWrite] = []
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

    @property
    def rejected_input(self) -> str | None:
        """Return what the user must correct before this variant can run, if anything."""
        return next((failure.text for failure in self._harness_errors() if failure.bad_input), None)

    @property
    def interrupted(self) -> bool:
        """Return True if the run was told to stop before this variant had ended."""
        return any(failure.interrupted for failure in self._harness_errors())

    def _harness_errors(self) -> list[HarnessError]:
        """Read only these events, so that a result with a kind of event that this release lacks still opens."""
        failures = [typed(event) for event in self.timeline if event.kind == HarnessError.kind]
        return [failure for failure in failures if isinstance(failure, HarnessError)]


# An outcome keeps its typed events under this key of its __dict__, with the stored events that they stand for.
# Like a cached property, that is no field: pydantic neither compares nor writes it, and model_copy carries it along.
_TYPED = "_typed_timeline"


def with_timeline(outcome: Outcome, timeline: Timeline) -> Outcome:
    """Return a copy that has the timeline in its stored form, and keeps the typed form for `typed_timeline`."""
    copy = outcome.model_copy(update={"timeline": [event.as_event() for event in timeline]})
    vars(copy)[_TYPED] = (list(copy.timeline), timeline)
    return copy


def typed_timeline(outcome: Outcome) -> Timeline:
    """Return an outcome's events as a Timeline. Only an outcome that was loaded or edited has to be parsed, once."""
    timeline: Timeline
    stored, timeline = vars(outcome).get(_TYPED, ([], Timeline()))
    if stored != outcome.timeline:
        timeline = Timeline.from_stored(outcome.timeline)
        vars(outcome)[_TYPED] = (list(outcome.timeline), timeline)
    return timeline
