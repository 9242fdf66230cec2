import pytest

from hookrace.analysis.judge import judge
from hookrace.core import events
from hookrace.core.result import Check, Finding, Outcome, Result, by_severity, typed_timeline
from hookrace.core.timeline import Timeline


def outcome_of(*observed):
    return judge(Timeline.numbered(observed))


def finding(severity, accepted=None):
    return Finding(id="a", severity=severity, webhook="w", variant="v", summary="", fix="", accepted=accepted)


STUCK = outcome_of(events.DeadlineMissed())


@pytest.mark.parametrize(
    ("result", "status"),
    [
        (Result(variants=[STUCK]), 0),
        (Result(variants=[STUCK], fail_on="degraded"), 1),
        (Result(variants=[outcome_of(events.HarnessError(text="no such file", bad_input=True))]), 2),
        (Result(variants=[outcome_of(events.HarnessError())]), 3),
        (Result(incomplete=["a shard is missing"]), 3),
        (Result(check=Check(), findings=[finding("warning")], fail_on="error"), 0),
        (Result(check=Check(), findings=[finding("warning")], fail_on="warning"), 1),
        (Result(check=Check(), findings=[finding("error", accepted="known")], fail_on="warning"), 0),
    ],
)
def test_the_exit_status_is_the_same_for_a_stored_result(result, status):
    assert result.exit_status == Result.model_validate_json(result.model_dump_json()).exit_status == status


def test_an_outcome_says_whether_it_was_interrupted():
    assert outcome_of(events.HarnessError(interrupted=True)).interrupted and not STUCK.interrupted


def test_a_timeline_is_typed_once_and_the_typed_form_is_no_part_of_the_outcome():
    timeline = Timeline.numbered([events.ApiDown(t=1)])
    outcome = judge(timeline).model_copy(update={"id": "a"})
    loaded = Outcome.model_validate_json(outcome.model_dump_json())
    assert typed_timeline(outcome) is timeline and loaded == outcome
    assert typed_timeline(loaded) is typed_timeline(loaded)


def test_an_outcome_whose_events_were_replaced_gives_the_new_ones():
    edited = STUCK.model_copy(update={"timeline": [events.ApiUp().to_stored_event()]})
    assert [event.kind for event in typed_timeline(edited)] == ["api-up"]


def test_accepted_findings_come_last():
    ordered = [finding("error"), finding("info"), finding("error", accepted="known")]
    assert by_severity(reversed(ordered)) == ordered
