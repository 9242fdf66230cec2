import pytest
from unit.recording.samples import HOOK, audit_entry

from hookrace.core import clock, labels
from hookrace.core.errors import MachineError
from hookrace.recording.audit import AuditLog
from hookrace.recording.health import ClusterHealth


@pytest.fixture
def delivered():
    return []


@pytest.fixture
def audit(cluster, node, delivered, fake_clock):
    audit = AuditLog(cluster, ClusterHealth(cluster), delivered.append)
    audit.start()
    cluster.server.requests.clear()
    return audit


def test_the_log_is_not_read_before_start(cluster, node, monkeypatch):
    scripts = []
    monkeypatch.setattr(cluster.engine, "stream", lambda container, script: scripts.append(script))
    AuditLog(cluster, ClusterHealth(cluster), print).close()
    assert scripts == []


def test_it_delivers_every_whole_entry_but_its_own_markers(audit, node, delivered):
    node.audit.stdout.send('rest of a line"}')
    node.send_entry(audit_entry(agent=labels.UNRECORDED_USER_AGENT))
    node.send_entry(audit_entry(auditID="wanted"))
    audit.catch_up()
    assert [entry["auditID"] for entry in delivered] == ["wanted"]


def test_it_corrects_for_the_nodes_clock(cluster, node, fake_clock):
    node.clock_ahead = 40
    audit = AuditLog(cluster, ClusterHealth(cluster), print)
    audit.start()
    assert audit.local_time(node.timestamp()) == pytest.approx(clock.now(), abs=0.01)


def test_a_script_that_exits_at_once_is_started_again(cluster, node, delivered, fake_clock):
    node.failing_starts = 2
    AuditLog(cluster, ClusterHealth(cluster), delivered.append).start()
    node.send_entry(audit_entry())
    assert len(delivered) == 1


def test_a_script_that_never_runs_is_reported_with_its_exit_status_and_its_error(cluster, node, fake_clock):
    node.failing_starts = 1000
    with pytest.raises(MachineError, match=r"126.*exec failed"):
        AuditLog(cluster, ClusterHealth(cluster), print).start()


def test_a_log_that_stops_is_the_machines_failure(audit, node):
    node.audits_markers = False
    with pytest.raises(MachineError):
        audit.catch_up()


@pytest.mark.parametrize(("codes", "markers"), [([201], 0), ([], 1), ([503], 1)])
def test_a_write_needs_a_marker_only_if_its_final_entry_does_not_come(audit, node, cluster, codes, markers):
    with audit.delivering("request-1"):
        for code in codes:
            node.send_entry(audit_entry(code=code))
    assert len(cluster.server.requests_for("delete", "RuntimeClass")) == markers


def test_the_reason_for_failing_open_is_the_nearest_that_was_logged(audit, node, fake_clock):
    began = clock.now()
    for error in ("no endpoints", "connection refused"):
        node.audit.stderr.send(f"{node.timestamp()} W0101 Failed calling webhook, failing open {HOOK}: {error}")
        fake_clock.advance(10)
    reasons = [audit.reason_for_failing_open(HOOK, began + seconds) for seconds in (1, 9, 100)]
    assert reasons == ["no endpoints", "connection refused", ""]
    assert audit.reason_for_failing_open("another.example.com", began) == ""
