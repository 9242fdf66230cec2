"""Events for the steps of a scenario or a situation, and for delays and failures of hookrace itself."""

from typing import Any, Literal

from pydantic import Field, computed_field, model_validator

from hookrace.core import migration, phases
from hookrace.core.events.base import TimelineEvent

# What hookrace was waiting for, or why it stopped waiting.
WaitReason = Literal[
    "condition",  # a condition that the scenario defined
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
    "recreation",  # a GitOps tool creates a deleted workload again
    "uninstall",
    "broken",  # calls to every webhook fail
    "sync",  # a GitOps tool does not get past a step
    "no-room",  # a server's pod fits on no node
    "system",  # a Kubernetes component does not recover
    "rejected",  # the API server rejects an object that the scenario needs
]
# Names for the reasons whose stored strings do not explain themselves.
ALL_WEBHOOK_CALLS_FAIL: WaitReason = "broken"
GITOPS_SYNC_STALLED: WaitReason = "sync"


class PhaseOpening(TimelineEvent):
    """An event that can start a phase, which is a named part of a timeline. Read phases through `Timeline.phase`."""

    phase: str = ""  # the name of the phase; empty if the event starts no phase
    release: str = ""  # the release's name, if the phase concerns only one of several releases


class Action(PhaseOpening, kind="action"):
    """The scenario did something, which `text` describes."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verb(self) -> str:
        """Return the phase. `verb` is its older name, which users' scripts read and may pass to `lab.record`."""
        return self.phase or migration.VERB_OF_NO_PHASE

    @model_validator(mode="before")
    @classmethod
    def _accept_verb(cls, fields: dict[str, Any]) -> dict[str, Any]:
        return migration.with_verb_as_phase(fields)


class ReleaseUp(PhaseOpening, kind="release-up"):
    """The install is complete, and every webhook answers except those listed in `broken`."""

    phase: str = phases.UP
    broken: list[str] = Field(default_factory=list)  # the keys of the webhooks that cannot answer


class PhaseClosed(TimelineEvent, kind="phase-closed"):
    """The `with` block of a phase ended. A phase without this event lasts to the end of the timeline."""

    phase: str


class InstallStepStarted(TimelineEvent, kind="phase-started"):
    """An install began its next step: a `Phase` of an install ordering, or a GitOps sync wave."""


class GatePassed(TimelineEvent, kind="gate-passed"):
    """The condition that an install waits for between two steps was met."""


class DeadlineSet(TimelineEvent, kind="deadline-set"):
    """The scenario set its deadline."""

    at: float  # the deadline, in seconds after the install began


class DeadlineMissed(TimelineEvent, kind="deadline-missed"):
    """A wait ended without success. The event refers to the object that was waited for."""

    reason: WaitReason = "condition"
    waited: float = 0  # seconds; 0 if hookrace gave up before the time ran out


class DeclaredRacy(TimelineEvent, kind="racy"):
    """The scenario declared that its verdict depends on a race, and so may differ between runs."""


class NotTried(TimelineEvent, kind="not-tried"):
    """hookrace could not run one test, but the rest of the situation continued."""

    what: str  # what was not tested, such as a kind or a field
    why: str  # the reason in a few words; `text` has the details


class ConfigurationEmpty(NotTried, kind="configuration-empty"):
    """As a situation ended, a webhook configuration had no webhook with rules."""


class ConfigurationUnknown(NotTried, kind="configuration-unknown"):
    """As a situation ended, a webhook configuration intercepted other requests than hookrace had planned for."""


class LeaseDeleted(TimelineEvent, kind="lease-deleted"):
    """hookrace deleted the Lease of a stopped pod, because another situation had already waited for it to expire."""


class InstallLeftChanged(TimelineEvent, kind="left-changed"):
    """The scenario could not return the install to a working state, so no other scenario may reuse the cluster."""


class AppWriteStarted(TimelineEvent, kind="workload-started"):
    """hookrace began to write the objects of the test app that is deployed beside the install."""


class AppWritten(TimelineEvent, kind="workload-written"):
    """The API server has accepted all the objects of the test app that is deployed beside the install."""


class WatchGap(TimelineEvent, kind="gap"):
    """A watch was disconnected from time `t`, so changes made during the gap have timestamps that are too late."""

    seconds: float  # how long the watch was disconnected


class NodeStalled(TimelineEvent, kind="node-stalled"):
    """From time `t`, the pods or the control plane were unresponsive because the machine was overloaded."""

    seconds: float  # how long the stall lasted


class StandInRanLate(TimelineEvent, kind="ran-late"):
    """A stand-in (hookrace's substitute for a real program) acted noticeably later than it was scheduled to."""


class HarnessError(TimelineEvent, kind="harness-error"):
    """hookrace, the machine or the scenario's own code failed. This says nothing about the webhook."""

    interrupted: bool = False  # True if the run was told to stop, for example by Ctrl-C
    bad_input: bool = False  # True if the user's input is at fault, so the run exits with status 2
    of_the_machine: bool = False  # True if a request or a command failed although the cluster was still healthy
