"""What a rule yields: one problem, with what it affects, its advice and its patch."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from hookrace.core.events import Admission, DocumentEvent, TimelineEvent
from hookrace.core.kube import Object, ObjectRef
from hookrace.core.migration import LegacyKey
from hookrace.core.result import Basis, Severity, Step
from hookrace.manifests.manifest import Document

NO_TRADE_OFF = "Nothing."


class Symptom(StrEnum):
    """A consequence that several different causes can have.

    A problem lists its symptoms in `Problem.symptoms`. The problem is dropped if a rule that has one of those symptoms
    in `makes_redundant` reports a problem too, because that second problem names the cause.
    """

    # A wait timed out, so the situation ended early. Any error whose events include that timeout also explains this.
    UNFINISHED_SITUATION = "unfinished-situation"
    # The situation ended because the API server rejected an object of the install.
    REJECTED_INSTALL = "rejected-install"
    # The situation ended because every call to every webhook fails. Only a problem of severity error explains this.
    FAILING_CALLS = "failing-calls"
    # The situation ended before any test request was sent to the webhooks.
    NOTHING_PROBED = "nothing-probed"
    # A webhook got no test request because its server is down. Only a problem of the same server explains this.
    SERVER_DOWN = "server-down"
    # Calls failed while pods were replaced. A problem of the same server in any situation explains this.
    CALLS_LOST_IN_ROLLOUT = "calls-lost-in-rollout"
    # A Ready pod refused connections. A problem of the same server in any situation explains this.
    READY_BEFORE_LISTENING = "ready-before-listening"
    # Requests of Kubernetes components were rejected. A problem of the same server in any situation explains this.
    SYSTEM_REQUESTS_REFUSED = "system-requests-refused"
    # While a server started, its webhooks rejected the requests that they reject whenever the server is down. A problem
    # of the same server in any situation explains this.
    REFUSED_AS_IN_AN_OUTAGE = "refused-as-in-an-outage"


@dataclass(frozen=True)
class Affected:
    """What a problem is about, and the place in the user's files that the report points at."""

    names: Sequence[str]  # The names of the webhooks, or else a description of the object.
    file: str = ""
    line: int | None = None
    server: ObjectRef | None = None  # The workload that serves the webhooks, if the input has it.
    release: str = ""  # If this is empty, the release is looked up from the server or the file.
    keyed_by_name: bool = True  # False if the problem is about the whole install, so its key names no object.

    @classmethod
    def from_event(cls, event: DocumentEvent, *names: str) -> Self:
        """Return an `Affected` for the object that the event is about. `names` defaults to that object's name."""
        return cls(names or (event.subject,), event.file, event.line or None, release=event.release)

    @classmethod
    def in_document(cls, document: Document, name: str, *, server: ObjectRef | None = None) -> Self:
        return cls((name,), document.file, document.line or None, server)

    @property
    def server_title(self) -> str:
        return workload_title(self.server) if self.server else ""

    def object_part_of_key(self, release: str) -> str:
        """Return the part of a finding's key that identifies the affected workload, webhook or object."""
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
    """Strategic merge patches that implement a problem's advice, or else the reason why no patch is possible."""

    objects: Sequence[Object] = ()
    gives_up: str = NO_TRADE_OFF  # The trade-off: a sentence on what the user loses by applying the patch.
    no_patch_reason: str = ""  # Completes the sentence "There is no patch: ...".
    is_private: bool = False  # True if the patch copies values that may be secret, so it may appear only in fixes.diff.
    # The server's old and new port. Later patches must use the new port.
    old_and_new_port: tuple[int, int] | None = None
    # True if "kube-system" in the patch must stay literal, even when the release is installed in kube-system.
    names_system_namespaces: bool = False

    def __add__(self, other: "Patch") -> "Patch":
        costs = [patch.gives_up for patch in (self, other) if patch.objects and patch.gives_up != NO_TRADE_OFF]
        return Patch(
            [*self.objects, *other.objects],
            " ".join(costs) or NO_TRADE_OFF,
            self.no_patch_reason or other.no_patch_reason,
        )


@dataclass(frozen=True)
class Problem:
    """One problem that a rule found. The `Finding` in result.json is built from it."""

    affected: Affected
    summary: str
    advice: str
    events: Sequence[TimelineEvent] = ()  # The events that the report cites as evidence.
    patch: Patch | None = None
    severity: Severity | None = None  # Overrides the rule's severity.
    basis: Basis | None = None  # Overrides the rule's basis.
    assumption: str | None = None  # The behaviour of a stand-in that the problem depends on.
    what_is_untested: str = ""  # What could not be tested because of the problem.
    key_detail: str = ""  # The last part of the key. Distinguishes several problems of one rule and one server.
    legacy_keys: Sequence[LegacyKey] = ()  # The keys that older hookrace versions gave the same problem.
    lost_calls: Sequence[Admission] = ()  # The calls that failed in a gap. A proof gives the gap before and after.
    cycle: Sequence[Step] = ()  # For a deadlock: which component waits for which.
    needs_chart_to_reuse_ca: bool = (
        False  # True if the chart must reuse its CA. That needs a template change, and not a patch.
    )
    symptoms: Sequence[Symptom] = ()  # The problem is dropped if another problem explains one of these symptoms.
    makes_redundant: Sequence[str] = ()  # Symptoms or rule ids, in addition to `Rule.makes_redundant`.
    # If True, the problem is reported only when a rule in `makes_redundant` also found a problem. This problem then
    # replaces the other problem, and inherits its key.
    report_only_if_root_cause: bool = False
