"""An event as result.json holds it, and as a scenario's author sees it."""

from typing import Any, Literal

from pydantic import BaseModel, Field

Lane = Literal["install", "certificate", "webhook", "configuration", "workload", "cluster"]


class Event(BaseModel):
    """One thing that was observed."""

    t: float = Field(description="Seconds since the install's first write; negative before it.")
    lane: Lane
    kind: str
    subject: str = Field(default="", description="The object concerned, as Kind/name.")
    group: str = Field(default="", description="That object's API group. Empty for the core group.")
    namespace: str = Field(default="", description="That object's namespace, if it has one.")
    text: str = Field(default="", description="What happened, in words. May quote the cluster.")
    bad: bool = Field(default=False, description="Whether this is something going wrong.")
    data: dict[str, Any] = {}
