"""A wait that ran out, and which rule explains it."""

from hookrace.checks.findings.evidence import Case
from hookrace.core import events

THE_OTHER_SITUATIONS = "the other situations"
_OF_OTHER_RULES = ("uninstall", "rejected", "broken", "no-room", "system")


def stalled_start(case: Case) -> events.DeadlineMissed | None:
    """The wait for a server that did not come up."""
    missed = case.timeline.first(events.DeadlineMissed)
    is_anothers = not missed or missed.reason in _OF_OTHER_RULES or enforcer_was_undone(case)
    return None if is_anothers else missed


def what_it_prevents(case: Case) -> str:
    return "" if case.timeline.of(events.ReleaseUp) or case.timeline.action("interrupt") else THE_OTHER_SITUATIONS


def enforcer_was_undone(case: Case) -> list[events.ConfigurationChanged]:
    """Only the wait for the enforcer has no reason of its own."""
    missed, changes = case.timeline.first(events.DeadlineMissed), case.timeline.of(events.ConfigurationChanged)
    is_the_enforcers = missed is not None and missed.reason == "condition"
    return [each for each in changes if is_the_enforcers and each.field.endswith(".namespaceSelector")]
