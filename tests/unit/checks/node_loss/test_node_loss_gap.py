"""Calls that fail when a node dies."""

from unit.checks.replay import found, only_finding


def test_only_a_server_that_stays_down_is_a_warning_with_a_patch():
    alone, spread = (only_finding(found(name), "node-loss-gap") for name in ("one-replica", "one-replica-fixed"))
    assert (alone.severity, alone.patch["spec"]["replicas"]) == ("warning", 2)
    assert (spread.severity, spread.patch) == ("info", None)
