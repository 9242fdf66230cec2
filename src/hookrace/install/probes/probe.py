"""A probe, and a plan of them."""

from dataclasses import dataclass, field
from typing import NamedTuple

from hookrace.core.events import Audience
from hookrace.core.kube import Object, group_of, name_of
from hookrace.install.probes.obstacles import Obstacle


class Caller(NamedTuple):
    username: str
    groups: tuple[str, ...]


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
    given: bool = False  # it was not made by guesswork, so the API server should take it as it is
    caller: Caller | None = None  # whom it impersonates
    resource: str = ""  # as a rule names it

    @property
    def kind(self) -> tuple[str, str]:
        """With its group."""
        return group_of(self.obj), self.obj["kind"]

    @property
    def is_creation(self) -> bool:
        """Only these can be sent before anything exists."""
        return (self.operation, self.subresource) == ("CREATE", "")

    @property
    def needs_its_object(self) -> bool:
        """Whether that must be created first."""
        return not self.is_creation and not (self.obj["kind"] == "Namespace" and name_of(self.obj) == "kube-system")


@dataclass(frozen=True)
class ProbePlan:
    setup: list[Object]
    probes: list[Probe]
    unreachable: dict[str, Obstacle]  # by webhook key
    travellers: list[Probe] = field(default_factory=list)  # to store in each served version of a converted kind
