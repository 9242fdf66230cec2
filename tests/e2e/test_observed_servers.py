"""What only a real server's own behaviour shows. `make e2e-real` runs these, on the server in gate.go."""

import re

import pytest
from e2e.check_command import check_all
from e2e.outcome_queries import attempts, events
from installs import real_server_faults
from installs.faults import CONVERTING, SOUND, document, runs_of
from installs.inputs import INSTALLS, LATER, Install, Run

pytestmark = pytest.mark.long

FAULTS = real_server_faults.IN_GO | real_server_faults.REPORTED
FILLS_LATE = Install("manifests/fills-late.yaml")
IN_TWO_STEPS = ("\n--- # the annex\n", LATER)
IN_EACH_VERSION = ('apiVersions: ["v1"]', 'apiVersions: ["*"]')
PICKY = real_server_faults.gate(SOUND, "-needs-owner")
AUDIT = """apiVersion: apps/v1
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
OTHERS = {
    "lease": Run(real_server_faults.gate(FILLS_LATE, "-injects-after=0s", "-lease=60s"), "uninstall"),
    "lease-for-ever": Run(real_server_faults.gate(FILLS_LATE, "-injects-after=0s", "-lease=1h"), "uninstall"),
    "two-steps": Run(real_server_faults.gate(FILLS_LATE.edited(IN_TWO_STEPS), "-injects-after=10s"), "cold-start"),
    "one-step": Run(real_server_faults.gate(FILLS_LATE, "-injects-after=10s"), "cold-start"),
    "picky": Run(PICKY, "rollout,uninstall"),
    "picky-with-a-sample": Run(PICKY.given(probes=[INSTALLS / "manifests/owned-widget.yaml"]), "uninstall"),
    "picky-and-converting": Run(
        real_server_faults.gate(CONVERTING, "-needs-owner")
        .edited(IN_EACH_VERSION)
        .given(probes=[INSTALLS / "manifests/owned-widget.yaml"]),
        "drain",
    ),
    "sibling": Run(real_server_faults.gate(SOUND.edited(document(AUDIT))), "cold-start,drain"),
    "converting": Run(real_server_faults.gate(CONVERTING), "outage,rollout,upgrade"),
}


@pytest.fixture(scope="module")
def faults(tmp_path_factory):
    runs = runs_of(FAULTS)
    return check_all(runs, tmp_path_factory.mktemp("inputs"), "go-faults")


@pytest.fixture(scope="module")
def others(tmp_path_factory):
    return check_all(OTHERS, tmp_path_factory.mktemp("inputs"), "go-others")


def situation(checked, name):
    return next(each for each in checked.variants if each.params["situation"] == name)


@pytest.mark.parametrize("name", FAULTS)
def test_it_is_observed_and_its_advice_clears_it(faults, name):
    FAULTS[name].assert_found_and_cleared(faults[name], faults[f"{name}-fixed"])
    assert faults[name].the(FAULTS[name].finding).basis == "observed"


def test_calls_that_a_new_pod_refuses_are_not_blamed_on_the_old_one_too(faults):
    assert faults["ready-before-listening"].ids("warning") == {"ready-too-early"}


def test_a_server_that_waits_for_its_predecessors_lease_gets_the_whole_wait(others):
    assert others["lease"].at_least("error") == []
    assert any("waiting for the lease" in text for text in others["lease"].variants[0].files.values())
    (error,) = others["lease-for-ever"].at_least("error")
    assert error.server == "Deployment acme/gate"
    (outcome,) = others["lease-for-ever"].variants
    uninstall = next(action for action in events(outcome, "action") if action.data["verb"] == "uninstall")
    assert max(error.evidence) > outcome.timeline.index(uninstall)  # so it is the second install that fails


def test_a_later_part_with_a_server_of_its_own_waits_for_the_bundle_of_the_one_before(others):
    def refused_pods(name):
        return [each for each in attempts(others[name].variants[0], "refused") if not each.data["dry_run"]]

    assert (refused_pods("two-steps"), bool(refused_pods("one-step"))) == ([], True)
    assert others["two-steps"].at_least("error") == others["one-step"].at_least("error") == []


def test_a_denial_is_an_answer(others):
    rollout = situation(others["picky"], "rollout")
    assert events(rollout, "steady-ended")[0].data["sent"] > 10
    assert (rollout.verdict, rollout.requests.refused, others["picky"].at_least("warning")) == ("healthy", 0, [])


def test_a_kind_that_could_not_be_stored_is_named_until_there_is_a_sample(others):
    assert list(others["picky"].check.not_tried) == ["a stored Widget"]
    assert others["picky-with-a-sample"].check.not_tried == {}


def test_a_sample_in_the_stored_version_exercises_a_conversion_whose_writes_are_denied(others):
    checked = others["picky-and-converting"]
    assert ([each.exercised for each in checked.webhooks], checked.at_least("error")) == ([True, True], [])
    assert list(checked.check.not_tried) == ["the conversion of Widget v1alpha1"]


def test_a_sibling_that_crashes_is_said_once_and_spoils_no_verdict(others):
    variants = others["sibling"].variants
    assert any(each.restarts for each in variants)
    assert "degraded" not in [each.verdict for each in variants]
    assert (
        len([each for each in others["sibling"].check.notes if re.match("Deployment/audit .* container manager", each)])
        == 1
    )


def test_a_conversion_goes_through_an_outage_a_rollout_and_an_upgrade(others):
    assert others["converting"].at_least("warning") == []
    assert "conversion/widgets.acme.example" in others["converting"].the("guards-own-kinds").webhooks
    for name in ("rollout", "upgrade"):
        exercised = events(situation(others["converting"], name), "webhook-exercised")
        assert "conversion/widgets.acme.example" in [each.data["key"] for each in exercised]
