"""The form of an event that is stored in result.json and shown to scenario authors."""

from typing import Any, Literal

from pydantic import BaseModel, Field

# The row in which reports draw an event on the timeline. "workload" is the test app deployed beside the install.
Lane = Literal["install", "certificate", "webhook", "configuration", "workload", "cluster"]


class Event(BaseModel):
    """One event that was observed during a run."""

    t: float = Field(description="Seconds since the install's first write. Negative for an event before that write.")
    lane: Lane  # the row in which reports draw the event
    kind: str  # the kind of event, such as "pod-created"; not a Kubernetes kind
    subject: str = Field(default="", description="The object concerned, as Kind/name.")
    group: str = Field(default="", description="That object's API group. Empty for the core group.")
    namespace: str = Field(default="", description="That object's namespace, if it has one.")
    text: str = Field(
        default="", description="A description of what happened, for people. May quote messages from the cluster."
    )
    bad: bool = Field(default=False, description="Whether the event shows something going wrong.")
    data: dict[str, Any] = {}  # the fields that are specific to this kind of event
