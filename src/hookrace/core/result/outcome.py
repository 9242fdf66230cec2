"""What happened to one variant."""

from typing import Literal

from pydantic import BaseModel, Field

from hookrace.core.events import Event, HarnessError, from_stored_event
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
    """Counts of the test app's pod creations and, for a user's install, of the test app's other writes."""

    rejected: int = 0  # requests that were not admitted
    mutated: int = 0
    unmutated: int = 0  # admitted without the mutation that was expected


class Requests(BaseModel):
    """Counts of all requests that went through admission, except hookrace's own diagnostic requests."""

    admitted: int = 0
    refused: int = 0  # rejected because the API server could not call a webhook
    failed_open: int = 0  # admitted without a webhook that could not be called (failurePolicy: Ignore)


class Restart(BaseModel):
    """One restart of a container."""

    pod: str
    container: str
    exit_code: int
    reason: str
    t: float = 0  # seconds since the install began
    component: str = Field(default="", description="The pod's app label, or else its name.")
    log: list[str] = Field(default=[], description="The last lines before the exit.")
    blamed_on_webhook: bool = False  # True if the restart is attributed to the webhook


class Rollout(BaseModel):
    """Whether the webhook server and the test app became ready, and how long each took."""

    complete: bool = Field(description="Whether everything that the scenario waited for happened before the deadline.")
    webhook_seconds: float | None = None
    workload_seconds: float | None = None
    deadline_seconds: float | None = None


class Window(BaseModel):
    """A period in which the webhook was registered but could not answer, in seconds since the install began."""

    start: float
    end: float


class LabelledWrite(BaseModel):
    """The result of a write that the scenario attempted and gave a label."""

    label: str
    result: Literal["pass", "warn", "fail"]
    message: str = ""


class PytestResult(BaseModel):
    """A pytest test that asserted on a variant. A test that expects a bug passes when the bug is reproduced."""

    nodeid: str
    status: Literal["passed", "failed", "skipped"]
    message: str = ""


class Outcome(BaseModel):
    """What happened to one variant, which is a scenario with one value for each parameter."""

    id: str = Field(description="Unique within a result.")
    scenario: str
    install: str = Field(
        default="", description="The paths of the install under test. Empty for the built-in sample webhook."
    )
    params: dict[str, Value] = Field(description="The parameter values, before --jitter was applied.")
    verdict: Verdict
    cause: Cause | None = Field(
        default=None,
        description="Why the variant was not healthy, or null if it was. For the verdict error, the failure of "
        "hookrace or the machine.",
    )
    seconds: float
    admission: AdmissionCounts = AdmissionCounts()
    restarts: list[Restart] = []
    rollout: Rollout
    requests: Requests = Requests()
    writes: list[LabelledWrite] = []
    exposed: list[Window] = []  # the periods in which the webhook was registered but could not answer
    timeline: list[Event] = []
    repeat: int = Field(default=1, description="The number of this repetition under --repeat, starting at 1.")
    jittered: dict[str, float] = Field(default={}, description="The delays that were really used, under --jitter.")
    skipped: str | None = Field(
        default=None,
        description="Why the variant was skipped, if it was. The verdict of a skipped variant is meaningless.",
    )
    racy: str | None = Field(
        default=None, description="If the verdict depends on a race and may differ between runs, the reason."
    )
    distortions: list[str] = Field(default=[], description="Ways in which load on the machine distorted the timing.")
    ran_again: str | None = Field(
        default=None,
        description="If the variant ran twice because the node stalled during the first attempt, a description of "
        "that stall.",
    )
    rerun: str = Field(default="", description="A shell command that runs just this variant again.")
    tests: list[PytestResult] = []
    files: dict[str, str] = Field(
        default={}, description="The cluster's objects, Events and logs, by file name. Empty if nothing went wrong."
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
        """Return the HarnessError events. Other events are not parsed, so an unknown kind of event causes no error."""
        failures = [from_stored_event(event) for event in self.timeline if event.kind == HarnessError.kind]
        return [failure for failure in failures if isinstance(failure, HarnessError)]


# The key in an outcome's __dict__ that caches its parsed Timeline, together with the stored events that were parsed.
# The cache is not a model field, so pydantic neither compares nor serializes it, but model_copy preserves it.
_TYPED_TIMELINE_KEY = "_typed_timeline"


def with_timeline(outcome: Outcome, timeline: Timeline) -> Outcome:
    """Return a copy that has the timeline in its stored form, and keeps the typed form for `typed_timeline`."""
    copy = outcome.model_copy(update={"timeline": [event.to_stored_event() for event in timeline]})
    vars(copy)[_TYPED_TIMELINE_KEY] = (list(copy.timeline), timeline)
    return copy


def typed_timeline(outcome: Outcome) -> Timeline:
    """Return an outcome's events as a Timeline. The events are parsed again only if they were loaded or edited."""
    timeline: Timeline
    stored, timeline = vars(outcome).get(_TYPED_TIMELINE_KEY, ([], Timeline()))
    if stored != outcome.timeline:
        timeline = Timeline.from_stored(outcome.timeline)
        vars(outcome)[_TYPED_TIMELINE_KEY] = (list(outcome.timeline), timeline)
    return timeline
