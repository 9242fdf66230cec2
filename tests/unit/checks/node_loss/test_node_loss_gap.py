"""Calls that fail when a node dies."""

from unit.checks.replay import found, found_in, only_finding, subject_of, timeline_of


def test_only_a_server_that_stays_down_is_a_warning_with_a_patch():
    alone, spread = (only_finding(found(name), "node-loss-gap") for name in ("one-replica", "one-replica-fixed"))
    assert (alone.severity, alone.patch["spec"]["replicas"]) == ("warning", 2)
    assert (spread.severity, spread.patch) == ("info", None)


def test_a_daemon_set_gets_no_patch_that_sets_replicas():
    subject = subject_of("one-replica", ("kind: Deployment", "kind: DaemonSet"))
    finding = only_finding(found_in(timeline_of("one-replica"), subject), "node-loss-gap")
    assert (finding.severity, finding.patch) == ("warning", None)
