"""A probe, and a plan of them."""

from dataclasses import dataclass, field
from typing import Literal

from hookrace.kube import Object

Audience = Literal["own", "system", "bystander"]


@dataclass(frozen=True)
class Probe:
    """One dry-run request. With a subresource, `obj` is its parent, which must exist first."""

    label: str
    operation: str
    obj: Object
    subresource: str
    audience: Audience
    aimed_at: list[str]
    alternatives: list[Object] = field(default_factory=list)


@dataclass(frozen=True)
class ProbePlan:
    setup: list[Object]
    probes: list[Probe]
    unreachable: dict[str, str]
