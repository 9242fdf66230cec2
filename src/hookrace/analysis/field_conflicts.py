"""Two managers that disagree about one field."""

import re
from collections import defaultdict
from itertools import pairwise

from hookrace.analysis import common_advice
from hookrace.analysis.timeline import Timeline, cause, times
from hookrace.core import events
from hookrace.core.kube import ObjectRef
from hookrace.core.result import Cause

# A hand-over or two is ordinary. This many is a loop.
_HAND_OVERS = 6


def reconcile_fight(timeline: Timeline) -> Cause | None:
    by_field: dict[tuple[ObjectRef, str], list[events.ConfigurationChanged]] = defaultdict(list)
    for change in timeline.of(events.ConfigurationChanged):
        by_field[change.ref, change.field].append(change)
    for (subject, field), changes in by_field.items():
        if sum(one.manager != other.manager for one, other in pairwise(changes)) >= _HAND_OVERS:
            managers = " and ".join(sorted({each.manager for each in changes}))
            seconds = max(changes[-1].t - changes[0].t, 0.001)
            rate = (len(changes) - 1) / seconds
            return cause(
                "reconcile-fight",
                f"{managers} keep undoing each other's {field}, at {rate:.1f} writes a second.",
                "Let one of them own the field: keep its live value when reconciling, "
                "or opt the object out of the other.",
                changes[:4],
                [f"{subject} was written {times(len(changes))} in {seconds:.0f} s"],
            )
    return None


def field_conflict(timeline: Timeline) -> Cause | None:
    conflicts = timeline.requests("conflict")
    if not conflicts:
        return None
    found = re.search(r'conflicts? with "([^"]+)".*?:\s*-? ?(\S+)', conflicts[0].error, re.DOTALL)
    manager, field = found.groups() if found else ("another manager", "a field")
    return cause(
        "field-conflict",
        f"Server-side apply is refused because {manager} has taken over {field}.",
        common_advice.yield_field(field, f"opt the object out of {manager}"),
        [*timeline.of(events.ConfigurationChanged)[:1], conflicts[0]],
        [f"the apply was refused {times(len(conflicts))}"],
    )
