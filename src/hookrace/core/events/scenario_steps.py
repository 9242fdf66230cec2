"""Events for what a scenario or a situation did, and for how hookrace itself fared."""

from typing import Any, Literal

from pydantic import Field, computed_field, model_validator

from hookrace.core import migration, phases
from hookrace.core.events.observed import Observed

WaitReason = Literal[
    "condition",  # a scenario's own
    "event",
    "write",
    "server-pod",
    "certificate",
    "ca-bundle",
    "ready",
    "endpoints",
    "answer",
    "stop",
    "deletion",
    "uninstall",
    "broken",  # no call gets through to any webhook
    "sync",  # a GitOps tool does not get past a step
    "no-room",  # a server's pod fits on no node
    "system",  # a part of Kubernetes itself does not come back
    "rejected",  # the API server rejects an object that the scenario needs
]


class PhaseOpening(Observed):
    """An event with which a phase may begin. Read phases through `Timeline.phase`."""

    phase: str = ""  # empty if the event opens none
    release: str = ""  # set if the phase concerns only one release of several


class Action(PhaseOpening, kind="action"):
    """The scenario did something, which `text` describes."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verb(self) -> str:
        """Return the phase under its released name, which users' scripts read and may pass to `lab.record`."""
        return self.phase or migration.VERB_OF_NO_PHASE

    @model_validator(mode="before")
    @classmethod
    def _accept_verb(cls, fields: dict[str, Any]) -> dict[str, Any]:
        return migration.with_verb_as_phase(fields)


class ReleaseUp(PhaseOpening, kind="release-up"):
    """The install is complete, and every webhook answers that can."""

    phase: str = phases.UP
    broken: list[str] = Field(default_factory=list)  # the keys of the webhooks that cannot answer


class PhaseClosed(Observed, kind="phase-closed"):
    """The `with` block of a phase ended. A phase without this event lasts to the end of the timeline."""

    phase: str


class PhaseStarted(Observed, kind="phase-started"):
    """An install began its next step: a part of an ordering, or a sync wave."""


class GatePassed(Observed, kind="gate-passed"):
    """An install's wait between two steps ended."""


class DeadlineSet(Observed, kind="deadline-set"):
    """The scenario set its deadline."""

    at: float


class DeadlineMissed(Observed, kind="deadline-missed"):
    """A wait ended without success. The event refers to the object that was waited for."""

    reason: WaitReason = "condition"
    waited: float = 0  # seconds; 0 if hookrace gave up before the time ran out


class Racy(Observed, kind="racy"):
    """The scenario declared that chance decides its verdict."""


class NotTried(Observed, kind="not-tried"):
    """A test could not be made, although the situation went on."""

    what: str
    why: str  # in a few words; `text` has more


class WorkloadStarted(Observed, kind="workload-started"):
    """hookrace began to write the objects of an install's workload."""


class WorkloadWritten(Observed, kind="workload-written"):
    """The API server has accepted all the objects of an install's workload."""


class WatchGap(Observed, kind="gap"):
    """A watch was down from `t` on, so the changes of that time are dated late."""

    seconds: float


class NodeStalled(Observed, kind="node-stalled"):
    """From `t` on, the machine kept a pod or the control plane waiting."""

    seconds: float


class RanLate(Observed, kind="ran-late"):
    """A stand-in acted noticeably later than it was set to."""


class HarnessError(Observed, kind="harness-error"):
    """hookrace, the machine or the scenario's own code failed. This says nothing about the webhook."""

    interrupted: bool = False
    bad_input: bool = False  # the user can correct it, so the run exits 2
    of_the_machine: bool = False  # a request or a command failed, on a cluster that is still alive
