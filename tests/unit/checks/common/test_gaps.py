"""The length of a gap, as findings and proofs give it."""

import pytest
from unit.checks.replay import failed_call

from hookrace.checks.common.gaps import describe_gaps
from hookrace.core import events


def calls_at(*times, reason="connection refused", seconds=0.05):
    request = {"result": "refused", "verb": "create", "resource": "pods", "error": failed_call(reason)}
    return [events.Admission(t=time, seconds=seconds, **request) for time in times]


@pytest.mark.parametrize(
    ("lost", "expected"),
    [
        ([], "no test call failed"),
        (calls_at(3), "1 test call failed"),
        (calls_at(3, 3.1, 3.17), "calls failed for 170 ms (3 test calls)"),
        (calls_at(3, 4.5, 6), "calls failed for 3.0 s (3 test calls)"),
        (calls_at(3, 3.1, 11, 11.4), "calls failed in 2 gaps of up to 400 ms (4 test calls)"),
        (calls_at(13, 23, reason="context deadline exceeded", seconds=10), "calls failed for 20.0 s (2 test calls)"),
    ],
)
def test_a_gap_lasts_from_its_first_failed_call_to_its_last(lost, expected):
    assert describe_gaps(lost) == expected
