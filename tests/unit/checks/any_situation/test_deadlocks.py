"""Servers that wait for themselves, for each other, or for Kubernetes."""

import pytest
from unit.checks.replay import found, ids_of, only_finding, timeline_of, without

from hookrace.manifests.strategic_merge import parts_of


def test_a_long_cycle_has_each_step_and_one_patch_breaks_it():
    finding = only_finding(found("ring"), "deadlock")
    assert [step.waits.split("/")[1] for step in finding.cycle] == ["one", "four", "three", "two"]
    assert ([patch["metadata"]["name"] for patch in parts_of(finding.patch)], finding.release) == (["four"], "four")


def test_kube_proxy_is_a_step_of_its_cycle():
    finding = only_finding(found("gates-kube-proxy"), "deadlock")
    assert [step.waits for step in finding.cycle] == ["Deployment acme/gate", "kube-proxy"]


@pytest.mark.parametrize(("recording", "kind"), [("mutual", "admission"), ("reads-its-settings", "asked")])
def test_without_the_refused_requests_a_server_that_stays_down_is_no_deadlock(recording, kind):
    assert ids_of(found(recording, without(recording, kind))) == ["never-answers"]


def test_a_server_none_of_whose_needs_was_refused_is_in_no_deadlock():
    shown = ids_of(found("tls-secret", [event for event in timeline_of("tls-secret") if event.subject != "secrets"]))
    assert ("never-answers" in shown, "self-deadlock" in shown) == (True, False)
