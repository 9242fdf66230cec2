"""What a check says of a real operator's waits, gaps and run-time configurations, and what time it spends on them."""

import pytest
from e2e.check_command import REPORTS, check_all
from e2e.outcome_queries import events
from installs import real_server_faults
from installs.faults import BASE_INSTALL, runs_of
from installs.inputs import INSTALLS, Run
from installs.real_server_faults import grant_permission, insert_before_deployment, with_go_server
from installs.slow_server_faults import FAULTS, OPERATOR, with_flag

from hookrace.report import store

pytestmark = pytest.mark.long

MAY_REGISTER = BASE_INSTALL.edited(
    insert_before_deployment(
        grant_permission(
            "get, create, update",
            "mutatingwebhookconfigurations, validatingwebhookconfigurations",
            "admissionregistration.k8s.io",
        )
    )
)
DEFAULTER = next(
    f"---\n{document}"
    for document in (INSTALLS / OPERATOR.path).read_text().split("---\n")
    if "kind: MutatingWebhookConfiguration" in document
)
REGISTRATION_RUNS = {
    "registers-empty": Run(with_go_server(MAY_REGISTER, "-registers-empty"), "cold-start"),
    "registers-nothing": Run(OPERATOR, "cold-start,enforcer"),
}


@pytest.fixture(scope="module")
def fault_checks(tmp_path_factory):
    return check_all(runs_of(FAULTS), tmp_path_factory.mktemp("inputs"), "slow-faults")


@pytest.fixture(scope="module")
def repeated_checks(tmp_path_factory):
    runs = {
        "lease": Run(with_flag("--lease=50s"), "uninstall,interrupted"),
        "pre-stop": Run(real_server_faults.OPERATOR_FAULTS["closes-listener"].install, "rollout", prove=True),
        "registers-more": Run(with_flag("--registers").edited((DEFAULTER, "")), "cold-start"),
    }
    return check_all(runs, tmp_path_factory.mktemp("inputs"), "slow-repeated")


@pytest.fixture(scope="module")
def registration_checks(tmp_path_factory):
    return check_all(REGISTRATION_RUNS, tmp_path_factory.mktemp("inputs"), "slow-registration")


def cited_kinds(checked, finding):
    (outcome,) = [outcome for outcome in checked.variants if outcome.id == finding.variant]
    return {outcome.timeline[index].kind for index in finding.evidence}


def count_discovery_passes(group, name):
    return sum(span.name.startswith("registration") for span in store.load(REPORTS / group / name).spans)


@pytest.mark.parametrize(("name", "waits_for_a_lease"), [("lease-left-behind", True), ("injects-late", False)])
def test_a_slow_answer_is_reported_with_what_the_install_waited_for(fault_checks, name, waits_for_a_lease):
    FAULTS[name].assert_found_and_cleared(fault_checks[name], fault_checks[f"{name}-fixed"])
    cited = cited_kinds(fault_checks[name], fault_checks[name].only_finding("slow-to-answer"))
    assert ("ca-injected" in cited, "lease-request" in cited) == (True, waits_for_a_lease)
    assert events(fault_checks[name].variants[0], "lease-deleted") == []


def test_only_one_situation_waits_until_a_lease_expires(repeated_checks):
    checked = repeated_checks["lease"]
    assert sorted(bool(events(outcome, "lease-deleted")) for outcome in checked.variants) == [False, True]
    assert checked.ids("warning") == {"slow-to-answer"}
    assert "lease-request" in cited_kinds(checked, checked.only_finding("slow-to-answer"))
    assert any("kube-system/gate" in note for note in checked.check.notes)


def test_a_pre_stop_sleep_is_proved_on_a_controller_runtime_server(repeated_checks):
    gap = repeated_checks["pre-stop"].only_finding("rollout-gap")
    assert (gap.severity, gap.proved, "%" in gap.summary) == ("warning", True, False), gap.proof
    assert "preStop" in repeated_checks["pre-stop"].check.diff


def test_an_input_with_its_webhooks_gets_no_discovery_pass(registration_checks):
    for name in REGISTRATION_RUNS:
        assert all(webhook.exercised for webhook in registration_checks[name].webhooks)
        assert count_discovery_passes("slow-registration", name) == 0


def test_a_webhook_that_is_registered_beside_the_inputs_is_tested_after_only_one_discovery_pass(repeated_checks):
    checked = repeated_checks["registers-more"]
    assert "mutating/gate/widgets.acme.example" in [webhook.key for webhook in checked.webhooks if webhook.exercised]
    assert (checked.findings_at_least("error"), checked.check.not_tried) == ([], {})
    assert count_discovery_passes("slow-repeated", "registers-more") == 1


def test_a_configuration_that_is_registered_empty_is_listed_as_not_tested(registration_checks):
    not_tested = [list(registration_checks[name].check.not_tried) for name in REGISTRATION_RUNS]
    assert not_tested == [["ValidatingWebhookConfiguration/gate-policies"], []]
