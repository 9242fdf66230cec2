"""Checks of the test operator: a careful install, with its image and with the stand-in."""

import pytest
from e2e.check_command import check_all
from installs.inputs import Run
from installs.real_server_faults import CAREFUL_OPERATOR, with_go_server

pytestmark = pytest.mark.long

STRICT = CAREFUL_OPERATOR.with_options(fail_on="warning")


@pytest.fixture(scope="module")
def whole_checks(tmp_path_factory):
    # A whole check boots several clusters, so the two checks run one after the other.
    return {
        name: check_all({name: Run(install, "")}, tmp_path_factory.mktemp("inputs"), "operator")[name]
        for name, install in {"real": with_go_server(STRICT), "stand-in": STRICT}.items()
    }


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
