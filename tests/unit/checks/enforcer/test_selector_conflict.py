"""Conflicts with AKS's enforcer."""

from dataclasses import replace

import pytest
from installs.faults import BASE_INSTALL
from unit.checks.replay import (
    GATE,
    GATE_KEY,
    found_in,
    ids_of,
    in_order,
    only_finding,
    outcome_of,
    subject_of,
    timeline_of,
)

from hookrace.checks.findings import findings
from hookrace.core import events


@pytest.mark.parametrize(("platform", "severity"), [("gke", "info"), ("aks", "warning")])
def test_a_conflict_is_a_warning_only_on_aks(platform, severity):
    subject = replace(subject_of("widgets.enforcer"), platforms=frozenset([platform]))
    assert only_finding(found_in(timeline_of("widgets.enforcer"), subject), "selector-conflict").severity == severity


def test_a_server_that_keeps_undoing_the_enforcers_edit_explains_the_timeout(tmp_path):
    subject = BASE_INSTALL.read(tmp_path)
    change = events.ConfigurationChanged(
        field=f"webhooks[{GATE}].namespaceSelector", manager="gate", **events.about(subject.install.configurations[0])
    )
    answered = events.WebhookExercised(key=GATE_KEY, label="a Widget")
    outcome = outcome_of(in_order(answered, change, change, events.DeadlineMissed(reason="condition")))
    assert ids_of(findings([outcome], subject)) == ["selector-conflict"]
