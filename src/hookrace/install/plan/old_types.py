"""OLD interface."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from hookrace.core.kube import Object, ObjectRef
from hookrace.manifests.manifest import ServiceRef


@dataclass(frozen=True)
class Fault:
    """What tells one contradiction from another, however it is worded. Users' accepted findings go by these names."""

    name: str
    obj: ObjectRef
    detail: str = ""  # such as a port, where one object can have several faults of a kind
    facts: Mapping[str, object] = field(default_factory=dict)

    @property
    def key(self) -> str:
        return "/".join(filter(None, (self.name, *self.obj[1:], self.detail)))


@dataclass(frozen=True)
class Contradiction:
    """Where the input disagrees with itself. It explains a call that is seen to fail there."""

    id: Literal["wrong-certificate", "wrong-service", "blocked-by-network-policy"]
    fault: Fault
    what: str
    fix: str
    callers: list[str]  # webhook keys, and those of `conversion_key`
    file: str
    line: int
    certain: bool = True  # no real server could make it work
    on_paper: bool = False  # it depends on a program that does not run, so its stand-in lets the calls through
    some_calls: bool = False  # the others arrive
    dropped: ServiceRef | None = None  # a network plugin would drop the calls to it
    assumption: str | None = None
    patches: list[Object] = field(default_factory=list)  # for the user's own objects
    earlier_faults: Sequence[Fault] = ()  # those that an earlier release may have keyed it by
