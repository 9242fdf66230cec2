"""Works out what a situation was waiting for when it timed out, and what was left untested as a result."""

from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Affected, Symptom
from hookrace.core import events, phases

# The symptoms that a rule makes redundant if it explains why a server does not start.
SERVER_DOWN_SYMPTOMS = (Symptom.UNFINISHED_SITUATION, Symptom.SERVER_DOWN)

# The values of `DeadlineMissed.reason` for timeouts that were not waits for a webhook server to start.
_NOT_WAITING_FOR_A_SERVER = ("uninstall", "rejected", events.ALL_WEBHOOK_CALLS_FAIL, "no-room", "system", "recreation")


def server_start_timeout(evidence: Evidence) -> events.DeadlineMissed | None:
    """Return the timeout, if the situation was waiting for a webhook server to come up."""
    timeout = evidence.missed_deadline
    if not timeout or timeout.reason in _NOT_WAITING_FOR_A_SERVER or selector_changes_if_enforcer_timed_out(evidence):
        return None
    return timeout


def selector_changes_if_enforcer_timed_out(evidence: Evidence) -> list[events.ConfigurationChanged]:
    """Return the changes to namespaceSelectors, if the situation timed out waiting for AKS's enforcer to settle."""
    # "condition" is the generic reason of `Lab.wait_until`. The only situation that times out with it is `enforcer`.
    if not evidence.missed_deadline or evidence.missed_deadline.reason != "condition":
        return []
    changes = evidence.timeline.events(events.ConfigurationChanged)
    return [change for change in changes if change.webhook_field == "namespaceSelector"]


def blocks_other_situations(evidence: Evidence) -> bool:
    """Return True if a normal install never became healthy, which makes the other situations fail too."""
    return not evidence.timeline.events(events.ReleaseUp) and not evidence.has_phase(phases.INTERRUPT)


def describe_what_is_untested(evidence: Evidence) -> str:
    """Return what an install that did not come up leaves untested, for `Problem.what_is_untested`."""
    return "the other situations" if blocks_other_situations(evidence) else ""


def locate_at_awaited_object(evidence: Evidence, timeout: events.DeadlineMissed, name: str) -> Affected:
    """Return an `Affected` that points at the object that was awaited, or else at the last object of the input."""
    awaited = (document for document in evidence.documents if document.file and timeout.ref == document.ref)
    document = next(awaited, evidence.documents[-1])
    release = evidence.timeline.targeted_release or document.origin.release
    return Affected([name], document.file, document.line or None, release=release)
