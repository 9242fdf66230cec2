"""When a failed document is applied again, left out, or the end of the install."""

from dataclasses import replace

import pytest
from unit.installers.bench import documents_of
from unit.samples import configuration, crd, obj, workload

from hookrace.core import events
from hookrace.core.errors import NotInstallable, RejectedInput
from hookrace.installers.apply_errors import ApplyError
from hookrace.installers.apply_status import ApplyStatus

CALL_FAILED = 'Internal error occurred: failed calling webhook "guard.example.com": connection refused'
DENIED = 'admission webhook "guard.example.com" denied the request: no'
NOT_SERVED = "no matches for kind"
DOCUMENTS = documents_of(obj("example.com/v1", "Widget", "a", "default"), crd(), configuration(), workload())
WIDGET, CRD, CONFIGURATION, SERVER = DOCUMENTS


@pytest.fixture
def status(rig):
    return ApplyStatus(DOCUMENTS, [SERVER.ref], rig.recorder)


def retries(status, document, message):
    return status.should_retry(ApplyError.parse(document, message))


def test_a_failed_call_is_tried_again_and_recorded_once(status, rig):
    assert [retries(status, WIDGET, CALL_FAILED) for _ in range(2)] == [True, True]
    (refused,) = rig.recorder.events(events.DocumentRefused)
    assert (refused.ref, refused.webhook, refused.line) == (WIDGET.ref, "guard.example.com", 1)


def test_a_failed_call_is_no_result_unless_the_install_is_under_test(status, rig):
    status.is_install_under_test = False
    assert retries(status, WIDGET, CALL_FAILED)
    status.record_tool_failure("kubectl apply", ApplyError.parse(WIDGET, CALL_FAILED))
    assert rig.recorder.events(events.DocumentRefused) + rig.recorder.events(events.ToolFailed) == []


def test_a_denial_is_final_except_for_what_the_webhooks_need(status):
    assert [retries(status, document, DENIED) for document in (WIDGET, SERVER)] == [False, True]
    assert status.rejected_documents == {WIDGET.ref}


def test_an_object_waits_for_its_crd_without_limit_and_then_for_90_seconds(status, rig):
    assert retries(status, WIDGET, NOT_SERVED)
    rig.clock.advance(1000)
    assert status.awaits_prerequisite(WIDGET)
    status.mark_applied([CRD])
    answers = []
    for seconds in (0, 89, 2):
        rig.clock.advance(seconds)
        answers.append(retries(status, WIDGET, NOT_SERVED))
    assert answers == [True, True, False]


def test_any_other_transient_error_gets_15_seconds(status, rig):
    answers = []
    for seconds in (0, 14, 2):
        rig.clock.advance(seconds)
        answers.append(retries(status, CRD, "the object has been modified"))
    assert answers == [True, True, False]


def test_an_object_does_not_wait_for_a_crd_of_a_later_stage(rig):
    status = ApplyStatus([WIDGET, replace(CRD, stage=1)], [], rig.recorder)
    assert not status.awaits_prerequisite(WIDGET)
    status.applies_stages_in_order = False
    assert status.awaits_prerequisite(WIDGET)


def test_a_rejected_crd_is_the_fault_and_its_objects_are_not(status, rig):
    assert [retries(status, CRD, "unknown field"), retries(status, WIDGET, NOT_SERVED)] == [False, False]
    assert [rejected.ref for rejected in rig.recorder.events(events.ObjectRejected)] == [CRD.ref]


def test_a_rejected_configuration_ends_the_install(status):
    with pytest.raises(NotInstallable, match=r"install\.yaml:3: the API server rejects .*: too long"):
        retries(status, CONFIGURATION, "too long")


def test_what_hookrace_supplies_is_not_blamed_on_the_user(status, rig):
    assert not retries(status, replace(CRD, file=""), "invalid")
    assert len(rig.recorder.events(events.DocumentLeftOut)) == 1
    with pytest.raises(RejectedInput):
        retries(status, replace(SERVER, file=""), "invalid")
    assert rig.recorder.events(events.ObjectRejected) == []
