import pytest
from unit.recording.samples import HOOK, NO_ENDPOINTS, audit_entry

from hookrace.core import labels
from hookrace.core.error_classifier import CallError
from hookrace.recording.admissions import admission

DENIED = f'admission webhook "{HOOK}" denied the request: no'
OURS, PROBE = f"{labels.SCENARIO_USER_AGENT}/lab1", f"{labels.PROBE_USER_AGENT}/lab1"


def read(*args, **kwargs):
    return admission(audit_entry(*args, **kwargs), "workload", received=1, answered=3)


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        (audit_entry(), ("admitted", "")),
        (audit_entry(mutated=True), ("admitted", HOOK)),
        (audit_entry("secrets", 500, NO_ENDPOINTS), ("refused", HOOK)),
        (audit_entry("secrets", 400, DENIED), ("denied", HOOK)),
        (audit_entry("secrets", failed_open=True), ("failed-open", HOOK)),
        (audit_entry("pods/exec", 404, agent=PROBE, failed_open=True), ("failed-open", HOOK)),
        (audit_entry("secrets", 422, agent=OURS), ("invalid", "")),
        (audit_entry("secrets", 409, "Apply failed with 1 conflict", OURS), ("conflict", "")),
        (audit_entry(code=403, message="exceeded quota"), ("forbidden", "")),
    ],
)
def test_how_a_request_ended(entry, expected):
    request = admission(entry, "workload", received=1, answered=3)
    assert (request.result, request.webhook) == expected


@pytest.mark.parametrize(
    "entry",
    [
        pytest.param(audit_entry("secrets", mutated=True), id="another client's ordinary write"),
        pytest.param(audit_entry(code=400, message=DENIED, agent=PROBE), id="a denied probe"),
        pytest.param(audit_entry(code=422, agent=PROBE), id="an invalid probe"),
        pytest.param(audit_entry("secrets", 409, "the object has been modified", OURS), id="an everyday conflict"),
        pytest.param(audit_entry(code=403, message="it is being terminated"), id="a terminating namespace"),
        pytest.param(
            audit_entry(code=500, message=f'failed calling webhook "{labels.INTERRUPTED_HELM_USER}"'), id="Helm's stop"
        ),
    ],
)
def test_what_is_not_recorded(entry):
    assert admission(entry, "workload", received=1, answered=3) is None


def test_a_failed_call_is_classified_as_it_is_read():
    request = read(code=500, message=NO_ENDPOINTS)
    assert (request.call_error, request.classified.webhooks) == (CallError.NO_ENDPOINTS, (HOOK,))
    assert (request.t, request.seconds) == (3, 2)


def test_a_conversion_webhook_is_named_after_its_crd():
    target = {"resource": "widgets", "apiGroup": "example.com"}
    request = read(code=500, message="conversion webhook for example.com/v1, Kind=Widget failed", objectRef=target)
    assert request.webhook == "conversion/widgets.example.com"


def test_a_webhook_that_failed_open_has_not_answered():
    assert (read(mutated=False).answered, read(mutated=False, failed_open=True).answered) == ([HOOK], [])
