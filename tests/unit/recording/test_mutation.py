import pytest

from hookrace.core import events
from hookrace.recording.mutation import ExpectedMutators

NAME = "pods.example.com"
REGISTERED_AT_10 = [events.ConfigurationWritten(t=10, webhooks=[events.RegisteredWebhook(name=NAME)])]
MISSED = (False, f"the mutation of {NAME}")


@pytest.mark.parametrize(
    ("seen", "expected"),
    [
        ({"t": 9}, MISSED),
        ({"t": 11}, (False, None)),
        ({"t": 11, "failed_open": [NAME]}, MISSED),
        ({"t": 11, "answered": [NAME]}, (True, None)),
    ],
    ids=["before-registration", "spared-by-the-condition", "failed-open", "answered"],
)
def test_a_match_condition_excuses_only_what_it_could_have_spared(seen, expected):
    attempt = events.Admission(result="admitted", verb="create", resource="pods", **seen)
    assert (
        ExpectedMutators([NAME], names_with_conditions=[NAME], names_with_stand_ins=[NAME]).judge(
            attempt, REGISTERED_AT_10
        )
        == expected
    )
