"""When a refused document is applied again, left out, or the end of the install."""

import pytest
from unit.samples import configuration, crd, obj

from hookrace.core.errors import NotInstallable
from hookrace.installers.apply_status import Ledger
from hookrace.manifests.manifest import Document

CALL_FAILED = 'Internal error occurred: failed calling webhook "guard.example.com": connection refused'
DENIED = 'admission webhook "guard.example.com" denied the request: no'
WIDGET, DEFINITION, CONFIGURATION = (
    Document(each, "install.yaml", at + 1)
    for at, each in enumerate([obj("example.com/v1", "Widget", "a", "default"), crd(), configuration()])
)


@pytest.fixture
def recorded():
    return []


@pytest.fixture
def ledger(recorded):
    return Ledger([WIDGET, DEFINITION, CONFIGURATION], lambda _: False, recorded.append)


def test_a_failed_call_is_tried_again_and_recorded_once(ledger, recorded):
    assert [ledger.is_final(WIDGET, CALL_FAILED, may_pass=True) for _ in range(2)] == [False, False]
    assert [(each.kind, each.webhook, each.line) for each in recorded] == [("document-refused", "guard.example.com", 1)]


def test_a_denial_is_an_answer(ledger):
    assert ledger.is_final(WIDGET, DENIED, may_pass=False)
    assert ledger.left_out == {WIDGET.ref}


def test_an_object_waits_for_its_definition(ledger, recorded):
    assert ledger.waits_for_another(WIDGET)
    assert not ledger.is_final(WIDGET, "no matches for kind", may_pass=True)
    ledger.went_in([DEFINITION])
    assert (ledger.waits_for_another(WIDGET), recorded) == (False, [])


def test_a_rejected_definition_is_the_fault_and_its_objects_are_not(ledger, recorded):
    assert ledger.is_final(DEFINITION, "unknown field", may_pass=False)
    assert ledger.is_final(WIDGET, "no matches for kind", may_pass=True)
    assert [(each.kind, each.line) for each in recorded] == [("object-rejected", 2)]


def test_a_rejected_configuration_ends_the_install(ledger):
    with pytest.raises(NotInstallable, match=r"install\.yaml:3: the API server rejects .*: too long"):
        ledger.is_final(CONFIGURATION, "too long", may_pass=False)
