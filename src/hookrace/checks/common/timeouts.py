"""What the situation was waiting for when its time ran out, and what was left untested as a result."""

from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Affected, Symptom
from hookrace.core import events, phases

# What a rule makes redundant if it says why a server does not come up.
EXPLAINS_A_SERVER_THAT_IS_DOWN = (Symptom.UNFINISHED_SITUATION, Symptom.SERVER_DOWN)

_NOT_WAITING_FOR_A_SERVER = ("uninstall", "rejected", "broken", "no-room", "system")


def server_start_timeout(evidence: Evidence) -> events.DeadlineMissed | None:
    """Return the timeout, if the situation was waiting for a webhook server to come up."""
    timeout = evidence.timeout
    if not timeout or timeout.reason in _NOT_WAITING_FOR_A_SERVER or selector_changes_against_enforcer(evidence):
        return None
    return timeout


def selector_changes_against_enforcer(evidence: Evidence) -> list[events.ConfigurationChanged]:
    """Return the changes to namespaceSelectors, if the situation timed out waiting for AKS's enforcer to settle."""
    # Among the situations, only the wait for the enforcer has no reason of its own.
    if not evidence.timeout or evidence.timeout.reason != "condition":
        return []
    changes = evidence.timeline.events(events.ConfigurationChanged)
    return [change for change in changes if change.webhook_field == "namespaceSelector"]


def blocks_other_situations(evidence: Evidence) -> bool:
    """Return True if an ordinary install never came up. Every other situation starts with the same install."""
    return not evidence.timeline.events(events.ReleaseUp) and not evidence.has_phase(phases.INTERRUPT)


def left_untested(evidence: Evidence) -> str:
    """Return what an install that did not come up leaves untested, for `Problem.untested`."""
    return "the other situations" if blocks_other_situations(evidence) else ""


def at_awaited_document(evidence: Evidence, timeout: events.DeadlineMissed, name: str) -> Affected:
    """Return a problem's subject, located at the document that was waited for, or else at the last document."""
    awaited = (document for document in evidence.documents if document.file and timeout.ref == document.ref)
    document = next(awaited, evidence.documents[-1])
    release = evidence.timeline.focus or document.origin.release
    return Affected([name], document.file, document.line or None, release=release)
