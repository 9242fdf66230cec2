"""Superseded by blocked_servers."""

from collections.abc import Callable

from hookrace.analysis.blocked_servers import blocking_refusals
from hookrace.analysis.blocked_servers import self_refusals as own_refusals
from hookrace.core import events
from hookrace.core.timeline import Timeline

__all__ = ["own_refusals", "refused_needs"]


def refused_needs(
    timeline: Timeline,
    home: str,
    *,
    is_its_pod: Callable[[events.Observed], bool],
    by: Callable[[events.Admission], bool],
) -> list[events.Admission]:
    return blocking_refusals(timeline, home, is_server_pod=is_its_pod, is_relevant=by)
