"""Health against an API server that is a stub. The real faults are in tests/e2e/test_check_faults.py."""

from types import SimpleNamespace

import pytest

from hookrace.core.errors import MachineError
from hookrace.recording.health import Health


@pytest.fixture
def health():
    return Health(SimpleNamespace(record=SimpleNamespace(name="hookrace-0")))


def test_a_background_failure_ends_the_variants(health):
    health.guarded("watching Event objects", lambda: None)
    health.check()
    health.guarded("watching Event objects", lambda: {}["reason"])
    with pytest.raises(MachineError, match="hookrace failed while watching Event objects: KeyError"):
        health.check()


@pytest.mark.parametrize(("message", "is_a_fault"), [("", True), ('failed calling webhook "guard"', False)])
def test_a_leader_that_a_webhook_has_starved_is_a_result_and_no_fault(health, message, is_a_fault):
    lease = {"resource": "leases", "name": "kube-scheduler"}
    health.audited({"objectRef": lease, "responseStatus": {"message": message}})
    assert bool(health._stopped_leader(since=float("inf"))) == is_a_fault
