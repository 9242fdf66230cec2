"""A fault and its control for each way of installing, through `hookrace check`. `make cases` has many more."""

import pytest
from e2e.check_command import check_all
from installs import faults, platform_faults, release_faults, stand_in_faults

FAULTS = {
    "kubectl-and-cert-manager": faults.BASIC_FAULTS["dns-name"],
    "helm-upgrade": release_faults.BASIC_FAULTS["new-path"],
    "helm-hook-jobs": stand_in_faults.BASIC_FAULTS["certgen"],
    "cluster-restart": platform_faults.BASIC_FAULTS["mutual"],
    "argocd-waves": platform_faults.BASIC_FAULTS["waves"],
    "flux-depends-on": platform_faults.BASIC_FAULTS["depends-on"],
}


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    return check_all(faults.runs_of(FAULTS), tmp_path_factory.mktemp("inputs"), "findings")


@pytest.mark.parametrize("name", FAULTS)
def test_the_fault_is_found_and_its_control_passes(checked, name):
    FAULTS[name].assert_found_and_cleared(checked[name], checked[f"{name}-fixed"])
