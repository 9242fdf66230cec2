"""Which Leases a situation deletes, once another situation has waited for them."""

from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from unit.checks.replay import failed_call
from unit.driver.rig import rig
from unit.samples import obj

from hookrace.core import clock, events
from hookrace.core.kube import ObjectRef
from hookrace.lab.deploying.slow_leases import LeaseSharing, SlowLease, SlowLeaseController

__all__ = ["rig"]

NAME = "kube-system/gate"
KNOWN = SlowLease("check/uninstall", "acme", "StatefulSet/gate")
SERVER = SimpleNamespace(ref=ObjectRef("apps", "StatefulSet", "acme", "gate"), webhook_keys=["key"])
INSTALL = SimpleNamespace(real_images=["gate"], servers=[SERVER], webhooks=[SimpleNamespace(name="w", key="key")])


def stamp(seconds_ago):
    return datetime.fromtimestamp(clock.now() - seconds_ago, UTC).isoformat()


def pod(name, *, age, restarted_ago=None):
    made = obj("v1", "Pod", name, "acme", spec={"containers": [{"name": "c"}]})
    owner = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "gate", "controller": True}
    made["metadata"] |= {"creationTimestamp": stamp(age), "ownerReferences": [owner]}
    if restarted_ago:
        last_state = {"terminated": {"finishedAt": stamp(restarted_ago), "exitCode": 0}}
        made["status"] = {"containerStatuses": [{"name": "c", "restartCount": 0, "state": {}, "lastState": last_state}]}
    return made


def add_lease(rig, holder="gate-0_uuid", renewed_ago=10):
    spec = {"holderIdentity": holder, "renewTime": stamp(renewed_ago)}
    rig.server.add(obj("coordination.k8s.io/v1", "Lease", "gate", "kube-system", spec=spec))


def reconcile(rig, variant_id, slow_leases):
    history = SimpleNamespace(versions=[SimpleNamespace(install=INSTALL)])
    SlowLeaseController(rig.connection, rig.recorder, history, LeaseSharing(variant_id, slow_leases)).reconcile()


@pytest.mark.parametrize(
    ("pods", "is_deleted"),
    [
        ([], True),
        ([{"name": "gate-0", "age": 60}], False),
        ([{"name": "gate-0", "age": 5}], True),
        ([{"name": "gate-0", "age": 60, "restarted_ago": 5}], True),
        ([{"name": "gate-1", "age": 60}], False),
    ],
    ids=["no pod", "its holder", "a new pod of that name", "a restarted container", "another pod that may hold it"],
)
def test_a_lease_is_deleted_only_if_no_running_container_can_have_renewed_it(rig, pods, is_deleted):
    add_lease(rig)
    rig.server.add(*(pod(**fields) for fields in pods))
    reconcile(rig, "check/interrupted", {NAME: KNOWN})
    assert (rig.server.names("Lease") == [], bool(rig.recorder.events(events.LeaseDeleted))) == (is_deleted, is_deleted)


def test_a_lease_that_names_a_deleted_pod_is_deleted_although_a_new_pod_is_older_than_its_renewal(rig):
    add_lease(rig)
    rig.server.add(pod("gate-1", age=60))
    rig.recorder.add(events.PodDeleted(subject="Pod/gate-0", namespace="acme"))
    reconcile(rig, "check/interrupted", {NAME: KNOWN})
    assert rig.server.names("Lease") == []


@pytest.mark.parametrize("slow_leases", [{NAME: KNOWN}, {}])
def test_the_first_situation_to_meet_a_lease_leaves_it(rig, slow_leases):
    add_lease(rig)
    reconcile(rig, KNOWN.first_waiter, slow_leases)
    assert rig.server.names("Lease") == ["gate"]


@pytest.mark.parametrize(("seconds", "renewed_ago", "is_shared"), [(35, 50, True), (25, 50, False), (35, 1, False)])
def test_a_lease_is_shared_once_its_wait_is_long_enough_for_a_finding(rig, seconds, renewed_ago, is_shared):
    about = {"subject": "Pod/gate-0", "namespace": "acme"}
    rig.clock.advance(10)
    rig.recorder.add(
        events.PodCreated(owner="StatefulSet/gate", component="", account="", mutated=False, missing=None, **about),
        events.PodReady(**about),
        events.LeaseRequest(lease=NAME, is_acquired=False, **about),
    )
    error = failed_call("x509: certificate signed by unknown authority", "w")
    for _ in range(seconds):
        rig.clock.advance(1)
        rig.recorder.add(events.Admission(result="refused", webhook="w", verb="create", resource="pods", error=error))
    add_lease(rig, renewed_ago=renewed_ago)
    slow_leases = {}
    reconcile(rig, KNOWN.first_waiter, slow_leases)
    assert slow_leases == ({NAME: KNOWN} if is_shared else {})
