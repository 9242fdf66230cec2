"""Waking the controller of a CRD that stays in deletion."""

import pytest

from hookrace.core.kube import reference
from hookrace.lab.releases.crd_finalizer_nudger import CrdFinalizerNudger


def crd(name, reason="InstanceDeletionPending", strategy="None"):
    obj = reference("apiextensions.k8s.io/v1", "CustomResourceDefinition", name)
    if reason:
        obj["metadata"] |= {"deletionTimestamp": "2026-01-01T00:00:00Z", "finalizers": ["cleanup"]}
    status = {"conditions": [{"type": "Terminating", "reason": reason}]}
    return obj | {"spec": {"conversion": {"strategy": strategy}}, "status": status}


def touched_within(rig, seconds):
    nudger = CrdFinalizerNudger(rig.connection.api, rig.recorder, rig.writer)
    for _ in range(seconds):
        nudger.reconcile()
        rig.clock.advance(1)
    return [request.name for request in rig.server.requests_for("patch", "CustomResourceDefinition")]


def test_a_crd_that_stays_in_deletion_is_touched_again_and_again(rig):
    rig.server.add(crd("stuck"), crd("kept", reason=None))
    assert touched_within(rig, 20) == ["stuck", "stuck"]


def test_no_crd_is_touched_while_others_still_go(rig):
    for number in range(1, 5):
        rig.server.add(crd(f"crd-{number}"))
        rig.clock.call_later(5 * number, lambda number=number: rig.server.remove(crd(f"crd-{number}")))
    assert touched_within(rig, 20) == []


@pytest.mark.parametrize(("reason", "touches"), [("InstanceDeletionPending", 1), ("InstanceDeletionInProgress", 0)])
def test_a_converted_crd_is_left_alone_once_its_controller_has_begun(rig, reason, touches):
    rig.server.add(crd("converted", reason, "Webhook"))
    assert len(touched_within(rig, 12)) == touches
