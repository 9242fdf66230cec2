"""Requests that are rejected between the registration of a webhook and the start of its server."""

import pytest
from installs.faults import BASE_INSTALL, EXTRA_FAULTS, match_resource
from installs.release_faults import CHART
from unit.checks.replay import GATE, GATE_KEY, failed_call, found_in, in_order, outcome_of, phase, probe

from hookrace.checks.findings import findings
from hookrace.core import events, phases

SERVICES = BASE_INSTALL.edited(match_resource("services"))
OWN_OBJECT = events.DocumentRefused(subject="Service/other", webhook=GATE, error=failed_call("connection refused"))


def refused(resource):
    return probe("bystander", resource=resource, refused_by=GATE)


@pytest.mark.parametrize(
    ("install", "resource", "severity"),
    [
        (SERVICES, "services", "warning"),
        (SERVICES.edited(*EXTRA_FAULTS["bystanders"].control), "services", "info"),
        (BASE_INSTALL.edited(match_resource("namespaces")), "namespaces", "info"),
        (CHART, "services", "info"),
        (CHART.with_options(tool="argocd"), "services", "warning"),
    ],
    ids=["kubectl", "highly-available", "own-kind", "helm", "sync-waves"],
)
def test_other_users_requests_are_a_warning_only_if_the_tool_can_reorder_the_install(
    tmp_path, install, resource, severity
):
    (race,) = found_in(in_order(refused(resource)), install.read(tmp_path))
    assert (race.id, race.severity) == ("install-race", severity)


@pytest.mark.parametrize(
    ("own_objects", "expected"), [((), {"blocks-bystanders"}), ((OWN_OBJECT,), {"blocks-bystanders", "install-race"})]
)
def test_a_race_that_rejects_only_what_an_outage_rejects_is_the_outages_finding(tmp_path, own_objects, expected):
    answered = events.WebhookExercised(key=GATE_KEY, label="a Service")
    cold_start = outcome_of(in_order(refused("services"), *own_objects, answered))
    outage = outcome_of(in_order(phase(phases.STOP), refused("services")), "outage")
    assert {finding.id for finding in findings([cold_start, outage], SERVICES.read(tmp_path))} == expected
