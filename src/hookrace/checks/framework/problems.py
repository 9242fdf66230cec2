"""What a rule yields: one problem, with what it affects, its advice and its patch."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from hookrace.core.events import AboutDocument, Observed
from hookrace.core.kube import Object, ObjectRef
from hookrace.core.migration import EarlierKey
from hookrace.core.result import Basis, Severity, Step
from hookrace.manifests.manifest import Document

COSTS_NOTHING = "Nothing."


class Symptom(StrEnum):
    """A consequence that several causes share.

    A problem that names its symptom is left out when another rule, which makes that symptom redundant, reports a cause.
    """

    # A wait timed out, so the situation ended early. Any error that cites that wait also explains it.
    UNFINISHED_SITUATION = "unfinished-situation"
    # The situation ended because the API server rejected an object of the install.
    REJECTED_INSTALL = "rejected-install"
    # The situation ended because every call to every webhook fails. Only an error explains it.
    FAILING_CALLS = "failing-calls"
    # The situation never got as far as probing the webhooks.
    NOTHING_PROBED = "nothing-probed"
    # A webhook was not probed because its server is down. Only a problem of the same server explains it.
    SERVER_DOWN = "server-down"
    # Calls were lost while pods were replaced. A problem of the same server in any situation explains it.
    CALLS_LOST_IN_ROLLOUT = "calls-lost-in-rollout"
    # The cluster's own requests were refused. A problem of the same server in any situation explains it.
    SYSTEM_REQUESTS_REFUSED = "system-requests-refused"


@dataclass(frozen=True)
class Affected:
    """What a problem is about, and the place in the user's files that the report points at."""

    names: Sequence[str]  # The names of the webhooks, or else a description of the object.
    file: str = ""
    line: int | None = None
    server: ObjectRef | None = None  # The workload that serves the webhooks, if the input has it.
    release: str = ""  # If this is empty, the release is looked up from the server or the file.
    keyed_by_name: bool = True  # False if the problem is about the whole install, so that its key names nothing.

    @classmethod
    def from_event(cls, event: AboutDocument, *names: str) -> Self:
        """Return the document that the event is about, under the given names or else under its own."""
        return cls(names or (event.subject,), event.file, event.line or None, release=event.release)

    @classmethod
    def in_document(cls, document: Document, name: str, *, server: ObjectRef | None = None) -> Self:
        return cls((name,), document.file, document.line or None, server)

    @property
    def server_title(self) -> str:
        return workload_title(self.server) if self.server else ""

    def key_owner(self, release: str) -> str:
        """Return the part of a finding's key that says whose finding it is."""
        if not self.keyed_by_name:
            return ""
        if self.server:
            return self.server_title
        return f"{self.names[0]}@{release}" if release else self.names[0]


def workload_title(workload: ObjectRef) -> str:
    """Return a workload's name as findings give it, such as "Deployment acme/gate"."""
    return f"{workload.kind} {workload.namespace}/{workload.name}"


@dataclass(frozen=True)
class Patch:
    """Strategic merge patches that follow a problem's advice, or else the reason why there are none."""

    objects: Sequence[Object] = ()
    gives_up: str = COSTS_NOTHING  # The protection that the user loses, as a sentence.
    why_none: str = ""  # It completes the sentence "There is no patch: ...".
    is_private: bool = False  # It repeats values that may be secret, so only fixes.diff may hold it.
    moves_port: tuple[int, int] | None = None  # The server's old and new port. Later patches must use the new one.
    names_system_namespaces: bool = False  # "kube-system" in it is meant literally, and not as the release's namespace.

    def __add__(self, other: "Patch") -> "Patch":
        costs = [patch.gives_up for patch in (self, other) if patch.objects and patch.gives_up != COSTS_NOTHING]
        return Patch([*self.objects, *other.objects], " ".join(costs) or COSTS_NOTHING, self.why_none or other.why_none)


@dataclass(frozen=True)
class Problem:
    """One thing that a rule found. Nothing changes it afterwards: the stored Finding is built from it."""

    affected: Affected
    summary: str
    advice: str
    events: Sequence[Observed] = ()  # The events that show it.
    patch: Patch | None = None
    severity: Severity | None = None  # Only where it differs from the rule's.
    basis: Basis | None = None  # Only where it differs from the rule's.
    assumption: str | None = None  # The behaviour of a stand-in that it depends on.
    untested: str = ""  # What could not be tested because of it.
    key_detail: str = ""  # It tells problems apart where one server can have several under one rule.
    earlier_keys: Sequence[EarlierKey] = ()
    cycle: Sequence[Step] = ()  # The waits of a deadlock.
    keeps_chart_ca: bool = False  # The fix is to make the chart reuse its CA, which no patch of an object can do.
    symptoms: Sequence[Symptom] = ()
    makes_redundant: Sequence[str] = ()  # Symptoms or rule ids, in addition to those that the rule declares.
    # It is reported only if it makes another problem redundant, and it then inherits that problem's key.
    only_as_root_cause: bool = False
