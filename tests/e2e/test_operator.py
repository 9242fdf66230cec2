"""Checks of the test operator: careful, beside its stand-in, and with the faults of well-known operators."""

import pytest
from e2e.check_command import check_all
from e2e.outcome_queries import events
from installs import mutation_faults
from installs.faults import add_document, runs_of
from installs.inputs import Run
from installs.real_server_faults import (
    CAREFUL_OPERATOR,
    OPERATOR_FAULTS,
    OPERATOR_WITHOUT_CONFIGURATIONS,
    with_go_server,
)

pytestmark = pytest.mark.long

STRICT = CAREFUL_OPERATOR.with_options(fail_on="warning")
FAULTS = OPERATOR_FAULTS | mutation_faults.FAULTS
# The neighbour mounts a Secret that nothing writes.
WITH_A_BLOCKED_NEIGHBOUR = OPERATOR_WITHOUT_CONFIGURATIONS.edited(
    add_document(
        """apiVersion: apps/v1
kind: Deployment
metadata: {name: neighbour, namespace: acme}
spec:
  selector: {matchLabels: {app: neighbour}}
  template:
    metadata: {labels: {app: neighbour}}
    spec:
      serviceAccountName: gate
      containers:
      - name: it
        image: example.invalid/gate:1
        volumeMounts: [{name: absent, mountPath: /tls}]
      volumes: [{name: absent, secret: {secretName: absent}}]"""
    ),
)


@pytest.fixture(scope="module")
def whole_checks(tmp_path_factory):
    # A whole check boots several clusters, so the two checks run one after the other.
    return {
        name: check_all({name: Run(install, "")}, tmp_path_factory.mktemp("inputs"), "operator")[name]
        for name, install in {"real": with_go_server(STRICT), "stand-in": STRICT}.items()
    }


@pytest.fixture(scope="module")
def fault_checks(tmp_path_factory):
    runs = runs_of(FAULTS)
    runs["blocked-neighbour"] = Run(with_go_server(WITH_A_BLOCKED_NEIGHBOUR, "-registers"), "cold-start")
    runs["unregisters"] = Run(with_go_server(CAREFUL_OPERATOR, "-registers", "-unregisters-at-zero"), "outage")
    return check_all(runs, tmp_path_factory.mktemp("inputs"), "operator-faults")


def findings_by_situation(checked):
    """Return the findings of each situation that ran."""
    return {
        outcome.params["situation"]: {
            (finding.severity, finding.id, *finding.webhooks)
            for finding in checked.findings
            if outcome.id in (finding.variant, *finding.also_in)
        }
        for outcome in checked.variants
        if not outcome.skipped
    }


def test_a_careful_operator_gets_no_warning_in_a_whole_check(whole_checks):
    checked = whole_checks["real"]
    assert checked.findings_at_least("warning") == []
    assert [webhook.exercised for webhook in checked.webhooks] == [True] * 3
    assert [outcome.id for outcome in checked.variants if outcome.verdict in ("stuck", "error")] == []


def test_the_stand_in_gets_the_operators_findings_in_every_situation(whole_checks):
    real, stand_in = (findings_by_situation(whole_checks[name]) for name in ("real", "stand-in"))
    assert real["outage"]
    assert stand_in == real


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_gets_its_finding_and_no_other_warning(fault_checks, name):
    fault, faulty, fixed = FAULTS[name], fault_checks[name], fault_checks[f"{name}-fixed"]
    fault.assert_found_and_cleared(faulty, fixed)
    assert (faulty.ids("warning"), fixed.ids("warning")) == ({fault.finding}, set())
    assert faulty.only_finding(fault.finding).basis == "observed"


def test_an_operator_that_unregisters_at_zero_replicas_keeps_its_webhooks_in_an_outage(fault_checks):
    checked = fault_checks["unregisters"]
    assert events(checked.variants[0], "configuration-deleted") == []
    assert {"default.acme.example", "check.acme.example"} <= set(checked.only_finding("guards-own-kinds").webhooks)


def test_a_workload_that_cannot_start_is_noted_and_does_not_hold_up_the_discovery_of_webhooks(fault_checks):
    checked = fault_checks["blocked-neighbour"]
    assert checked.webhooks and all(webhook.exercised for webhook in checked.webhooks)
    assert [note for note in checked.check.notes if "Deployment/neighbour" in note and "Secret absent" in note]
