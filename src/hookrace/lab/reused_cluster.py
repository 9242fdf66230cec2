"""What outlasts a variant, when its cluster is handed on to the next."""

import secrets
from dataclasses import dataclass, field

from hookrace.core.kube import Object, ObjectRef
from hookrace.install.files import Files
from hookrace.stand_ins.ca_store import Memory


@dataclass(frozen=True)
class Standing:
    """An install that is up and answering, but for the parts that cannot work."""

    files: Files
    broken: frozenset[str]  # webhook keys
    down: frozenset[str]  # server keys
    left_out: frozenset[ObjectRef]
    created: list[Object]  # for probes


@dataclass
class Site:
    lab_id: str = field(default_factory=lambda: f"hr{secrets.token_hex(3)}")
    memory: Memory = field(default_factory=Memory)
    images: set[str] = field(default_factory=set)  # that the nodes have loaded
    standing: Standing | None = None
