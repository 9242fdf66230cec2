"""Findings that only a real server's behaviour shows. `make e2e-real` runs these tests, on the test operator."""

import re

import pytest
from e2e.check_command import check_all
from e2e.outcome_queries import admission_attempts, events
from installs import real_server_faults
from installs.faults import BASE_INSTALL, WITH_CONVERSION, add_document, runs_of
from installs.inputs import INSTALLS, THEN_SEPARATOR, Install, Run

pytestmark = pytest.mark.long

FAULTS = real_server_faults.GO_SERVER_FAULTS | real_server_faults.PUBLICLY_REPORTED_FAULTS
INJECTS_CA_LATE = Install("manifests/fills-late.yaml")
IN_TWO_STEPS = ("\n--- # the annex\n", THEN_SEPARATOR)
MATCH_ALL_VERSIONS = ('apiVersions: ["v1"]', 'apiVersions: ["*"]')
DENIES_WITHOUT_OWNER = real_server_faults.with_go_server(BASE_INSTALL, "-needs-owner")
CRASHING_DEPLOYMENT = """apiVersion: apps/v1
kind: Deployment
metadata: {name: audit, namespace: acme}
spec:
  selector: {matchLabels: {app: audit}}
  template:
    metadata: {labels: {app: audit}}
    spec:
      containers:
      - {name: manager, image: 'example.invalid/gate:1', args: [-needs-file=/tls/never],
         volumeMounts: [{name: tls, mountPath: /tls}]}
      volumes: [{name: tls, secret: {secretName: gate-tls, optional: true}}]"""
OTHER_RUNS = {
    "lease": Run(real_server_faults.with_go_server(INJECTS_CA_LATE, "-injects-after=0s", "-lease=60s"), "uninstall"),
    "lease-for-ever": Run(
        real_server_faults.with_go_server(INJECTS_CA_LATE, "-injects-after=0s", "-lease=1h"), "uninstall"
    ),
    "two-steps": Run(
        real_server_faults.with_go_server(INJECTS_CA_LATE.edited(IN_TWO_STEPS), "-injects-after=10s"), "cold-start"
    ),
    "one-step": Run(real_server_faults.with_go_server(INJECTS_CA_LATE, "-injects-after=10s"), "cold-start"),
    "picky": Run(DENIES_WITHOUT_OWNER, "rollout,uninstall"),
    "picky-with-a-sample": Run(
        DENIES_WITHOUT_OWNER.with_options(probes=[INSTALLS / "manifests/owned-widget.yaml"]), "uninstall"
    ),
    "picky-and-converting": Run(
        real_server_faults.with_go_server(WITH_CONVERSION, "-needs-owner")
        .edited(MATCH_ALL_VERSIONS)
        .with_options(probes=[INSTALLS / "manifests/owned-widget.yaml"]),
        "drain",
    ),
    "sibling": Run(
        real_server_faults.with_go_server(BASE_INSTALL.edited(add_document(CRASHING_DEPLOYMENT))), "cold-start,drain"
    ),
    "converting": Run(real_server_faults.with_go_server(WITH_CONVERSION), "outage,rollout,upgrade"),
}


@pytest.fixture(scope="module")
def fault_checks(tmp_path_factory):
    runs = runs_of(FAULTS)
    return check_all(runs, tmp_path_factory.mktemp("inputs"), "go-faults")


@pytest.fixture(scope="module")
def other_checks(tmp_path_factory):
    return check_all(OTHER_RUNS, tmp_path_factory.mktemp("inputs"), "go-others")


def outcome_of(checked, name):
    return next(outcome for outcome in checked.variants if outcome.params["situation"] == name)


@pytest.mark.parametrize("name", FAULTS)
def test_the_fault_is_observed_and_the_advice_fixes_it(fault_checks, name):
    FAULTS[name].assert_found_and_cleared(fault_checks[name], fault_checks[f"{name}-fixed"])
    assert fault_checks[name].only_finding(FAULTS[name].finding).basis == "observed"


def test_calls_that_a_new_pod_refuses_are_not_also_blamed_on_the_old_pod(fault_checks):
    assert fault_checks["ready-before-listening"].ids("warning") == {"ready-too-early"}


def test_a_server_that_waits_for_its_predecessors_lease_gets_the_whole_wait(other_checks):
    assert other_checks["lease"].findings_at_least("error") == []
    assert any("acquire leader lease" in text for text in other_checks["lease"].variants[0].files.values())
    (error,) = other_checks["lease-for-ever"].findings_at_least("error")
    assert error.server == "Deployment acme/gate"
    (outcome,) = other_checks["lease-for-ever"].variants
    uninstall = next(action for action in events(outcome, "action") if action.data["verb"] == "uninstall")
    assert max(error.evidence) > outcome.timeline.index(uninstall)  # so it is the second install that fails


def test_a_later_part_waits_for_the_ca_bundle_of_the_earlier_part(other_checks):
    def refused_pods(name):
        return [
            request
            for request in admission_attempts(other_checks[name].variants[0], "refused")
            if not request.data["dry_run"]
        ]

    assert (refused_pods("two-steps"), bool(refused_pods("one-step"))) == ([], True)
    assert (
        other_checks["two-steps"].findings_at_least("error")
        == other_checks["one-step"].findings_at_least("error")
        == []
    )


def test_a_denial_counts_as_an_answer(other_checks):
    rollout = outcome_of(other_checks["picky"], "rollout")
    assert events(rollout, "steady-ended")[0].data["sent"] > 10
    assert (rollout.verdict, rollout.requests.refused, other_checks["picky"].findings_at_least("warning")) == (
        "healthy",
        0,
        [],
    )


def test_a_kind_that_could_not_be_stored_is_named_until_there_is_a_sample(other_checks):
    assert list(other_checks["picky"].check.not_tried) == ["a stored Widget"]
    assert other_checks["picky-with-a-sample"].check.not_tried == {}


def test_a_sample_in_the_stored_version_exercises_a_conversion_whose_writes_are_denied(other_checks):
    checked = other_checks["picky-and-converting"]
    assert ([webhook.exercised for webhook in checked.webhooks], checked.findings_at_least("error")) == (
        [True, True],
        [],
    )
    assert list(checked.check.not_tried) == ["the conversion of Widget v1alpha1"]


def test_an_unrelated_crashing_workload_gets_one_note_and_changes_no_verdict(other_checks):
    variants = other_checks["sibling"].variants
    assert any(outcome.restarts for outcome in variants)
    assert "degraded" not in [outcome.verdict for outcome in variants]
    assert (
        len(
            [
                note
                for note in other_checks["sibling"].check.notes
                if re.match("Deployment/audit .* container manager", note)
            ]
        )
        == 1
    )


def test_a_conversion_goes_through_an_outage_a_rollout_and_an_upgrade(other_checks):
    assert other_checks["converting"].findings_at_least("warning") == []
    assert "conversion/widgets.acme.example" in other_checks["converting"].only_finding("guards-own-kinds").webhooks
    for name in ("rollout", "upgrade"):
        exercised = events(outcome_of(other_checks["converting"], name), "webhook-exercised")
        assert "conversion/widgets.acme.example" in [event.data["key"] for event in exercised]
