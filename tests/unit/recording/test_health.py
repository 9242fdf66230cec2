"""The real faults are in tests/e2e/test_check_faults.py."""

import pytest
from unit.recording.samples import NO_ENDPOINTS, audit_entry
from unit.samples import obj

from hookrace.core import clock, labels
from hookrace.core.errors import MachineError
from hookrace.recording.health import ClusterHealth
from hookrace.recording.heartbeat import Heartbeat, Stall, Stalls
from hookrace.recording.system_components import API_SERVER, LEADERS, SCHEDULER


@pytest.fixture
def renewing():
    """Return the leaders that still renew their leases."""
    return set(LEADERS)


@pytest.fixture
def health(cluster, fake_clock, renewing):
    def renew(request):
        for leader in renewing:
            cluster.server.update(lease(leader), {"spec": {"renewTime": str(clock.now())}})

    for leader in LEADERS:
        cluster.server.add(lease(leader))
    cluster.server.before("list", "Lease", renew)
    return ClusterHealth(cluster)


def lease(leader):
    return obj("coordination.k8s.io/v1", "Lease", leader, "kube-system", spec={"renewTime": "start"})


def run_for(seconds, health, fake_clock):
    fake_clock.call_later(seconds, health.closed.set)
    health.run()
    health.closed.clear()


def test_a_sound_cluster_has_no_failure_and_no_stall(health, fake_clock):
    run_for(60, health, fake_clock)
    assert (health.failure, health.stalls.since(0)) == (None, [])


def test_a_background_failure_ends_the_variants(health):
    health.run_and_record_failure("watching Event objects", lambda: {}["reason"])
    with pytest.raises(MachineError, match="watching Event objects: KeyError"):
        health.raise_if_failed()


def test_so_does_a_failure_of_hookraces_own_webhook(health):
    health.inspect_audit_entry(audit_entry(code=500, message=f'failed calling webhook "{labels.STAND_IN_WEBHOOK}"'))
    with pytest.raises(MachineError):
        health.raise_if_failed()


def test_a_short_silence_of_the_api_server_is_a_stall_and_a_long_one_a_failure(health, cluster, fake_clock):
    silence = cluster.server.fail("list", "Lease", code=500)
    fake_clock.call_later(5, silence.cancel)
    run_for(10, health, fake_clock)
    assert (health.failure, [stall.component for stall in health.stalls.since(0)]) == (None, [API_SERVER])
    cluster.server.fail("list", "Lease", code=500)
    run_for(60, health, fake_clock)
    assert health.failure


def test_an_outage_that_the_scenario_causes_is_no_failure(health, cluster, fake_clock):
    cluster.server.fail("list", "Lease", code=500)
    health.outage_expected = True
    run_for(120, health, fake_clock)
    health.outage_expected = False
    assert health.failure is None
    assert health.was_outage_expected(clock.now() - 30) and not health.was_outage_expected(clock.now() + 30)


@pytest.mark.parametrize(("message", "is_a_fault"), [("", True), (NO_ENDPOINTS, False)])
def test_a_leader_that_stops_is_a_fault_unless_a_webhook_has_starved_it(
    health, renewing, fake_clock, message, is_a_fault
):
    renewing.remove(SCHEDULER)
    health.inspect_audit_entry(audit_entry(message=message, objectRef={"resource": "leases", "name": SCHEDULER}))
    run_for(30, health, fake_clock)
    assert bool(health.failure) == is_a_fault


def test_the_cluster_has_recovered_once_both_leaders_renew_again(health, fake_clock):
    health.expect_disruption()
    fake_clock.advance(20)
    assert not health.has_recovered()
    run_for(3, health, fake_clock)
    assert health.has_recovered()


def test_a_wait_that_ran_out_counts_only_if_the_container_runtime_was_alive(health, cluster):
    health.expect_disruption()
    health.check_before_a_verdict(stuck=True)
    cluster.engine.on("ctr version", MachineError("no answer"))
    health.check_before_a_verdict(stuck=False)
    with pytest.raises(MachineError, match="containerd"):
        health.check_before_a_verdict(stuck=True)


def test_overlapping_stalls_are_joined():
    stalls = Stalls()
    for start, end in ((4, 8), (1, 2), (3, 5), (9, 10)):
        stalls.add(start, end, "the node")
    assert stalls.since(2) == [Stall(3, 8, "the node"), Stall(9, 10, "the node")]


def test_a_late_echo_is_a_stall_and_so_is_one_that_has_not_come(health, cluster, node, fake_clock):
    heartbeat = Heartbeat(cluster, health.stalls)
    health.in_background("reading the heartbeat", heartbeat.receive)
    for delay in (5, 0.1, 2):  # the first line waits for the script to start
        fake_clock.advance(1)
        due = clock.now()
        fake_clock.advance(delay)
        node.echo.stdout.send(str(due))
    assert [round(stall.end - stall.start) for stall in health.stalls.since(0)] == [2]
    fake_clock.advance(10)
    heartbeat.note_if_overdue()
    assert (
        [round(stall.end - stall.start) for stall in health.stalls.since(0)] == [round(heartbeat.delay_seconds)] == [12]
    )
