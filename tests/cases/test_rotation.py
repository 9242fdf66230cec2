"""The situation `rotation` on a cluster, for each origin of a certificate and each way in which a server reloads."""

import pytest
from e2e.check_command import check_all
from e2e.outcome_queries import events, reused_the_install
from installs import rotation_faults as installs
from installs.faults import BASE_INSTALL
from installs.inputs import Install, Run
from installs.real_server_faults import with_go_server

from hookrace.checks.results import MOUNT_REFRESH_ASSUMPTION

OWN_ROTATOR = ("-secret=gate-tls", "-injects-into=validating")
# Each install, and how its certificate is renewed. An upgrade then reuses the cluster.
WITH_STAND_INS = {
    "cert-manager": (BASE_INSTALL, "cert-manager-stand-in"),
    "chart": (installs.CHART_THAT_KEEPS_ITS_CA, "replacement"),
    "certgen": (installs.CERTGEN_JOBS, "replacement"),
    "olm": (Install("cases/olm-widgets/bundle.yaml"), "outside-stand-in"),
}
THAT_RELOAD = {
    "cert-manager-exits": (with_go_server(BASE_INSTALL, "-reload=exit"), "cert-manager-stand-in"),
    "certgen-watches": (with_go_server(installs.CERTGEN_JOBS), "replacement"),
    "chart-exits": (with_go_server(installs.CHART_THAT_KEEPS_ITS_CA, "-reload=exit"), "replacement"),
    "own-watches": (with_go_server(installs.FILLS_ITS_SECRET, *OWN_ROTATOR), "deletion"),
    "own-replaces-ca": (with_go_server(installs.CREATES_ITS_SECRET, *OWN_ROTATOR, "-replaces-ca"), "deletion"),
}
# Each install, and whether it still works afterwards.
THAT_NEVER_RELOAD = {
    "cert-manager": (with_go_server(BASE_INSTALL, "-reload=never"), True),
    "chart": (with_go_server(installs.CHART_THAT_KEEPS_ITS_CA, "-reload=never"), True),
    "own": (with_go_server(installs.FILLS_ITS_SECRET, *OWN_ROTATOR, "-replaces-ca", "-reload=never"), False),
}


def rotate_and_upgrade(cases, tmp_path_factory, group, **other_runs):
    runs = {name: Run(install, "rotation,upgrade") for name, (install, _) in cases.items()}
    return check_all(runs | other_runs, tmp_path_factory.mktemp("inputs"), f"rotation-{group}")


@pytest.fixture(scope="module")
def with_stand_ins(tmp_path_factory):
    return rotate_and_upgrade(
        WITH_STAND_INS,
        tmp_path_factory,
        "stand-ins",
        new_ca=Run(installs.CHART_WITH_A_NEW_CA_EACH_TIME, "rotation,upgrade"),
        generator=Run(installs.CREATES_ITS_SECRET, "rotation"),
    )


@pytest.fixture(scope="module")
def that_reload(tmp_path_factory):
    return rotate_and_upgrade(THAT_RELOAD, tmp_path_factory, "reloading")


@pytest.fixture(scope="module")
def that_never_reload(tmp_path_factory):
    return rotate_and_upgrade(THAT_NEVER_RELOAD, tmp_path_factory, "not-reloading")


def test_an_upgrade_whose_new_certificate_is_never_loaded_is_an_error(tmp_path):
    fault = installs.BASIC_FAULTS["upgrade-not-reloaded"]
    checked = check_all(fault.runs("stale"), tmp_path, "rotation-upgrade")
    fault.assert_found_and_cleared(checked["stale"], checked["stale-fixed"])


def served(outcome):
    return [event.data["serves"] for event in events(outcome, "certificate-served")]


def assert_renewed_and_reused(checked, method):
    rotation, upgrade = checked.variants
    assert [event.data["method"] for event in events(rotation, "certificate-renewed")] == [method]
    assert served(rotation) == ["current"]
    assert reused_the_install(upgrade)
    assert checked.findings_at_least("warning") == []
    assert MOUNT_REFRESH_ASSUMPTION in checked.check.substitutions


@pytest.mark.parametrize("name", WITH_STAND_INS)
def test_a_stand_in_serves_the_new_certificate(with_stand_ins, name):
    assert_renewed_and_reused(with_stand_ins[name], WITH_STAND_INS[name][1])


def test_a_stand_in_for_a_generator_gets_no_finding_and_its_reload_is_listed_as_untested(with_stand_ins):
    checked = with_stand_ins["generator"]
    (rotation,) = checked.variants
    assert (rotation.skipped, checked.findings) == (None, [])
    assert len(events(rotation, "certificate-issued")) == 2
    assert list(checked.check.not_tried) == ["a new certificate for Deployment acme/gate"]


def test_after_a_stand_in_has_reloaded_helm_can_still_change_the_secret_and_the_ca_bundle(with_stand_ins):
    checked = with_stand_ins["new_ca"]
    rotation, upgrade = checked.variants
    assert (served(rotation), reused_the_install(upgrade)) == (["current"], True)
    assert checked.ids("warning") == {"upgrade-gap"}


@pytest.mark.parametrize("name", THAT_RELOAD)
def test_a_real_server_that_reloads_or_exits_gets_no_warning(that_reload, name):
    assert_renewed_and_reused(that_reload[name], THAT_RELOAD[name][1])
    assert bool(events(that_reload[name].variants[0], "container-restarted", "webhook")) == name.endswith("-exits")


@pytest.mark.parametrize("name", THAT_NEVER_RELOAD)
def test_a_real_server_that_never_reloads_gets_one_warning(that_never_reload, name):
    checked = that_never_reload[name]
    rotation, upgrade = checked.variants
    (finding,) = checked.findings_at_least("warning")
    assert (finding.id, finding.severity, finding.basis) == ("certificate-not-reloaded", "warning", "observed")
    (stale,) = events(rotation, "certificate-served")
    assert (stale.data["serves"], stale.data["seconds"] > 10) == ("old", True)
    assert reused_the_install(upgrade) == THAT_NEVER_RELOAD[name][1]
