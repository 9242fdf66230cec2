"""Events as earlier releases stored them. tests/unit/core/config/test_released_settings.py has their keys."""

from pathlib import Path

import pytest

from hookrace.core import events, phases
from hookrace.core.error_classifier import CallError
from hookrace.core.kube import ObjectRef
from hookrace.core.result import Result, typed_timeline
from hookrace.core.timeline import Timeline

RELEASED = Path(__file__).parents[1] / "released"
RESULTS = [RELEASED / "result-v1.json", *sorted(RELEASED.glob("*/*/result.json"))]


def stored(kind, subject="", **data):
    return events.Event(t=1, lane="install", kind=kind, subject=subject, data=data)


@pytest.mark.parametrize("path", RESULTS, ids=lambda path: path.parent.name)
def test_every_event_of_a_released_result_has_a_model(path):
    outcomes = Result.model_validate_json(path.read_text()).variants
    assert sum(len(typed_timeline(outcome)) for outcome in outcomes) == sum(
        len(outcome.timeline) for outcome in outcomes
    )


def test_a_built_in_kind_gets_its_api_group():
    assert events.from_stored_event(stored("rollout-deleted", "Deployment/a")).ref == ObjectRef(
        "apps", "Deployment", "", "a"
    )


def test_an_actions_verb_opens_its_phase():
    timeline = Timeline.from_stored([stored("action", verb="other"), stored("action", verb="upgrade")])
    assert (timeline.phase(phases.UPGRADE).index, timeline.phase("other")) == (1, None)


def test_both_verdicts_on_failed_calls_become_one_observation_with_a_classified_error():
    plain = events.from_stored_event(stored("calls-fail", key="w", error="no endpoints"))
    explained = events.from_stored_event(stored("contradicted", key="w", error="no endpoints", what="A sentence."))
    assert type(plain) is type(explained) is events.WebhookCallFailed
    assert (plain.call_error, plain.misconfiguration, len(explained.misconfiguration)) == (
        CallError.NO_ENDPOINTS,
        "",
        8,
    )


def test_an_orphaned_configuration_becomes_one_that_was_left():
    left = events.from_stored_event(stored("orphaned", webhooks=["w"], why="it is a hook", error="EOF", blocks=False))
    assert left.webhooks == [events.LeftWebhook(name="w", failure_policy="Ignore", error="EOF")]


def test_a_scenario_can_still_ask_for_a_kind_by_its_earlier_name():
    assert events.class_of_kind("orphaned") is events.ConfigurationLeft
