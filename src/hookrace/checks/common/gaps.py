"""Measures for how long calls failed.

The share of calls that failed would say little, because hookrace sends most of its calls in a burst at that moment.
"""

from collections.abc import Sequence
from math import inf

from hookrace.core import events
from hookrace.core.error_classifier import CallError
from hookrace.core.plural import count

# Failed calls that are further apart than this belong to different gaps, such as those of two replicas.
_SECONDS_BETWEEN_GAPS = 2


def gap_lengths(lost: Sequence[events.Admission]) -> list[float]:
    """Return the seconds from the first to the last failed call of each gap. `lost` must be in order of time."""
    gaps: list[tuple[float, float]] = []
    for call in lost:
        # A call that timed out was failing for as long as it lasted.
        began = call.t - call.seconds if call.call_error is CallError.TIMED_OUT else call.t
        previous_end = gaps[-1][1] if gaps else -inf
        if began - previous_end <= _SECONDS_BETWEEN_GAPS:
            began = min(began, gaps.pop()[0])
        gaps.append((began, call.t))
    return [end - start for start, end in gaps]


def describe_gaps(lost: Sequence[events.Admission], effect: str = "failed") -> str:
    """Return a clause such as "calls failed for 170 ms (16 test calls)"."""
    lengths, calls = gap_lengths(lost), count(len(lost), "test call")
    if not lost:
        return f"no test call {effect}"
    if not any(lengths):
        return f"{calls} {effect}"
    longest = max(lengths)
    duration = f"{longest * 1000:.0f} ms" if longest < 1 else f"{longest:.1f} s"
    if len(lengths) == 1:
        return f"calls {effect} for {duration} ({calls})"
    return f"calls {effect} in {len(lengths)} gaps of up to {duration} ({calls})"
