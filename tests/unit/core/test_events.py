import pytest
from pydantic import ValidationError
from unit.checks.replay import timeline_of
from unit.recordings import RECORDINGS
from unit.samples import workload

from hookrace.core import events
from hookrace.core.error_classifier import CallError
from hookrace.core.errors import InputError
from hookrace.core.kube import ObjectRef


class QuotaExceeded(events.TimelineEvent, kind="quota-exceeded-in-a-test"):
    resource: str


@pytest.mark.parametrize("recording", RECORDINGS)
def test_a_stored_event_keeps_its_fields_through_its_model(recording):
    for stored in timeline_of(recording):
        again = events.from_stored_event(stored).to_stored_event()
        assert again.model_copy(update={"data": {name: again.data[name] for name in stored.data}}) == stored


def test_a_kind_that_is_declared_elsewhere_is_stored_and_read_like_any_other():
    exceeded = QuotaExceeded(t=1, resource="pods", **events.about(workload()))
    assert events.from_stored_event(exceeded.to_stored_event()) == exceeded
    assert exceeded.ref == ObjectRef.of(workload())


def test_an_unknown_kind_is_the_users_mistake():
    with pytest.raises(InputError, match="pod-ready"):
        events.class_of_kind("pod-redy")


def test_the_stored_class_of_an_error_outlives_the_redaction_of_its_text():
    stored = events.WebhookCallFailed(key="a", error="x509: certificate has expired").to_stored_event()
    stored.data["error"] = "[redacted]"
    assert events.from_stored_event(stored).call_error is CallError.CERTIFICATE_EXPIRED


@pytest.mark.parametrize(("phase", "verb"), [("evict", "evict"), ("", "other")])
def test_an_action_is_stored_with_the_verb_that_scripts_read(phase, verb):
    assert events.Action(phase=phase).to_stored_event().data["verb"] == verb


def test_an_event_cannot_be_changed():
    with pytest.raises(ValidationError):
        events.PodReady().bad = True
