"""Root causes in which two field managers disagree about one field of a webhook configuration."""

from collections import defaultdict
from itertools import pairwise

from hookrace.analysis import common_advice
from hookrace.core import events
from hookrace.core.kube import ObjectRef
from hookrace.core.plural import times
from hookrace.core.result import Cause
from hookrace.core.timeline import Timeline, event_indexes

# It is normal for the manager of a field to change once or twice. This many changes indicate a reconcile loop.
_MIN_MANAGER_CHANGES = 6


def reconcile_fight(timeline: Timeline) -> Cause | None:
    """Detect two controllers that keep overwriting each other's changes."""
    changes_by_field: dict[tuple[ObjectRef, str], list[events.ConfigurationChanged]] = defaultdict(list)
    for change in timeline.events(events.ConfigurationChanged):
        changes_by_field[change.ref, change.field].append(change)
    for (configuration, field), changes in changes_by_field.items():
        manager_changes = sum(earlier.manager != later.manager for earlier, later in pairwise(changes))
        if manager_changes < _MIN_MANAGER_CHANGES:
            continue
        managers = " and ".join(sorted({change.manager for change in changes}))
        seconds = max(changes[-1].t - changes[0].t, 0.001)
        rate = (len(changes) - 1) / seconds
        return Cause(
            id="reconcile-fight",
            summary=f"{managers} keep undoing each other's {field}, at {rate:.1f} writes a second.",
            fix="Let only one controller own the field: keep the field's live value when reconciling, "
            "or opt the object out of the other controller.",
            evidence=event_indexes(changes[:4]),
            chain=[f"{configuration} was written {times(len(changes))} in {seconds:.0f} s"],
        )
    return None


def field_conflict(timeline: Timeline) -> Cause | None:
    """Detect a server-side apply that failed because another field manager owns a field."""
    conflicts = timeline.requests("conflict")
    if not conflicts:
        return None
    manager, field = conflicts[0].classified.conflict or ("another manager", "a field")
    return Cause(
        id="field-conflict",
        summary=f"Server-side apply is refused because {manager} has taken over {field}.",
        fix=common_advice.stop_managing_field(field, f"opt the object out of {manager}"),
        evidence=event_indexes([timeline.first(events.ConfigurationChanged), conflicts[0]]),
        chain=[f"the apply was refused {times(len(conflicts))}"],
    )
